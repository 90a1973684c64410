"""Runs a world on an existing Ray cluster, where its actors outlive the command that made them.

Each command talks to Ray through a child process, the *driver*, because Ray's client prints pages
of advice, retries for minutes and may end the process that it runs in.
"""
