"""Compares worldshard with Colyseus, a game server for Node.js."""
