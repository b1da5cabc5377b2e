"""Applies a batch of requests with one read, one call of the policy and one commit.

No lock is held while the replies are computed. If another process has meanwhile changed a
conversation, the commit reports a conflict, and that conversation's request is applied again.
"""

import contextlib
import json
import logging
import math
import time
from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

import attrs
import cachetools
import pydantic_core
from fastapi import HTTPException

import dlx
import dlx_chat
from dlx_serve.deployment import Deployment
from dlx_serve.models import Feedback, Message, NewConversation
from dlx_serve.presentation import build_system_turn
from dlx_serve.records import StoredConversation, StoredDialogue, StoredTurn
from dlx_serve.settings import MAX_STATE_BYTES, MAX_TURNS
from dlx_serve.store import Store

CACHE_SIZE = 1000  # live conversations
MAX_BATCH_SECONDS = 0.1  # after which a batch begins no more turns, as with a slow NLU
TABLE_CHANGED_NOTICE = "The data has changed, so I have had to start over."

logger = logging.getLogger(__name__)

type Outcome = str | HTTPException  # a response body, or an error


class Request(NamedTuple):
    """A message or feedback for a conversation. Without a body, it creates the conversation."""

    conversation_id: str
    body: Message | Feedback | None


class LiveConversation(NamedTuple):
    """A restored conversation, which is valid for one agent and one number of stored turns."""

    agent: dlx_chat.Agent
    turn_count: int
    conversation: dlx_chat.Conversation


@attrs.define
class _Batch:
    """What one batch has read and changed, by conversation id."""

    agent: dlx_chat.Agent
    stored: dict[str, StoredConversation]
    replies: dict[tuple[str, str], str]
    changed: list[StoredConversation] = attrs.Factory(list)
    live: dict[str, LiveConversation] = attrs.Factory(dict)


def create_not_found_error() -> HTTPException:
    """Return the error for an unknown, a deleted and an expired conversation alike."""
    detail = "The conversation does not exist or has expired. Start a new one."
    return HTTPException(HTTPStatus.NOT_FOUND, detail)


