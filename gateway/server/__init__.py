"""A gateway's sockets. The `listener` accepts a `connection`, whose `handshake` either answers an
`http` request or makes it a `websocket` or `tcp` link, which passes messages to `Sessions`.
"""

from gateway.server.certificate import Certificate, CertificateError
from gateway.server.listener import Server, serve
from gateway.server.options import Options

__all__ = ["Certificate", "CertificateError", "Options", "Server", "serve"]
