"""Parsing of request bodies, and the messages for invalid ones."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any

import pydantic
from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect


class BodyRoute(APIRoute):
    """A route whose endpoint takes the path's parameters as text, and a pydantic model as `body`.

    It skips FastAPI's dependency resolution, which takes more time than the rest of its routing.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if (model := self.endpoint.__annotations__.get("body")) is None:
            return super().get_route_handler()

        async def handle_request(request: Request) -> Response:
            body = await _parse_body(request, model)
            response: Response = await self.endpoint(**request.path_params, body=body)
            return response

        return handle_request


async def _parse_body(request: Request, model: type[pydantic.BaseModel]) -> pydantic.BaseModel:
    try:
        content = await request.body()
    except ClientDisconnect:
        raise HTTPException(HTTPStatus.BAD_REQUEST) from None
    # A form on another website cannot send this media type.
    media_type = request.headers.get("content-type", "").partition(";")[0]
    if media_type.strip().lower() != "application/json":
        detail = "body: expected Content-Type: application/json."
        raise HTTPException(HTTPStatus.UNPROCESSABLE_CONTENT, detail)
    try:
        return model.model_validate_json(content)
    except pydantic.ValidationError as error:
        raise HTTPException(HTTPStatus.UNPROCESSABLE_CONTENT, _format_error(error)) from None


def _format_error(error: pydantic.ValidationError) -> str:
    """Describe the first problem, without the input."""
    problem = error.errors()[0]
    path, message = problem["loc"], problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "json_invalid":
        message = f"expected a JSON object in UTF-8 ({problem['ctx']['error']})"
    elif path[:1] == ("acts",) and len(path) > 1 and problem["type"] != "value_error":
        # The rest of the path and the message concern only the first member of a union.
        path, message = path[:2], "expected [[type, [slot, value], ...], confidence from 0 to 1]"
    return f"{'.'.join(map(str, path)) or 'body'}: {message.removesuffix('.')}."
