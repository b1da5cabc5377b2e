"""The queue between the event loop and a thread that processes requests in batches."""

import asyncio
import collections
import itertools
import logging
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

from fastapi import HTTPException

from dlx_serve.batch import BatchProcessor, Outcome, Request
from dlx_serve.database import DatabaseError
from dlx_serve.settings import MAX_QUEUED_REQUESTS

MAX_BATCH_SIZE = 128

logger = logging.getLogger(__name__)


def create_unavailable_error(reason: str) -> HTTPException:
    """Return the error for a request that can be repeated later.

    Args:
        reason: a sentence.
    """
    detail = f"{reason} Try again later."
    return HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, detail, {"Retry-After": "1"})


class Worker:
    """Processes requests in order of arrival. Those that wait together share one commit.

    Args:
        processor: runs in the worker's thread.
    """

    def __init__(self, processor: BatchProcessor) -> None:
        self._processor = processor
        self._queue = collections.deque[tuple[Request, asyncio.Future[Outcome]]]()
        self._has_requests = asyncio.Event()

    async def submit_request(self, request: Request) -> str:
        """Return the response body of a request once it is committed, or raise `HTTPException`.

        Args:
            request: the request to enqueue.
        """
        if len(self._queue) >= MAX_QUEUED_REQUESTS:
            raise create_unavailable_error("The server is overloaded.")
        future: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._queue.append((request, future))
        self._has_requests.set()
        if isinstance(outcome := await future, HTTPException):
            raise outcome
        return outcome

    async def process_queue(self) -> None:
        """Process batches until the task is cancelled."""
        with ThreadPoolExecutor(1) as executor:
            while await self._has_requests.wait():
                requests = [request for request, _ in itertools.islice(self._queue, MAX_BATCH_SIZE)]
                outcomes = await asyncio.wrap_future(executor.submit(self._process_batch, requests))
                entries = [self._queue.popleft() for _ in requests]
                for index, (_, future) in enumerate(entries):
                    if index in outcomes and not future.cancelled():
                        future.set_result(outcomes[index])
                deferred = [entry for index, entry in enumerate(entries) if index not in outcomes]
                self._queue.extendleft(reversed(deferred))
                if not self._queue:
                    self._has_requests.clear()
                # The responses are sent before the thread competes for the interpreter lock again.
                await asyncio.sleep(0)

    def _process_batch(self, requests: list[Request]) -> dict[int, Outcome]:
        try:
            return self._processor.process_requests(requests)
        except Exception as error:  # The worker must outlive any failure of one batch.
            logger.error("error: %s", error, exc_info=not isinstance(error, DatabaseError))
            reason = "The database is unavailable."
            return {index: create_unavailable_error(reason) for index in range(len(requests))}
