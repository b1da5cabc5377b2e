"""Generation of the system acts that present results, from the table and the constraints in force.

The policy decides when to present a result. Its content is always computed here, so no policy or
tracker can make it false.
"""

import random
from collections.abc import Iterable, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from dlx_chat.acts.user_acts import UserTurn
from dlx_chat.state.history import MAX_PRESENTED_ROWS, DialogueHistory
from dlx_chat.table import find_closest_values, find_frequent_values, get_constraints
from dlx_dialogue import (
    SCALAR_TYPES,
    ColumnType,
    Constraint,
    DialogueAct,
    Domain,
    Item,
    Move,
    MovePrefix,
    Reference,
    SortKey,
    Unapplied,
    compute_row_mask,
    find_relaxations,
    sort_rows,
)

RESULT_ACT_TYPES = ("offer", "answer", "no_match", "no_more")
MAX_DESCRIPTION_SLOTS = 6  # that the user has neither requested nor constrained
MAX_SUMMARY_SLOTS = 3  # in an offer to a user without constraints


class ResultGenerator:
    """Generates the result for one turn. It modifies nothing.

    Args:
        domain: the agent's domain.
        history: the conversation's history.
        constraints: the constraints in force after the turn.
        seed: determines the order of the rows if nothing else does.
    """

    def __init__(
        self, domain: Domain, history: DialogueHistory, constraints: Sequence[Constraint], seed: int
    ) -> None:
        self._domain, self._history, self._seed = domain, history, seed
        self._constraints = [each for each in constraints if each.operator != "any"]
        self._matches = compute_row_mask(domain, self._constraints)  # [N]

    def is_result_required(self, turn: UserTurn) -> bool:
        """Return whether only a result responds to `turn`, so that the policy has no choice."""
        act = turn.act
        asks_for_details = set(turn.requested_slots) - {self._domain.name}
        return bool(
            turn.rows
            or turn.unknown_names
            or not turn.has_referent
            or (act.sort or act.count or turn.bounds or turn.dropped)
            or (turn.has_reference("all") and self._history.presented_rows)
            or (asks_for_details and (turn.constraints or act.type == "reqalts"))
            or (act.type == "reqalts" and not self._matches.any())
            or any(self._is_unsatisfiable(constraint) for constraint in turn.constraints)
        )

    def find_ignored_constraints(self, turn: UserTurn, move: Move) -> list[Unapplied]:
        """Return the constraints of `turn` that the tracker did not accept and `move` ignores."""
        return [
            Unapplied(str(constraint), slot=constraint.slot)
            for constraint in turn.constraints
            if constraint.slot != move.asked
            and constraint not in self._constraints
            and (self._matches & ~compute_row_mask(self._domain, [constraint])).any()
        ]

    def generate_result(self, turn: UserTurn, *, is_alternative: bool = False) -> Move:
        """Return the offer, answer or refusal that responds to a turn.

        Args:
            turn: the user's turn.
            is_alternative: offer an entity that has not been presented, as for `reqalts`.
        """
        row = self._history.focus_row
        if not turn.has_referent:
            return Move(DialogueAct("help"), row, "no_referent")
        if turn.rows:
            unknown_names = tuple(Unapplied(name, "entity") for name in turn.unknown_names)
            return attrs.evolve(self._describe_subject(turn), unapplied=unknown_names)
        if turn.unknown_names:
            items = tuple(Item(self._domain.name, name) for name in turn.unknown_names)
            return Move(DialogueAct("no_match", items), row)
        if not self._matches.any():
            return self._build_no_match()
        return self._search(turn, is_alternative or turn.act.type == "reqalts")

    def repeat_result(self, move: Move) -> Move:
        """Return the result `move` again if it is still true, or else the current result."""
        act_type, rows = move.act.type, move.presented_rows
        if rows and (
            act_type == "answer" or (act_type == "offer" and self._matches[[*rows]].all())
        ):
            slots = (str(item.slot) for item in move.act.items)
            return attrs.evolve(move, act=self._build_move(act_type, rows, slots).act)
        is_unknown_name = not move.relaxations and act_type == "no_match"
        if (
            is_unknown_name
            and not compute_row_mask(self._domain, get_constraints(move.act.items)).any()
        ):
            return move
        turn = UserTurn(act=DialogueAct("inform"))
        return self.generate_result(turn, is_alternative=act_type == "no_more")

    def _is_unsatisfiable(self, constraint: Constraint) -> bool:
        """Return whether `constraint` is in force, and excludes every row by itself."""
        if self._matches.any() or constraint not in self._constraints:
            return False
        return not compute_row_mask(self._domain, [constraint]).any()

    def _search(self, turn: UserTurn, is_alternative: bool) -> Move:
        """Return an offer of the best matches, or `no_more`."""
        history, domain = self._history, self._domain
        keys = self._get_sort_keys(turn)
        rows = self._rank_matches(keys)
        presented = [row for row in reversed(history.presented_rows) if self._matches[row]]
        count = min(max(turn.act.count or 1, 1), MAX_PRESENTED_ROWS)
        if is_alternative and not (turn.act.sort or turn.bounds):
            rows = rows[~np.isin(rows, presented)]
            if not rows.size and turn.constraints:
                rows = np.array([row for row in presented if row not in history.focus_rows])
            if not rows.size:
                names = (domain.get_display_value(domain.name, row) for row in presented[::-1])
                items = tuple(Item(domain.name, name) for name in names)
                return Move(DialogueAct("no_more", items), history.focus_row)
        elif referents := [row for row in self._get_plural_referents(turn) if self._matches[row]]:
            rows = sort_rows(domain, referents, keys)
            count = 1 if turn.act.sort else MAX_PRESENTED_ROWS
        elif presented and count == 1 and not keys:
            rows = np.array(presented)
        selected = tuple(rows[:count].tolist())
        requested = [*turn.requested_slots, *history.pending_slots]
        if requested and selected == history.focus_rows and not (keys or turn.act.count):
            slots = [*requested, *(constraint.slot for constraint in turn.constraints)]
            return self._build_move("answer", selected, slots)
        slots = self._get_offer_slots(keys)
        return attrs.evolve(
            self._build_move("offer", selected, [*slots, *requested]),
            sort=keys,
            match_count=int(self._matches.sum()) if count > 1 else None,
        )

    def _get_plural_referents(self, turn: UserTurn) -> Sequence[int]:
        """Return the rows among which `turn` searches, as in "which of these have dogs?"."""
        return (
            self._history.resolve_reference(Reference("all")) if turn.has_reference("all") else ()
        )

    def _get_sort_keys(self, turn: UserTurn) -> tuple[SortKey, ...]:
        """Return the order of the results. Beyond a bound or a dropped one, it is closest first."""
        history = self._history
        bound_keys = [SortKey(bound.slot, bound.operator == "<") for bound in history.bounds]
        dropped_keys = [
            SortKey(constraint.slot, constraint.operator in (">", ">="))
            for constraint in turn.dropped
            if constraint.is_comparison and constraint.slot not in turn.act.removed
        ]
        return (*turn.act.sort, *bound_keys, *history.sort, *dropped_keys)

    def _rank_matches(self, keys: Sequence[SortKey]) -> NDArray[np.intp]:
        """Return the leading matches in order: enough for a list without the presented rows."""
        rows = np.flatnonzero(self._matches)
        limit = MAX_PRESENTED_ROWS + len(self._history.presented_rows)
        if keys and len(rows) > limit:  # Partitioning is several times faster than a full sort.
            slot, is_descending = keys[0]
            values = self._domain.get_column(slot).sort_keys[rows] * (-1 if is_descending else 1)
            rows = rows[~(values > np.partition(values, limit)[limit])]  # NaN sorts last.
        if keys or self._constraints:
            return sort_rows(self._domain, rows, keys)
        return np.roll(rows, random.Random(self._seed).randrange(len(rows)))

    def _get_offer_slots(self, keys: Iterable[SortKey] = ()) -> list[str]:
        """Return the slots that are constrained or sorted by, or else a summary."""
        slots = [each.slot for each in self._constraints] + [key.slot for key in keys]
        slots = [slot for slot in slots if slot != self._domain.name]
        return slots or list(self._domain.search[:MAX_SUMMARY_SLOTS])

    def _build_no_match(self) -> Move:
        """Return a refusal, with `sort` if the current entity is already the best match."""
        domain, bounds = self._domain, self._history.bounds
        relaxations = find_relaxations(domain, self._constraints)
        # A user who asks for a cheaper one would relax anything but that.
        relaxations.sort(key=lambda relaxation: any(b in relaxation.constraints for b in bounds))
        dropped, alternatives = relaxations[0].constraints, []
        slot, column_type = dropped[0].slot, domain.get_column(dropped[0].slot).type
        rows = np.flatnonzero(compute_row_mask(domain, set(self._constraints) - set(dropped)))
        sort: tuple[SortKey, ...] = ()
        if len(dropped) == 1 and dropped[0] in bounds:
            keys = (SortKey(slot, dropped[0].operator == ">"),)
            row, numbers = self._history.focus_row, domain.get_column(slot).numbers
            is_best = row in rows and numbers[row] == numbers[sort_rows(domain, rows, keys)[0]]
            sort = keys if is_best else ()
        elif len(dropped) == 1 and column_type not in (ColumnType.BOOLEAN, ColumnType.TEXT):
            if column_type in SCALAR_TYPES:
                alternatives = find_closest_values(domain, dropped[0], rows)
            else:
                alternatives = find_frequent_values(domain, slot, rows)
        return Move(
            DialogueAct("no_match", tuple(map(Item.from_constraint, self._constraints))),
            self._history.focus_row,
            relaxations=tuple(relaxations),
            sort=sort,
            alternatives=tuple(Item(slot, value) for value in alternatives),
        )

    def _describe_subject(self, turn: UserTurn) -> Move:
        """Return the response to a turn about the entities `turn.rows`."""
        domain, rows, keys = self._domain, turn.rows, turn.act.sort
        stated = (each for each in (*turn.claims, *turn.constraints) if each.operator != "any")
        slots = [*turn.requested_slots, *(each.slot for each in stated), *(k.slot for k in keys)]
        slots += self._history.pending_slots
        if keys and len(rows) > 1:
            rows = tuple(sort_rows(domain, rows, keys).tolist())
            best, second = domain.get_column(keys[0].slot).numbers[list(rows[:2])]
            if abs(best - second) > 0 and not turn.act.count:  # A NaN is no basis for a ranking.
                return attrs.evolve(self._build_move("answer", rows[:1], slots), sort=keys)
        if slots:
            move = self._build_move("answer", rows, slots)
            return attrs.evolve(move, note=self._evaluate_claims(turn))
        if len(rows) > 1:
            return self._build_move("answer", rows, self._find_distinguishing_slots(rows))
        if turn.named_rows or not self._matches[rows[0]]:
            return self._build_move("answer", rows, domain.search[:MAX_DESCRIPTION_SLOTS])
        slots = self._get_offer_slots(self._history.sort)
        if rows != self._history.focus_rows:
            return self._build_move("offer", rows, slots)
        slots = [slot for slot in (*domain.search, *domain.columns) if slot not in slots]
        return self._build_move(
            "answer", rows, [*dict.fromkeys(slots)][: MAX_DESCRIPTION_SLOTS + 1]
        )

    def _evaluate_claims(self, turn: UserTurn) -> MovePrefix | None:
        """Return "yes" or "no" if the known cells decide the question alike for all `turn.rows`."""
        rows, claims = list(turn.rows), [each for each in turn.claims if each.operator != "any"]
        if not claims or turn.unapplied:
            return None
        is_true = np.array([compute_row_mask(self._domain, [each])[rows] for each in claims])
        is_known = np.array([self._get_decidable_rows(each)[rows] for each in claims])  # [C, R]
        if is_true.all():
            return "yes"
        return "no" if (is_known & ~is_true).any(axis=0).all() else None

    def _get_decidable_rows(self, claim: Constraint) -> NDArray[np.bool_]:
        """Return the [N] mask of the rows whose cell either satisfies or violates `claim`."""
        column = self._domain.get_column(claim.slot)
        if not (claim.is_comparison or column.type in SCALAR_TYPES):
            return column.known
        # A price of 18 does not decide "is it cheap?".
        is_numeric = all(
            v in column.bins or column.parse_number(v) is not None for v in claim.values
        )
        return ~np.isnan(column.numbers) & is_numeric

    def _find_distinguishing_slots(self, rows: Sequence[int]) -> list[str]:
        """Return the slots in which `rows` differ, with free text only if no other does."""
        domain = self._domain
        candidates = dict.fromkeys([*self._get_offer_slots(), *domain.search, *domain.columns])
        columns = [domain.get_column(slot) for slot in candidates if slot != domain.name]
        columns = [c for c in columns if len({c.get_values(row) for row in rows}) > 1]
        typed_columns = [column for column in columns if column.type is not ColumnType.TEXT]
        slots = [column.name for column in typed_columns or columns] or list(domain.search)
        return slots[:MAX_DESCRIPTION_SLOTS]

    def _build_move(self, act_type: str, rows: Sequence[int], slots: Iterable[str]) -> Move:
        """Return a move whose items are the name and the `slots` of the first of `rows`."""
        domain, row = self._domain, rows[0]
        slots = dict.fromkeys([domain.name, *slots])
        items = tuple(Item(slot, domain.columns[slot][row]) for slot in slots)
        return Move(DialogueAct(act_type, items), row, rows=tuple(rows) if len(rows) > 1 else ())
