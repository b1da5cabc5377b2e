"""Converse with a trained dlx policy, or embed it: `dlx_chat.load(run).start().say("hello")`.

The names are imported on first use, since every `dlx` command imports this package.
"""

import dlx
lazy from dlx_chat.agent import Agent
lazy from dlx_chat.conversation import Conversation
lazy from dlx_chat.loader import load
lazy from dlx_chat.reply import Reply
lazy from dlx_chat.sources import open_source
lazy from dlx_chat.stages import ScoreRequest, Stages
lazy from dlx_chat.state.record import read_logged_dialogue
lazy from dlx_chat.table import list_request_values
lazy from dlx_dialogue import (
    Constraint,
    DialogueAct,
    Item,
    Move,
    Reading,
    Reference,
    Reserved,
    SortKey,
    Unapplied,
)

dlx.require_plugin("dialogue")

__all__ = [
    "Agent",
    "Constraint",
    "Conversation",
    "DialogueAct",
    "Item",
    "Move",
    "Reading",
    "Reference",
    "Reply",
    "Reserved",
    "ScoreRequest",
    "SortKey",
    "Stages",
    "Unapplied",
    "list_request_values",
    "load",
    "open_source",
    "read_logged_dialogue",
]
