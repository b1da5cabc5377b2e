"""A chat completions server on loopback, whose responses a test scripts."""

import contextlib
import http.server
import json
import threading

EMPTY_COMPLETION = {"intent": "search", "count": 0} | {
    key: [] for key in ("constraints", "requested", "removed", "sort", "references", "unapplied")
}


class RequestHandler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(self)
        with contextlib.suppress(ConnectionError):
            self.server.write_response(self)

    def do_GET(self):
        self.server.requests.append(self)

    def log_message(self, *arguments):
        pass


class MockServer(http.server.ThreadingHTTPServer):
    """Records each request's handler in `requests`, and calls `write_response` with it."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests = []
        self.set_completion()

    def set_completion(self, **fields):
        self.set_content(format_completion(**fields))

    def set_content(self, content):
        self.set_response(200, json.dumps({"choices": [{"message": {"content": content}}]}))

    def set_response(self, status, body="", **headers):
        def write_response(handler):
            handler.send_response(status)
            for name, value in headers.items():
                handler.send_header(name, value)
            handler.end_headers()
            handler.wfile.write(body.encode())

        self.write_response = write_response


@contextlib.contextmanager
def start_server():
    with MockServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def format_completion(**fields):
    return json.dumps(EMPTY_COMPLETION | fields)


def build_constraint(column, operator, *values):
    return {"column": column, "operator": operator, "values": list(values)}
