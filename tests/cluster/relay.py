"""A second loopback address for a node, which a test can cut and take away."""

import socket
import threading
from contextlib import suppress


class Relay:
    """Passes connections to `host` on to the node, which has the same port."""

    def __init__(self, host, node):
        self._node = node.host, node.port
        self._listener = socket.create_server((host, node.port))
        self._sockets = []
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def cut(self):
        """Ends the connections that are open. New ones are still taken."""
        while self._sockets:
            _end(self._sockets.pop())

    def close(self):
        _end(self._listener)
        self._accepting.join(5)
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                self._sockets.append(near := self._listener.accept()[0])
                self._sockets.append(far := socket.create_connection(self._node))
                for pair in ((near, far), (far, near)):
                    threading.Thread(target=_copy, args=pair, daemon=True).start()


def _copy(source, target):
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65_536):
            target.sendall(data)
    _end(target)


def _end(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
