"""A loopback proxy in front of the API server, for the faults that it will not produce itself.

    proxy = cluster.start(Proxy(cluster.plane))
    cluster.serve(kubeconfig=proxy.kubeconfig())
    proxy.on("bind", drop_reply, times=1)

A fault is a function that deals with one `Call`.
"""

import http.client
import json
import queue
import socket
import ssl
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from harness.control_plane import OWN_NAMESPACE

_BROKEN = (OSError, http.client.HTTPException)
_PASSED_ON = ("Authorization", "Content-Type", "Accept", "User-Agent")
_CALLS_KEPT = 20000


class Call(BaseHTTPRequestHandler):
    """One connection from the client, and the request that it is now making.

    `verb` is list, watch, get, create, patch, delete, bind or evict. A list of one object, by which
    slicefit asks for the store's version, is a probe.
    """

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    upstream = None

    def forward(self):
        """Passes the request on, and returns the reply's status and body."""
        reply = self._ask_upstream()
        self.record.status = reply.status
        return reply.status, reply.read()

    def reply(self, status, body, headers=""):
        head = f"HTTP/1.1 {status} -\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
        self.wfile.write(head.encode() + body)

    def hang_up(self):
        self.close_connection = True
        _shut(self.connection)

    def relay(self):
        if self.record.verb == "watch":
            self._relay_watch()
        else:
            self.reply(*self.forward())

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.record = Record.of(self.command, self.path, self.client_address[1])
        self.server.proxy.fault_for(self.record)(self)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def handle(self):
        self.server.proxy.connections.add(self)
        with suppress(*_BROKEN):
            super().handle()
        self.server.proxy.connections.discard(self)
        if self.upstream:
            self.upstream.close()

    def _ask_upstream(self):
        proxy = self.server.proxy
        if self.upstream is None:
            self.upstream = http.client.HTTPSConnection(proxy.upstream, context=proxy.client_tls)
        headers = {key: self.headers[key] for key in _PASSED_ON if key in self.headers}
        self.upstream.request(self.command, self.path, self.body or None, headers)
        return self.upstream.getresponse()

    def _relay_watch(self):
        proxy = self.server.proxy
        reply = self._ask_upstream()
        self.record.status = reply.status
        if reply.status != 200:
            return self.reply(reply.status, reply.read())
        self.wfile.write(b"HTTP/1.1 200 -\r\nTransfer-Encoding: chunked\r\n\r\n")
        lines = queue.SimpleQueue()
        threading.Thread(target=_read_lines, args=(reply, lines), daemon=True).start()
        proxy.watches.add(self)
        is_silenced = False
        try:
            while True:
                arrival, line = lines.get()
                time.sleep(max(0, arrival + proxy.watch_delay_s - time.monotonic()))
                # Once it has lost an event, a connection never speaks again.
                is_silenced |= proxy.silences_watches
                if line is None:
                    return self.hang_up()
                if not is_silenced:
                    chunk = b"%x\r\n%s\r\n" % (len(line), line)
                    self.wfile.write(chunk * (2 if line and proxy.duplicates_events else 1))
                if not line:
                    return None
        except OSError:
            _shut(self.upstream.sock)
            raise
        finally:
            proxy.watches.discard(self)


def _shut(connection):
    with suppress(OSError, TypeError):
        socket.socket.shutdown(connection, socket.SHUT_RDWR)


def _read_lines(reply, lines):
    """Ends with an empty line if the server finished the watch, and with None if it broke."""
    pending = b""
    try:
        while piece := reply.read1(1 << 16):
            *whole, pending = (pending + piece).split(b"\n")
            for line in whole:
                lines.put((time.monotonic(), line + b"\n"))
        lines.put((time.monotonic(), b""))
    except (*_BROKEN, ValueError, AttributeError):
        lines.put((0, None))


