"""Rate limits, and the defences against requests that another website makes a browser send."""

import functools
import ipaddress
import math
import time
from collections.abc import Collection, Hashable
from http import HTTPStatus

import cachetools
from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dlx_serve.settings import BURST_SECONDS

MAX_TRACKED_KEYS = 10_000
IPV6_PREFIX_LENGTH = 64  # One subscriber has a whole subnet.
SECURITY_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class RateLimiter:
    """A token bucket for each of the most recently used keys.

    Args:
        rate: the sustained requests per second.
        subject: what a key is, for the error message.
    """

    def __init__(self, rate: float, subject: str) -> None:
        self._rate, self._subject, self._capacity = rate, subject, rate * BURST_SECONDS
        self._buckets = cachetools.LRUCache[Hashable, tuple[float, float]](MAX_TRACKED_KEYS)

    def consume_token(self, key: Hashable) -> None:
        """Count one request, or raise `HTTPException` if it exceeds the limit.

        Args:
            key: identifies the bucket.
        """
        now = time.monotonic()
        tokens, updated_at = self._buckets.get(key, (self._capacity, now))
        tokens = min(self._capacity, tokens + (now - updated_at) * self._rate)
        if tokens < 1:
            raise HTTPException(
                HTTPStatus.TOO_MANY_REQUESTS,
                f"The limit is {self._rate:g} requests per second for one {self._subject}. "
                "Try again later.",
                {"Retry-After": str(math.ceil((1 - tokens) / self._rate))},
            )
        self._buckets[key] = tokens - 1, now


class GuardMiddleware:
    """Rejects foreign hosts, cross-origin requests and floods, and adds security headers.

    Args:
        app: the application.
        allowed_hosts: the host names to accept besides `localhost`.
        address_rate: the requests per second from one address other than loopback.
    """

    def __init__(self, app: ASGIApp, allowed_hosts: Collection[str], address_rate: float) -> None:
        self._app = app
        self._allowed_hosts = {"localhost", *map(str.lower, allowed_hosts)}
        self._rate_limiter = RateLimiter(address_rate, "address")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *SECURITY_HEADERS]
            await send(message)

        responder = self._app
        try:
            self._validate_request(scope)
        except HTTPException as error:
            responder = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        return await responder(scope, receive, send_with_headers)

    def _validate_request(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        host_name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        # DNS rebinding needs a name that the attacker controls, so any IP address is safe.
        if host_name not in self._allowed_hosts and _parse_address(host_name) is None:
            detail = f'The host "{host_name}" is not allowed. Name it with --allow-host.'
            raise HTTPException(HTTPStatus.BAD_REQUEST, detail)
        if scope["method"] == "POST" and _is_cross_origin(headers, host):
            raise HTTPException(HTTPStatus.FORBIDDEN, "Cross-origin requests are not allowed.")
        client_host = scope["client"][0] if scope.get("client") else ""
        if (key := _compute_address_key(client_host)) is not None:
            self._rate_limiter.consume_token(key)


def _is_cross_origin(headers: Headers, host: str) -> bool:
    if "sec-fetch-site" in headers:  # Browsers send it only to HTTPS and loopback origins.
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].lower().partition("://")[2] != host


@functools.lru_cache(maxsize=128)
def _parse_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def _compute_address_key(client_host: str) -> Hashable | None:
    """Return the key of a client's rate limit, or None for loopback, which has no limit."""
    if (address := _parse_address(client_host)) is None:
        return client_host
    if address.is_loopback:
        return None
    if isinstance(address, ipaddress.IPv6Address):
        return address.ipv4_mapped or int(address) >> (128 - IPV6_PREFIX_LENGTH)
    return address
