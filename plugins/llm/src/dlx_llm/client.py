"""A client of the chat completions API, with a total deadline and a bounded response."""

import asyncio
import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import httpx2

import dlx
from dlx_dialogue import NluError
from dlx_llm.plugin import LlmNluOptions

MAX_RESPONSE_BYTES = 256 * 1024


class CompletionClient:
    """Requests JSON completions. It is thread-safe, and holds no connection between calls.

    Its error messages omit whatever the server sent, since servers echo a rejected API key.

    Raises:
        dlx.InputError: `options.url` or the API key is malformed.
    """

    def __init__(self, options: LlmNluOptions) -> None:
        self._options = options
        self._url = _build_endpoint_url(options)
        self._ssl_context = httpx2.create_ssl_context()
        _read_api_key(options.key_variable)

    def request_json(self, messages: Sequence[Mapping[str, str]], schema: Mapping[str, Any]) -> Any:
        """Return the decoded JSON of a completion, which is not yet validated.

        Args:
            messages: the prompt.
            schema: the JSON schema by which the server is to constrain decoding.

        Raises:
            NluError: the request fails or times out, or the completion is not JSON.
        """
        payload = {
            "model": self._options.model,
            "messages": messages,
            "temperature": self._options.temperature,
            "max_completion_tokens": self._options.max_tokens,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "user_act", "strict": True, "schema": schema},
            },
        }
        body = self._post_with_deadline(payload)
        try:
            return json.loads(json.loads(body)["choices"][0]["message"]["content"])
        except LookupError, RecursionError, TypeError, ValueError:
            raise NluError(
                "the response has no complete JSON in choices[0].message.content. Check that the "
                'server supports the response_format "json_schema", or raise '
                f"understanding.max_tokens = {self._options.max_tokens}."
            ) from None

    def _post_with_deadline(self, payload: Mapping[str, Any]) -> bytes:
        # httpx2's timeouts apply to each read, so only cancellation stops a trickling response.
        # The thread keeps this event loop apart from the caller's, and absorbs a stalled DNS query.
        timeout, executor = self._options.timeout, ThreadPoolExecutor(1)
        try:
            coroutine = asyncio.wait_for(self._post_payload(payload), timeout)
            return executor.submit(asyncio.run, coroutine).result(timeout)
        except TimeoutError:
            raise NluError(
                f"{self._url.host} did not respond within understanding.timeout = {timeout:g} s. "
                "Raise it, or use a faster model."
            ) from None
        except httpx2.HTTPError as error:
            raise NluError(
                f"the request to {self._url.host} failed with {type(error).__name__}. Check "
                "understanding.url, and that the server is running."
            ) from None
        finally:
            executor.shutdown(wait=False)

    async def _post_payload(self, payload: Mapping[str, Any]) -> bytes:
        # Without compression, MAX_RESPONSE_BYTES also bounds the decoded size.
        headers = {"Accept-Encoding": "identity", "Content-Type": "application/json"}
        if api_key := _read_api_key(self._options.key_variable):
            headers["Authorization"] = f"Bearer {api_key}"
        async with (
            httpx2.AsyncClient(
                verify=self._ssl_context, timeout=None, follow_redirects=False
            ) as client,
            client.stream(
                "POST", self._url, content=json.dumps(payload), headers=headers
            ) as response,
        ):
            if not response.is_success:
                raise NluError(
                    f"{self._url.host} responded with HTTP status {response.status_code}. Check "
                    f"understanding.url (redirects are not followed), understanding.model, the key "
                    f"in ${self._options.key_variable} and the server's log."
                )
            body = bytearray()
            async for chunk in response.aiter_raw():
                body += chunk
                if len(body) > MAX_RESPONSE_BYTES:
                    raise NluError(
                        f"the response exceeds {MAX_RESPONSE_BYTES:,} bytes. Lower "
                        f"understanding.max_tokens = {self._options.max_tokens}."
                    )
            return bytes(body)


def _build_endpoint_url(options: LlmNluOptions) -> httpx2.URL:
    """Return the chat completions URL. Errors omit `options.url`, which may contain a password."""
    try:
        url = httpx2.URL(options.url)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 1) < 2**16:
        raise dlx.InputError(
            "understanding.url is not a valid HTTP or HTTPS URL. Give the API's base URL, such as "
            "http://127.0.0.1:8080/v1."
        )
    if url.userinfo:
        raise dlx.InputError(
            "understanding.url contains credentials. Remove them, and put the API key in "
            f"${options.key_variable}."
        )
    return url.copy_with(path=f"{url.path.rstrip('/')}/chat/completions")


def _read_api_key(variable: str) -> str:
    """Return the value of the environment variable `variable`, or "" if it is unset."""
    api_key = os.environ.get(variable, "").strip()
    if not (api_key.isascii() and api_key.isprintable()):
        raise dlx.InputError(
            f"${variable} has a character that is not printable ASCII. Set it to the API key alone."
        )
    return api_key
