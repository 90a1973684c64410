"""Keeps the state of each pair up to date, and reports enters and leaves. See `tracker.py`."""