class BatchProcessor:
    """The cache and the turn logic of one worker thread.

    Args:
        deployment: provides the agent.
        store: the conversations.
        idle_timeout: the seconds after which a conversation accepts no more messages.
    """

    def __init__(self, deployment: Deployment, store: Store, idle_timeout: float) -> None:
        self._deployment, self._store, self._idle_timeout = deployment, store, idle_timeout
        self._cache = cachetools.LRUCache[str, LiveConversation](CACHE_SIZE)

    def process_requests(self, requests: Sequence[Request]) -> dict[int, Outcome]:
        """Apply and commit each conversation's first request, and return the outcomes by index.

        A request without an outcome has had no effect, and must be passed again.

        Args:
            requests: in order of arrival.

        Raises:
            DatabaseError: the batch may or may not have been committed.
        """
        indices: dict[str, int] = {}
        for index, request in enumerate(requests):
            indices.setdefault(request.conversation_id, index)
        bodies = (request.body for request in requests)
        message_ids = {b.message_id for b in bodies if isinstance(b, Message) and b.message_id}
        batch = _Batch(
            self._deployment.agent, *self._store.read_conversations(indices, message_ids)
        )
        stages = {id_: self._apply_request(requests[i], batch) for id_, i in indices.items()}
        outcomes = _run_in_lockstep(stages, batch.agent)
        conflicts = self._store.commit(batch.changed)
        # Only committed states are cached, so a failed commit leaves nothing to roll back.
        self._cache.update((id_, live) for id_, live in batch.live.items() if id_ not in conflicts)
        return {indices[id_]: each for id_, each in outcomes.items() if id_ not in conflicts}

    def _apply_request(self, request: Request, batch: _Batch) -> dlx_chat.Stages[str]:
        id_, body = request
        if body is None:
            batch.live[id_] = live = LiveConversation(batch.agent, 0, batch.agent.start())
            dialogues = [StoredDialogue(conversation_id=id_)]
            batch.changed += [
                StoredConversation(id=id_, updated_at=time.time(), dialogues=dialogues)
            ]
            return NewConversation(id=id_, text=live.conversation.greeting).model_dump_json()
        if (stored := batch.stored.get(id_)) is None:
            raise create_not_found_error()
        if isinstance(body, Feedback):
            stored.dialogue.success = body.success
            stored.dialogue.finish("feedback")
            batch.changed.append(stored)
            return body.model_dump_json()
        if body.message_id and (reply := batch.replies.get((id_, body.message_id))):
            return reply
        if stored.is_expired or time.time() - stored.updated_at > self._idle_timeout:
            raise create_not_found_error()
        if stored.turn_count >= MAX_TURNS:
            detail = f"The conversation is at its limit of {MAX_TURNS} turns. Start a new one."
            raise HTTPException(HTTPStatus.CONFLICT, detail)
        return (yield from self._run_turn(body, stored, batch))

    def _run_turn(
        self, message: Message, stored: StoredConversation, batch: _Batch
    ) -> dlx_chat.Stages[str]:
        """Compute the reply, and only then change `stored`, so that an error changes nothing."""
        restored = self._take_conversation(stored, batch.agent)
        conversation = restored or batch.agent.start()
        dialogue_id = conversation.dialogue_id
        turn = message.parse_hypotheses() if message.text is None else message.text
        reply = yield from conversation.iter_stages(turn)
        if reply.error:
            logger.warning("warning: %s", reply.error)
        yield None
        system_turn = build_system_turn(reply, batch.agent.domain)
        if not restored and stored.dialogue.termination != "bye":
            system_turn.text = f"{TABLE_CHANGED_NOTICE} {system_turn.text}"
        stored_turn = StoredTurn(
            conversation_id=stored.id,
            turn_index=stored.turn_count,
            message_id=message.message_id,
            created_at=time.time(),
            message=message.model_dump_json(exclude_none=True),
            reply=system_turn.model_dump_json(),
        )
        yield None
        state = pydantic_core.to_json(conversation.save())
        if len(state) > MAX_STATE_BYTES:
            detail = f"The dialogue is at its limit of {MAX_STATE_BYTES:,} bytes. Start a new one."
            raise HTTPException(HTTPStatus.CONFLICT, detail)

        if not restored or conversation.dialogue_id != dialogue_id:
            stored.start_dialogue("restart" if restored else "table_changed")
        stored.new_turns.append(stored_turn)
        stored.turn_count, stored.updated_at = stored.turn_count + 1, stored_turn.created_at
        stored.dialogue.state = state.decode()
        if reply.ended:
            stored.dialogue.termination = "bye"
        elif stored.turn_count == MAX_TURNS:
            stored.dialogue.finish("turn_limit")
        batch.changed.append(stored)
        if not reply.ended:
            batch.live[stored.id] = LiveConversation(batch.agent, stored.turn_count, conversation)
        return stored_turn.reply

    def _take_conversation(
        self, stored: StoredConversation, agent: dlx_chat.Agent
    ) -> dlx_chat.Conversation | None:
        """Remove a conversation from the cache or restore it. None means that the table changed."""
        live = self._cache.pop(stored.id, None)
        if live and live.agent is agent and live.turn_count == stored.turn_count:
            return live.conversation
        if stored.dialogue.state is None:
            return agent.start()
        try:
            return agent.restore(json.loads(stored.dialogue.state))
        except dlx.InputError:
            return None


def _run_in_lockstep(
    stages: dict[str, dlx_chat.Stages[str]], agent: dlx_chat.Agent
) -> dict[str, Outcome]:
    """Run each stage for all requests before the next, which keeps its code in the CPU's caches."""
    outcomes: dict[str, Outcome] = {}
    deadline = time.monotonic() + MAX_BATCH_SECONDS
    while stages:
        yielded = {}
        for id_, generator in stages.items():
            try:
                yielded[id_] = next(generator)
            except StopIteration as stop:
                outcomes[id_] = stop.value
            except Exception as error:  # One request must not fail the others of its batch.
                outcomes[id_] = _convert_error(error)
            if time.monotonic() > deadline:
                break
        stages, deadline = {id_: stages[id_] for id_ in yielded}, math.inf
        with contextlib.suppress(Exception):  # Each turn is then scored alone, and reports it.
            agent.score_requests([request for request in yielded.values() if request])
    return outcomes


def _convert_error(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, dlx.InputError):
        return HTTPException(HTTPStatus.UNPROCESSABLE_CONTENT, str(error))
    logger.error("error: a turn failed", exc_info=error)
    detail = "The server could not process the message. The conversation is unchanged."
    return HTTPException(HTTPStatus.INTERNAL_SERVER_ERROR, detail)
