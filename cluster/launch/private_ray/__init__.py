"""Runs a world on a Ray of its own.

`worldshard up` checks the world, takes its lock and starts a *supervisor* in a new session, where
the terminal's signals do not reach it. The supervisor owns that Ray and the actors.
"""