@dataclass
class Record:
    verb: str
    resource: str
    name: str | None
    query: dict
    port: int
    time: float
    status: int | None = None  # the API server's, once it has answered

    @staticmethod
    def of(method, target, port):
        url = urlsplit(target)
        query = dict(parse_qsl(url.query))
        parts = url.path.partition("/v1/")[2].split("/")
        if parts[0] == "namespaces" and len(parts) > 2:
            parts = parts[2:]
        resource, name, subresource, *_ = [*parts, None, None]
        if method == "POST":
            verb = {"binding": "bind", "eviction": "evict"}.get(subresource, "create")
        elif method != "GET" or name:
            verb = method.lower()
        elif "watch" in query:
            verb = "watch"
        else:
            verb = "probe" if query.get("limit") == "1" else "list"
        return Record(verb, resource, name, query, port, time.monotonic())

    def matches(self, verbs, resource=None, name=None):
        is_verb = verbs == "*" or self.verb in verbs.split()
        return is_verb and resource in (None, self.resource) and name in (None, self.name)


@dataclass(eq=False)
class Rule:
    selection: tuple
    fault: object
    times: float


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def get_request(self):
        connection, address = super().get_request()
        tls = self.proxy.server_tls
        return tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False), address


class Proxy:
    def __init__(self, plane):
        self.plane = plane
        self.log_path = "proxy"
        self.upstream = urlsplit(plane.url).netloc
        self.client_tls = plane.ca.client_context()
        self.present(plane.serving_pair)
        self.connections = set()
        self.watches = set()
        self._records = deque(maxlen=_CALLS_KEPT)
        self._lock = threading.Lock()
        self.heal()
        self._server = _Server(("127.0.0.1", 0), Call)
        self._server.proxy = self
        self.url = f"https://127.0.0.1:{self._server.server_port}"

    def start(self, _wait=True):
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def close(self):
        self._server.shutdown()
        self._server.socket.close()
        self.cut_all()

    def log(self):
        return "\n".join(f"{c.verb} {c.resource} {c.name} {c.status}" for c in self.calls("*"))

    def kubeconfig(self, user="slicefit"):
        return self.plane.kubeconfig(user, OWN_NAMESPACE, self.url)

    def present(self, pair):
        """Shows this certificate on new connections."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*pair)
        self.server_tls = context

    def on(self, verbs, fault, *, resource=None, name=None, times=float("inf")):
        """`verbs` is "*", or some of Call's with spaces between. The earliest rule comes first."""
        with self._lock:
            self._rules.append(Rule((verbs, resource, name), fault, times))

    def heal(self):
        """Ends every fault. A connection that was silenced stays so."""
        self._rules = []
        self.watch_delay_s = 0
        self.silences_watches = False
        self.duplicates_events = False

    def cut_watches(self):
        for call in self.watches.copy():
            call.hang_up()

    def cut_all(self):
        for call in self.connections.copy():
            call.hang_up()

    def calls(self, verbs, resource=None, name=None):
        with self._lock:
            return [record for record in self._records if record.matches(verbs, resource, name)]

    def fault_for(self, record):
        with self._lock:
            self._records.append(record)
            for rule in self._rules:
                if rule.times > 0 and record.matches(*rule.selection):
                    rule.times -= 1
                    return rule.fault
        return Call.relay


def _status(code, message):
    return {"kind": "Status", "status": "Failure", "code": code, "message": message}


def answer(code, message="the proxy says no"):
    """Answers with a Status, and passes nothing on."""
    return lambda call: call.reply(code, json.dumps(_status(code, message)).encode())


def throttle(call):
    call.reply(429, b"Too many requests, please try again later.\n", "Retry-After: 1\r\n")


def gone(call):
    """Ends a watch as the API server does when it no longer has that version."""
    event = {"type": "ERROR", "object": _status(410, "too old resource version")}
    call.reply(200, json.dumps(event).encode() + b"\n")


def delay(seconds):
    def fault(call):
        time.sleep(seconds)
        call.relay()

    return fault


def delay_reply(seconds):
    def fault(call):
        reply = call.forward()
        time.sleep(seconds)
        call.reply(*reply)

    return fault


def drop_request(call):
    call.hang_up()


def drop_reply(call):
    call.forward()
    call.hang_up()


def duplicate(call):
    """Passes the request on twice, and gives the second reply."""
    call.forward()
    call.relay()


class Gate:
    """A fault that holds requests. Opening it passes them on, even if their sender has gone."""

    def __init__(self, then=Call.relay):
        self.held = []
        self._then = then
        self._is_open = threading.Event()

    def __call__(self, call):
        self.held.append(call.record)
        self._is_open.wait()
        self._then(call)

    def open(self):
        self._is_open.set()
