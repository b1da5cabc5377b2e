"""The input loop of `dlx chat`, for a terminal or a pipe."""

import contextlib
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from dlx_chat.agent import Agent
from dlx_chat.conversation import Conversation
from dlx_chat.reply import Reply, sanitize_line
from dlx_chat.state.record import read_logged_dialogue
from dlx_dialogue import LogWriter

MAX_EXPLAINED_ENTRIES = 3  # actions, and values of each slot


def run_chat_loop(agent: Agent, *, explain: bool, log: Path | None = None) -> None:
    """Reply to each line of stdin, until end of file or, on a terminal, the end of the dialogue.

    Args:
        agent: the agent that replies.
        explain: also print each turn's hypotheses, beliefs and action scores to stderr.
        log: a dialogue log to append each dialogue to.
    """
    if isinstance(sys.stdin, io.TextIOWrapper) and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="replace")
        sys.stdout.reconfigure(errors="replace")
    is_interactive = sys.stdin.isatty() and sys.stdout.isatty()
    conversation = agent.start()
    with contextlib.ExitStack() as stack:
        say: Callable[[str], Reply] = conversation.say
        if log:
            writer = stack.enter_context(contextlib.closing(LogWriter(log)))
            say = stack.enter_context(contextlib.closing(_TurnLogger(conversation, writer))).say
        click.echo(conversation.greeting)
        for line in _read_terminal_lines() if is_interactive else sys.stdin:
            reply = say(line)
            if reply.error:
                click.echo(f"warning: {reply.error}", err=True)
            for label, text in _explain_turn(conversation, reply) if explain else ():
                click.secho(f"  {label:<8}{sanitize_line(text)}", dim=True, err=True)
            click.echo(reply.text)
            if is_interactive and reply.ended:
                return


class _TurnLogger:
    """Writes each dialogue of `conversation` once: at its goodbye, its restart or `close`."""

    def __init__(self, conversation: Conversation, writer: LogWriter) -> None:
        self._conversation, self._writer = conversation, writer
        self._unwritten: dict[str, Any] = {}  # the saved conversation

    def say(self, text: str) -> Reply:
        dialogue_id = self._conversation.dialogue_id
        reply = self._conversation.say(text)
        if self._conversation.dialogue_id != dialogue_id:
            self._write_dialogue("restart")
        if not reply.error:
            self._unwritten = self._conversation.save()
        if reply.ended:
            self._write_dialogue()
        return reply

    def close(self) -> None:
        self._write_dialogue()

    def _write_dialogue(self, termination: str | None = None) -> None:
        saved, self._unwritten = self._unwritten, {}
        if dialogue := read_logged_dialogue(saved, termination=termination):
            self._writer.write_dialogue(dialogue)


def _read_terminal_lines() -> Iterator[str]:
    with contextlib.suppress(ImportError):
        import readline  # noqa: F401  The import enables line editing and history in `input`.
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            yield input("> ")
    click.echo()


def _explain_turn(conversation: Conversation, reply: Reply) -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each line that `--explain` prints for `reply`."""
    yield "heard", _format_scores(reply.heard)
    for slot, belief in conversation.beliefs().items():
        yield "belief", f"{slot}: {_format_scores([*belief.items()][:MAX_EXPLAINED_ENTRIES])}"
    if reply.scores:
        yield "values", _format_scores([*reply.scores.items()][:MAX_EXPLAINED_ENTRIES])
    yield "action", reply.action or "none"


def _format_scores(pairs: Iterable[tuple[object, float]]) -> str:
    return ", ".join(f"{key} {score:.2f}" for key, score in pairs)
