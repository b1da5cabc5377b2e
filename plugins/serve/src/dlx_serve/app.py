"""The HTTP routes."""

from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response

from dlx_serve.body_route import BodyRoute
from dlx_serve.deployment import Deployment
from dlx_serve.guards import GuardMiddleware
from dlx_serve.models import Error, Feedback, Health, Message, NewConversation, SystemTurn
from dlx_serve.service import ConversationService
from dlx_serve.settings import MAX_BODY_BYTES, MAX_TURNS, Settings
from dlx_serve.store import Store
from dlx_serve.worker import create_unavailable_error

STATIC_DIRECTORY = Path(__file__).parent / "static"
ERROR_DESCRIPTIONS = {
    404: "The conversation does not exist or has expired.",
    409: f"The conversation is at its limit of {MAX_TURNS} turns, or of stored bytes.",
    422: "The body is invalid.",
    429: "A rate limit is exceeded.",
    503: "The server is at a limit, or its database is unavailable.",
}


class SerializedResponse(Response):
    """A JSON body that is already text, as it is stored."""

    media_type = "application/json"


def create_app(deployment: Deployment, store: Store, settings: Settings) -> FastAPI:
    """Create the ASGI application.

    Args:
        deployment: provides the agent.
        store: the conversations.
        settings: the limits.
    """
    service = ConversationService(deployment, store, settings)
    app = FastAPI(
        title="dlx",
        summary="Conversations with a task-oriented dialogue policy.",
        version="1",
        docs_url=None,  # These two pages load scripts from a CDN.
        redoc_url=None,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # URLs contain secrets.
        lifespan=service.run_background_tasks,
        generate_unique_id_function=lambda route: route.name,
    )
    app.router.route_class = BodyRoute
    app.add_middleware(
        GuardMiddleware, allowed_hosts=settings.allowed_hosts, address_rate=settings.address_rate
    )

    @app.post(
        "/conversations/{id}/messages",
        response_model=SystemTurn,
        responses=_describe_errors(404, 409, 422, 429, 503),
    )
    async def send_message(id: str, body: Message) -> Response:
        """Reply to a user turn, once it is committed. After a goodbye, it starts a new dialogue."""
        return SerializedResponse(await service.update_conversation(id, body))

    @app.post(
        "/conversations", response_model=NewConversation, responses=_describe_errors(429, 503)
    )
    async def create_conversation() -> Response:
        """Start a conversation."""
        return SerializedResponse(await service.create_conversation())

    @app.post(
        "/conversations/{id}/feedback",
        response_model=Feedback,
        responses=_describe_errors(404, 422, 429, 503),
    )
    async def send_feedback(id: str, body: Feedback) -> Response:
        """Rate the current dialogue, at any time. It replaces any earlier rating."""
        return SerializedResponse(await service.update_conversation(id, body))

    @app.get("/health", responses=_describe_errors(503))
    async def get_health() -> Health:
        """Report whether the server is ready."""
        if not service.is_database_available:
            raise create_unavailable_error("The database is unavailable.")
        return Health()

    app.frontend("/", directory=STATIC_DIRECTORY, fallback=None)
    return app


def _describe_errors(*status_codes: int) -> dict[int | str, dict[str, Any]]:
    return {
        code: {"model": Error, "description": ERROR_DESCRIPTIONS[code]} for code in status_codes
    }
