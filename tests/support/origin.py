"""A small web server on loopback, whose answers a test writes."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def answer(self, status=200, body=b"", **headers):
        self.begin(status, Content_Length=len(body), **headers)
        self.wfile.write(body)

    def begin(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def begin_chunks(self, status=200, **headers):
        self.protocol_version = "HTTP/1.1"
        self.begin(status, Transfer_Encoding="chunked", Connection="close", **headers)

    def chunk(self, data):
        """Send one chunk. An empty one ends the body."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def origin(respond, host="127.0.0.1", tls=None):
    """Serve every request with `respond(handler)`, and yield the base URL."""

    def handle(handler):
        with suppress(ConnectionError):
            respond(handler)

    methods = {
        f"do_{method}": handle for method in ("GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT")
    }
    with Server((host, 0), type("Scripted", (Handler,), methods)) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://{host}:{server.server_port}"
        finally:
            server.shutdown()
