"""Starts a world, queries it and stops it, on a private Ray or on an existing cluster.

The process that the user ran never imports Ray. It leaves that to a child process.
"""
