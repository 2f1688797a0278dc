"""The HTTP proxy of the browsers under test.

It does what WebDriver cannot: it collects each page's script errors, and holds back the end of a video. It passes
requests only to the test's own servers, so a browser cannot call home either.
"""

import threading
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

# The request is synchronous, so that a fault is on record before the test's next step.
WATCH = b"""{
    const report = (fault) => {
        const request = new XMLHttpRequest();
        request.open("POST", "/test/fault", false);
        request.send(`${location.pathname}: ${fault}`);
    };
    addEventListener("error", ({ message, filename, lineno }) => report(`${message} at ${filename}:${lineno}`));
    addEventListener("unhandledrejection", ({ reason }) => report(`${reason} ${reason?.stack}`));
    addEventListener("securitypolicyviolation", (event) => report(`${event.violatedDirective} ${event.blockedURI}`));
    window.isWatched = true;
}"""
_HOP_BY_HOP = {"connection", "proxy-connection", "keep-alive", "transfer-encoding", "content-length"}


class WatchingProxy(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, *servers):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.servers = {urlsplit(url).netloc for url in servers}
        self.faults = []
        # While this is clear, a video stops after a quarter of its bytes.
        self.sends_whole_videos = threading.Event()
        self.sends_whole_videos.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        # A browser hangs up on what it no longer needs.
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if url.netloc not in self.server.servers:
            self.send_error(403)
        elif url.path == "/test/watch.js":
            self.reply(200, [("Content-Type", "text/javascript")], WATCH)
        elif url.path == "/test/fault":
            self.server.faults.append(body.decode())
            self.reply(200, [], b"")
        else:
            self.forward(url, body)

    do_POST = do_GET

    def forward(self, url, body):
        with closing(HTTPConnection(url.netloc, timeout=120)) as connection:
            path = url._replace(scheme="", netloc="").geturl()
            connection.request(self.command, path, body or None, dict(_end_to_end(self.headers)))
            response = connection.getresponse()
            content = response.read()
        if response.getheader("Content-Type", "").startswith("text/html"):
            content = content.replace(b"<head>", b'<head><script src="/test/watch.js"></script>', 1)
        self.reply(response.status, _end_to_end(response.headers), content)

    def reply(self, status, headers, content):
        self.send_response_only(status)
        for name, value in [*headers, ("Content-Length", len(content))]:
            self.send_header(name, value)
        self.end_headers()
        quarter = len(content) // 4
        self.wfile.write(content[:quarter])
        if ("content-type", "video/mp4") in headers:
            self.server.sends_whole_videos.wait()
        self.wfile.write(content[quarter:])

    def log_message(self, *arguments):
        pass


def _end_to_end(headers):
    return [(name.lower(), value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]
