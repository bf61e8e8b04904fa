"""A small HTTP client that keeps one connection alive for each thread."""

import http.client
import json
import select
import threading
from dataclasses import dataclass
from urllib.parse import urlsplit

from harness.wait import TIMEOUT_S


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


class Client:
    def __init__(self, url, tls=None, headers=None):
        self.url = url
        self._tls = tls
        self._headers = {"Content-Type": "application/json"} | (headers or {})
        self._local = threading.local()

    def request(self, method, path, body=None, headers=None):
        """Sends bytes as they are, and any other body as JSON."""
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(body, separators=(",", ":")).encode()
        connection = self._connection()
        try:
            connection.request(method, path, body, self._headers | (headers or {}))
            reply = connection.getresponse()
            return Reply(reply.status, reply.headers, reply.read())
        except BaseException:
            connection.close()
            raise

    def is_ok(self, path):
        try:
            return self.request("GET", path).status == 200
        except (OSError, http.client.HTTPException):
            return False

    def _connection(self):
        if not hasattr(self._local, "connection"):
            address = urlsplit(self.url).netloc
            self._local.connection = (
                http.client.HTTPSConnection(address, timeout=TIMEOUT_S, context=self._tls)
                if self._tls
                else http.client.HTTPConnection(address, timeout=TIMEOUT_S)
            )
        connection = self._local.connection
        if connection.sock is not None:
            # An idle connection is readable only once the server has closed it.
            poller = select.poll()
            poller.register(connection.sock, select.POLLIN)
            if poller.poll(0):
                connection.close()
        return connection
