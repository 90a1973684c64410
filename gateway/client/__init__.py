"""The Python client. `core` and `view` have no I/O, `connection` keeps a core connected through
`sockets`, and `player` is the asyncio API that programs use.
"""
