"""Admission of requests, and the background tasks of a server."""

import asyncio
import contextlib
import logging
import re
import secrets
import time
from collections.abc import AsyncIterator

from dlx_serve.batch import BatchProcessor, Request, create_not_found_error
from dlx_serve.database import DatabaseError
from dlx_serve.deployment import Deployment
from dlx_serve.guards import RateLimiter
from dlx_serve.models import Feedback, Message
from dlx_serve.settings import CONVERSATION_RATE, Settings
from dlx_serve.store import Store
from dlx_serve.worker import Worker, create_unavailable_error

ID_BYTES = 16
ID_PATTERN = re.compile(f"[0-9a-f]{{{2 * ID_BYTES}}}")
RELOAD_INTERVAL_SECONDS = 0.5
MAX_EXPIRY_INTERVAL_SECONDS = 5

logger = logging.getLogger(__name__)


class ConversationService:
    """The operations of the API. They return response bodies, or raise `HTTPException`.

    Args:
        deployment: provides the agent.
        store: the conversations.
        settings: the limits.

    Attributes:
        is_database_available: whether the latest expiry succeeded.
    """

    def __init__(self, deployment: Deployment, store: Store, settings: Settings) -> None:
        self._deployment, self._store, self._settings = deployment, store, settings
        self._workers = [
            Worker(BatchProcessor(deployment, store, settings.idle_timeout))
            for _ in range(settings.thread_count)
        ]
        self._rate_limiter = RateLimiter(CONVERSATION_RATE, "conversation")
        self._open_count = store.count_open_conversations()
        self.is_database_available = True

    async def create_conversation(self) -> str:
        """Store a new conversation, and return its id and greeting."""
        if self._open_count >= (limit := self._settings.max_conversations):
            raise create_unavailable_error(f"The limit of {limit:,} open conversations is reached.")
        self._open_count += 1
        return await self._submit_request(Request(secrets.token_hex(ID_BYTES), None))

    async def update_conversation(self, conversation_id: str, body: Message | Feedback) -> str:
        """Apply a message or feedback, and return the response once it is committed.

        Args:
            conversation_id: any text.
            body: the validated request.
        """
        if not ID_PATTERN.fullmatch(conversation_id):
            raise create_not_found_error()
        self._rate_limiter.consume_token((conversation_id, type(body)))
        return await self._submit_request(Request(conversation_id, body))

    @contextlib.asynccontextmanager
    async def run_background_tasks(self, _app: object) -> AsyncIterator[None]:
        """Run the workers, the expiry and the table's reload for the application's lifespan."""
        coroutines = [worker.process_queue() for worker in self._workers]
        coroutines += [self._expire_conversations(), self._watch_table()]
        async with asyncio.TaskGroup() as group:
            tasks = [*map(group.create_task, coroutines)]
            yield
            for task in tasks:
                task.cancel()

    async def _submit_request(self, request: Request) -> str:
        # One worker has all requests of a conversation, which keeps them in order.
        worker = self._workers[hash(request.conversation_id) % len(self._workers)]
        return await worker.submit_request(request)

    async def _expire_conversations(self) -> None:
        store, timeout = self._store, self._settings.idle_timeout
        while True:
            await asyncio.sleep(min(timeout / 2, MAX_EXPIRY_INTERVAL_SECONDS))
            try:
                await asyncio.to_thread(store.expire_conversations, time.time() - timeout)
                self._open_count = await asyncio.to_thread(store.count_open_conversations)
            except Exception as error:
                logger.error("error: %s", error, exc_info=not isinstance(error, DatabaseError))
                self.is_database_available = False
            else:
                self.is_database_available = True

    async def _watch_table(self) -> None:
        while self._deployment.watched_files:
            await asyncio.sleep(RELOAD_INTERVAL_SECONDS)
            try:
                await asyncio.to_thread(self._deployment.reload_if_changed)
            except Exception:  # The task group would otherwise cancel the workers.
                logger.exception("error: the previous table stays in use")
