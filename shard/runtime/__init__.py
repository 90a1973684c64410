"""Runs game code in transactions: handlers for mail, timers and hooks, and their effects."""
