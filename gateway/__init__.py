"""Everything that faces a client.

`protocol` defines the messages, `sessions` is a gateway's logic without I/O, and `server` puts it
on sockets. `client`, `bots`, `javascript` and `viewer` are the other end of those sockets.
"""
