"""Resolution of a user act against the table and the dialogue history."""

import itertools
import math
from collections.abc import Sequence

import attrs

import dlx
from dlx_chat.state.history import MAX_PRESENTED_ROWS, DialogueHistory
from dlx_chat.table import find_named_rows, get_constraints
from dlx_dialogue import (
    MAX_HYPOTHESES,
    Constraint,
    DialogueAct,
    Domain,
    Item,
    Reading,
    Reference,
    Reserved,
    SortKey,
    Unapplied,
    compute_row_mask,
    merge_constraints,
    sort_rows,
    validate_constraint,
)

NULL_ACT = DialogueAct("null")
META_ACT_TYPES = ("null", "help", "repeat", "restart")
DEFAULT_COMPARED_ROWS = 3
MAX_CONSTRAINTS = 100  # in force. Exclusions accumulate, and every turn evaluates them all.


@attrs.define(kw_only=True)
class UserTurn:
    """A user act whose names, references and relative requests are resolved.

    Attributes:
        act: the act, with its valid sort keys. A relative request without a base is a sort key.
        constraints: the constraints that it states.
        claims: the constraints of a yes/no question about `rows`.
        requested_slots: the slots that it asks for.
        rows: the entities that it is about.
        named_rows: those of `rows` that it names.
        unknown_names: the names that the table lacks.
        has_referent: whether each of its references denotes an entity.
        bounds: the constraints of its relative requests.
        dropped: the constraints in force that it withdraws.
        unapplied: its parts that have no effect.
    """

    act: DialogueAct
    constraints: list[Constraint] = attrs.Factory(list)
    claims: list[Constraint] = attrs.Factory(list)
    requested_slots: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    named_rows: tuple[int, ...] = ()
    unknown_names: list[str] = attrs.Factory(list)
    has_referent: bool = True
    bounds: list[Constraint] = attrs.Factory(list)
    dropped: list[Constraint] = attrs.Factory(list)
    unapplied: list[Unapplied] = attrs.Factory(list)

    def has_reference(self, kind: str) -> bool:
        return any(reference.kind == kind for reference in self.act.references)


def get_requested_slots(act: DialogueAct) -> tuple[str, ...]:
    """Return the distinct slots that `act` asks for. Those of `help` ask for a list of values."""
    slots = (i.slot for i in act.items if i.value is None and isinstance(i.slot, str))
    return () if act.type == "help" else tuple(dict.fromkeys(slots))


def has_content(act: DialogueAct) -> bool:
    """Return whether `act` states or asks anything beyond its type and its unapplied conditions."""
    items = tuple(item for item in act.items if act.type != "help" or item.value is not None)
    has_unknown_name = any(part.kind == "entity" for part in act.unapplied)
    return has_unknown_name or act._replace(items=items, unapplied=()) != DialogueAct(act.type)


def add_null_hypothesis(hypotheses: Sequence[Reading]) -> list[Reading]:
    """Return `hypotheses` with their remaining probability assigned to `null()`, if it fits."""
    remainder = 1 - sum(confidence for _, confidence in hypotheses)
    if remainder > 1e-6 and len(hypotheses) < MAX_HYPOTHESES:
        return [*hypotheses, Reading(NULL_ACT, remainder)]
    return list(hypotheses)


