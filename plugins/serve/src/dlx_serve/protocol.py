"""uvicorn's HTTP/1.1 protocol on httptools, with the limits on buffering that it lacks."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from dlx_serve.settings import MAX_HEADER_BYTES, MAX_PIPELINED_REQUESTS


class BoundedHttpProtocol(HttpToolsProtocol):
    """Answers 400 and closes a connection whose headers, trailers or pipeline exceed a limit."""

    _header_byte_count = 0  # parsed since the latest end of headers, body data or end of a request

    def data_received(self, data: bytes | memoryview) -> None:
        while data and not self.transport.is_closing():
            if not (remaining_count := MAX_HEADER_BYTES - self._header_byte_count):
                return self.send_400_response(f"The headers exceed {MAX_HEADER_BYTES:,} bytes.")
            chunk, data = data[:remaining_count], data[remaining_count:]
            self._header_byte_count += len(chunk)
            super().data_received(chunk)
            if len(self.pipeline) > MAX_PIPELINED_REQUESTS:
                return self.send_400_response(f"Over {MAX_PIPELINED_REQUESTS} pipelined requests.")
        return None

    def on_headers_complete(self) -> None:
        self._header_byte_count = 0
        super().on_headers_complete()
        self.headers = []  # Otherwise, trailers would be appended to the request's headers.

    def on_body(self, body: bytes) -> None:
        self._header_byte_count = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_byte_count = 0
        super().on_message_complete()
