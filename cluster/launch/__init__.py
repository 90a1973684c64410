"""Starts a world, finds it again and stops it.

On a private Ray, `worldshard up` checks the world, takes its lock and starts a *supervisor* in a
session of its own, out of reach of the terminal's signals. The supervisor owns that Ray and the
actors. On an existing cluster, each command speaks to Ray through a child process, and the actors
are detached. The process that the user ran never imports Ray.
"""