@attrs.frozen
class UserActResolver:
    """Resolves the hypotheses of one turn. It modifies nothing.

    Attributes:
        domain: the agent's domain.
        history: the conversation's history.
        constraints_in_force: the tracker's constraints before the turn.
    """

    domain: Domain
    history: DialogueHistory
    constraints_in_force: Sequence[Constraint]

    def resolve_act(self, act: DialogueAct) -> UserTurn:
        """Return the turn that `act` expresses.

        Raises:
            dlx.InputError: `act` has a slot that the domain lacks.
        """
        self._validate_slots(act)
        turn = UserTurn(act=act, requested_slots=get_requested_slots(act))
        for part in act.unapplied:
            if part.kind == "entity":
                turn.unknown_names.append(part.text)
            else:
                turn.unapplied.append(part)
        self._resolve_items(turn)
        self._resolve_rows(turn)
        self._resolve_order(turn)
        self._resolve_removal(turn)
        return turn

    def build_tracked_act(self, turn: UserTurn) -> DialogueAct:
        """Return the act for the tracker: `turn` as the simulated user would express it."""
        act, name_slot = turn.act, self.domain.name
        items = [*map(Item.from_constraint, turn.constraints)]
        if not (turn.dropped or turn.rows):
            items += [item for item in act.items if not isinstance(item.slot, str)]
        if turn.rows or turn.unknown_names:
            slots = [*turn.requested_slots, *(claim.slot for claim in turn.claims)]
            items += map(Item, dict.fromkeys(slots) if turn.rows else ())
            items += [
                Item(name_slot, self.domain.columns[name_slot][r]) for r in turn.named_rows[:1]
            ]
            return DialogueAct("request" if slots and turn.rows else "inform", tuple(items))
        is_statement = act.type in ("request", "confirm", "deny") or turn.dropped
        if act.type in META_ACT_TYPES and not has_content(act):
            return NULL_ACT
        is_first_offer = act.type == "reqalts" and not self.history.presented_rows
        is_inform = is_statement or is_first_offer or act.type in META_ACT_TYPES
        return act._replace(type="inform" if is_inform else act.type, items=tuple(items))

    def _validate_slots(self, act: DialogueAct) -> None:
        keys = (*act.sort, *act.relative)
        for slot in (*(item.slot for item in act.items), *(key.slot for key in keys), *act.removed):
            if isinstance(slot, str) and slot not in self.domain.columns:
                suggestion = dlx.format_suggestion(slot, self.domain.columns)
                raise dlx.InputError(f'the domain has no slot "{slot}". {suggestion}')

    def _resolve_items(self, turn: UserTurn) -> None:
        """Sort the items of `turn.act` into constraints, named rows and unapplied parts."""
        constraints = get_constraints(turn.act.items)
        if turn.act.type == "deny" and constraints:
            denied, *constraints = constraints
            if denied.operator == "=" and all(other.slot != denied.slot for other in constraints):
                constraints.insert(0, Constraint(denied.slot, "!=", denied.values))
        for constraint in constraints:
            if constraint.slot == self.domain.name and constraint.operator == "=":
                for name in constraint.values:
                    self._resolve_name(turn, name)
                continue
            if self._is_applicable(constraint):
                turn.constraints.append(constraint)
            else:
                turn.unapplied.append(Unapplied(str(constraint), slot=constraint.slot))

    def _is_applicable(self, constraint: Constraint) -> bool:
        """Return whether `constraint` is valid, and stays within `MAX_CONSTRAINTS`."""
        try:
            validate_constraint(self.domain, constraint)
        except dlx.InputError:
            return False
        in_force = self.constraints_in_force
        if len(in_force) < MAX_CONSTRAINTS:
            return True
        return len(merge_constraints(self.domain, in_force, [constraint])) <= len(in_force)

    def _resolve_name(self, turn: UserTurn, name: str) -> None:
        if rows := find_named_rows(self.domain, name):
            presented = [row for row in self.history.presented_rows if row in rows]
            turn.named_rows += (presented[-1] if presented else rows[0],)
        else:
            turn.unknown_names.append(name)

    def _resolve_rows(self, turn: UserTurn) -> None:
        """Set the entities that `turn` is about, and the claims of a yes/no question."""
        act, history = turn.act, self.history
        referents = [history.resolve_reference(reference) for reference in act.references]
        # With no entity under discussion, "it" and "these" denote the results of the search.
        turn.has_referent = all(
            rows or reference.kind in ("current", "all")
            for reference, rows in zip(act.references, referents, strict=True)
        )
        rows = (*itertools.chain(*referents), *turn.named_rows)
        is_search = turn.constraints and act.type != "confirm"
        if is_search and turn.has_reference("all") and not turn.named_rows:
            rows = ()  # "Which of these have dogs?" is a search, which prefers presented rows.
        elif turn.unknown_names or not turn.has_referent:
            pass
        elif act.compare and len(rows) < 2 and not is_search:
            others = history.focus_rows if rows else history.resolve_reference(Reference("all"))
            rows = (*others, *rows)
            if len(set(rows)) < 2:
                rows = history.resolve_reference(Reference("all"))
        elif not rows and (act.type == "confirm" or turn.requested_slots):
            is_new_result = act.sort or act.relative or act.count or act.removed
            rows = () if is_search or is_new_result or act.type == "reqalts" else history.focus_rows
        turn.rows = tuple(dict.fromkeys(rows))[:MAX_PRESENTED_ROWS]
        if act.compare and len(turn.rows) < 2 and not turn.unknown_names and not act.relative:
            turn.rows = ()
            turn.act = act._replace(count=act.count or DEFAULT_COMPARED_ROWS)
        if act.type == "confirm" and (turn.rows or turn.unknown_names or not turn.has_referent):
            turn.claims, turn.constraints = turn.constraints, []

    def _resolve_order(self, turn: UserTurn) -> None:
        """Validate the sort keys, and convert each relative request to a bound."""
        act = turn.act
        base_rows = turn.rows or self.history.focus_rows
        # Among several entities, "which is cheaper?" asks for the cheapest.
        is_relative = bool(base_rows) and len(turn.rows) < 2
        sort = []
        for key in (*act.sort, *act.relative):
            column = self.domain.get_column(key.slot)
            if key in act.sort or (column.is_ordered and not is_relative):
                sort.append(key)
            elif bound := self._build_bound(key, base_rows):
                turn.bounds.append(bound)
            else:
                direction = "higher" if key.descending else "lower"
                text = f"{direction} {self.domain.labels.get(key.slot, key.slot)}"
                turn.unapplied.append(Unapplied(text, slot=key.slot))
        if turn.bounds or (len(turn.rows) == 1 and not turn.named_rows and (sort or act.count)):
            turn.constraints += turn.claims
            turn.rows, turn.named_rows, turn.claims = (), (), []
        turn.act = turn.act._replace(sort=tuple(sort))
        # "The cheapest" also answers the question about the price.
        known = {each.slot for each in (*self.constraints_in_force, *turn.constraints)}
        for slot in (key.slot for key in sort if not turn.rows and key.slot in self.domain.search):
            turn.constraints += [Constraint(slot, "any")] * (slot not in known)

    def _build_bound(self, key: SortKey, base_rows: Sequence[int]) -> Constraint | None:
        """Return the constraint on rows that `key` sorts before all `base_rows`, if any."""
        column = self.domain.get_column(key.slot)
        if not (column.is_ordered and base_rows):
            return None
        number = float(column.numbers[sort_rows(self.domain, base_rows, [key])[0]])
        if math.isnan(number):
            return None
        return Constraint(key.slot, ">" if key.descending else "<", (column.format_number(number),))

    def _resolve_removal(self, turn: UserTurn) -> None:
        """Add the constraints that replace those which `turn` withdraws."""
        act, in_force = turn.act, self.constraints_in_force
        relaxations = self.history.last_move.relaxations
        is_accepted = act.type in ("affirm", "ack") and not has_content(act)
        if relaxations and (is_accepted or Item(None, Reserved.DONTCARE) in act.items):
            turn.dropped += relaxations[0].constraints
        turn.dropped += [constraint for constraint in in_force if constraint.slot in act.removed]
        # "Cheaper" overrides "cheap" or "price 20" if nothing satisfies both.
        if turn.bounds and not compute_row_mask(self.domain, [*in_force, *turn.bounds]).any():
            slots = {bound.slot for bound in turn.bounds}
            turn.dropped += [c for c in in_force if c.slot in slots and c.operator == "="]
        stated_slots = {constraint.slot for constraint in turn.constraints}
        for slot in dict.fromkeys(
            [*(constraint.slot for constraint in turn.dropped), *act.removed]
        ):
            if slot not in stated_slots:
                kept = [c for c in in_force if c.slot == slot and c not in turn.dropped]
                turn.constraints += kept or [Constraint(slot, "any")]
