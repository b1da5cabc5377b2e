"""The cards and the buttons of a reply."""

from collections.abc import Iterator

import dlx_chat
from dlx_dialogue import ColumnType, DialogueAct, Domain, Item, Move, Reserved, serialize_act
from dlx_serve.models import Cell, Choice, Entity, SystemTurn

MAX_SUMMARY_SLOTS = 6  # search slots on a card, besides those of the act
MAX_DETAIL_CHOICES = 3
YES_NO_CHOICES = (("Yes", DialogueAct("affirm")), ("No", DialogueAct("negate")))
GOODBYE_CHOICE = ("That's all", DialogueAct("bye"))
RESTART_CHOICE = ("Start over", DialogueAct("restart"))


def build_system_turn(reply: dlx_chat.Reply, domain: Domain) -> SystemTurn:
    """Return the response body for a reply.

    Args:
        reply: the conversation's reply.
        domain: the domain whose rows `reply` refers to.
    """
    move = reply.move
    rows = move.presented_rows if move.act.type in ("offer", "answer") else ()
    return SystemTurn(
        text=reply.text,
        act=serialize_act(move.act),
        ended=reply.ended,
        items=[_build_entity(move, row, domain) for row in rows],
        choices=[
            Choice(label=label, act=serialize_act(act))
            for label, act in _iter_choices(move, domain)
        ],
    )


def _build_entity(move: Move, row: int, domain: Domain) -> Entity:
    """Return the cells of the slots of `move`, which an offer follows with the search slots."""
    summary_slots = domain.search[:MAX_SUMMARY_SLOTS] if move.act.type == "offer" else ()
    slots = dict.fromkeys([*(str(item.slot) for item in move.act.items), *summary_slots])
    cells = [_build_cell(slot, row, domain) for slot in slots if slot != domain.name]
    return Entity(name=domain.get_display_value(domain.name, row), fields=cells)


def _build_cell(slot: str, row: int, domain: Domain) -> Cell:
    column = domain.get_column(slot)
    value = column.format_value(domain.get_display_value(slot, row)) if column.known[row] else None
    return Cell(slot=slot, label=domain.labels.get(slot, slot), value=value)


def _iter_choices(move: Move, domain: Domain) -> Iterator[tuple[str, DialogueAct]]:
    """Yield the label and the user act of each suggested answer to `move`."""
    match move.act.type:
        case "request" | "select" if slot := move.asked:
            items = move.act.items
            if move.act.type == "request":
                values = dlx_chat.list_request_values(domain, slot)
                items = (*(Item(slot, value) for value in values), Item(slot, Reserved.DONTCARE))
            for item in items:
                yield _format_item(item, domain), DialogueAct("inform", (item,))
        case "confirm":
            yield from YES_NO_CHOICES
        case "no_match" if move.relaxations and not move.sort:
            yield from YES_NO_CHOICES
        case "offer" | "answer":
            shown_slots = {domain.name, *domain.search, *(item.slot for item in move.act.items)}
            slots = [slot for slot in domain.columns if slot not in shown_slots]
            for slot in slots[:MAX_DETAIL_CHOICES]:
                label = domain.labels.get(slot, slot)
                yield f"{label[:1].upper()}{label[1:]}?", DialogueAct("request", (Item(slot),))
            yield "Anything else?", DialogueAct("reqalts")
            yield GOODBYE_CHOICE
        case "no_match" | "no_more" | "reqmore":
            yield from (RESTART_CHOICE, GOODBYE_CHOICE)


def _format_item(item: Item, domain: Domain) -> str:
    constraint = item.to_constraint()
    if constraint is None or constraint.operator == "any":
        return "Any"
    column = domain.get_column(constraint.slot)
    if column.type is ColumnType.BOOLEAN and constraint.operator == "=":
        return "Yes" if column.parse_number(constraint.values[0]) else "No"
    prefix = {"=": "", "!=": "not "}.get(constraint.operator, f"{constraint.operator} ")
    return prefix + ", ".join(map(column.format_value, constraint.values))
