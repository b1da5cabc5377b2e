"""English phrases and sentences for cells and constraints."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from dlx_chat.nlg.grammar import Label, Usage, end_sentence, join_phrases, parse_label
from dlx_chat.nlg.templates import Templates
from dlx_dialogue import ColumnType, Constraint, Domain, SortKey

MAX_CLAUSES_PER_SENTENCE = 4

_NUMBER_BOUNDS = {"<": "under {}", "<=": "at most {}", ">": "over {}", ">=": "at least {}"}
_COUNT_BOUNDS = _NUMBER_BOUNDS | {"<": "fewer than {}", ">": "more than {}"}
_TIME_BOUNDS = {
    "<": "before {}",
    "<=": "no later than {}",
    ">": "after {}",
    ">=": "no earlier than {}",
}
_SCALE_BOUNDS = _NUMBER_BOUNDS | {"<": "below {}", ">": "above {}"}
_TEMPORAL_TYPES = (ColumnType.TIME, ColumnType.DATE)

type Role = Literal["object", "predicate", "attribute", "unknown"]


class Clause(NamedTuple):
    """What is said about one slot.

    Attributes:
        role: an `object` follows "it has", a `predicate` "it", and an `attribute` "its {noun}".
            An `unknown` cell has its own sentence, since "it has no parking on record" misleads.
        text: the words that follow.
        noun: the slot's label.
        fact: the same content as a noun phrase, for the placeholder `{facts}`.
    """

    role: Role
    text: str
    noun: str
    fact: str


class Describer:
    """Converts the cells of `domain`, and constraints on them, to clauses."""

    def __init__(self, domain: Domain, templates: Templates) -> None:
        self._domain, self._templates = domain, templates
        self._labels = {
            slot: parse_label(
                domain.labels.get(slot, slot.replace("_", " ")), domain.get_column(slot)
            )
            for slot in domain.columns
        }

    def get_label(self, slot: str) -> Label:
        return self._labels[slot]

    def describe_cell(self, slot: str, row: int) -> Clause:
        """Return the clause for a cell, which is spelled as in the source table."""
        column, noun = self._domain.get_column(slot), self._labels[slot].noun
        values = column.get_values(row)
        if not values:
            text = self._templates.fill("unknown", slot=noun)
            role: Role = "object" if self._templates.find_override("unknown") else "unknown"
            return Clause(role, text, noun, text)
        if column.type is ColumnType.BOOLEAN and values[0] in column.values:
            return self._describe_boolean(slot, values[0] == column.values[0])
        cell = self._domain.get_display_value(slot, row)
        if column.type is ColumnType.SET:
            cell = join_phrases(values)
        # A domain's own template states the unit itself.
        has_template = self._templates.find_override(f"fact_{slot}", "fact")
        return self._describe_value(slot, cell if has_template else self.format_value(slot, cell))

    def describe_constraints(self, constraints: Iterable[Constraint]) -> list[Clause]:
        """Return a clause for each constraint, and one for all the bounds on a slot."""
        clauses, bounds = [], dict[str, list[Constraint]]()
        for constraint in constraints:
            if constraint.is_comparison:
                bounds.setdefault(constraint.slot, []).append(constraint)
            else:
                clauses.append(self._describe_equality(constraint))
        for slot, slot_bounds in bounds.items():
            text = " and ".join(map(self.format_constraint, slot_bounds))
            clauses.append(self._describe_value(slot, text, is_interval=True))
        return clauses

    def describe_extreme(self, key: SortKey) -> str:
        """Return the predicate of the entity that `key` sorts first: "has the lowest price"."""
        label = self._labels[key.slot]
        if self._domain.get_column(key.slot).type in _TEMPORAL_TYPES:
            return f"is the {('earliest', 'latest')[key.descending]}"
        adjectives = ("fewest", "most") if label.usage is Usage.COUNT else ("lowest", "highest")
        return f"has the {adjectives[key.descending]} {label.noun}"

    def format_value(self, slot: str, value: str) -> str:
        """Return a value with its unit, unless the label is the unit."""
        column = self._domain.get_column(slot)
        if column.type is ColumnType.BOOLEAN and (number := column.parse_number(value)) is not None:
            return "yes" if number else "no"
        return value if self._labels[slot].usage is Usage.COUNT else column.format_value(value)

    def format_constraint(self, constraint: Constraint) -> str:
        """Return the operator and values of `constraint`, as in "under £20" or "not north"."""
        slot, operator = constraint.slot, constraint.operator
        column_type = self._domain.get_column(slot).type
        values = [self.format_value(slot, value) for value in constraint.values]
        if operator == "any":
            return "any"
        if operator == "!=":
            return (
                f"not {values[0]}" if len(values) == 1 else f"neither {join_phrases(values, 'nor')}"
            )
        if operator == "=":
            needs_all = column_type is ColumnType.SET and not constraint.any_of
            return join_phrases(values, "and" if needs_all else "or")
        if column_type in _TEMPORAL_TYPES:
            return _TIME_BOUNDS[operator].format(*values)
        if column_type is not ColumnType.NUMBER:
            return _SCALE_BOUNDS[operator].format(*values)
        is_count = self._labels[slot].usage is Usage.COUNT
        return (_COUNT_BOUNDS if is_count else _NUMBER_BOUNDS)[operator].format(*values)

    def _describe_equality(self, constraint: Constraint) -> Clause:
        """Return the clause for a constraint whose operator is `=` or `!=`."""
        slot, is_negated = constraint.slot, constraint.operator == "!="
        column, text = self._domain.get_column(slot), self.format_constraint(constraint)
        if column.type is ColumnType.BOOLEAN and text.removeprefix("not ") in ("yes", "no"):
            return self._describe_boolean(slot, text.endswith("yes") != is_negated)
        is_interval = any(value in column.bins for value in constraint.values)
        clause = self._describe_value(slot, text, is_interval=is_interval or is_negated)
        if column.type is not ColumnType.SET or clause.role != "attribute":
            return clause
        verb = ("exclude" if is_negated else "include") + "s" * (not self._labels[slot].is_plural)
        return clause._replace(
            text=f"{verb} {join_phrases(constraint.values) if is_negated else text}"
        )

    def _describe_boolean(self, slot: str, is_true: bool) -> Clause:
        label, name = self._labels[slot], "has" if is_true else "lacks"
        override = self._templates.find_override(f"{name}_{slot}", f"fact_{slot}", name)
        fact = self._templates.fill(override or name, slot=label.noun, value=("no", "yes")[is_true])
        if label.usage is Usage.ADJECTIVE and not override:
            fact = label.noun if is_true else f"not {label.noun}"
            return Clause("predicate", f"is {fact}", label.noun, fact)
        return Clause("object", fact, label.noun, fact)

    def _describe_value(self, slot: str, value: str, *, is_interval: bool = False) -> Clause:
        """Return the clause for `value`, which has its own preposition if `is_interval`."""
        label, override = self._labels[slot], self._templates.find_override(f"fact_{slot}", "fact")
        fact = self._templates.fill(override or "fact", slot=label.noun, value=value)
        if override:
            return Clause("object", fact, label.noun, fact)
        is_numeral = any(map(str.isdigit, value)) and not value.startswith(("not ", "neither "))
        if label.usage is Usage.COUNT and is_numeral:
            noun = label.noun.removesuffix("s") if value.split()[-1] == "1" else label.noun
            fact = value if value.endswith((noun, noun[:-1])) else f"{value} {noun}"
            return Clause("object", fact, label.noun, fact)
        if label.usage is Usage.VERB:
            is_temporal = self._domain.get_column(slot).type in _TEMPORAL_TYPES
            phrase = value if is_interval and is_temporal else f"{label.preposition} {value}"
            return Clause("predicate", f"{label.verb} {phrase}", label.noun, fact)
        return Clause(
            "attribute", f"{'are' if label.is_plural else 'is'} {value}", label.noun, fact
        )


def format_facts(clauses: Sequence[Clause]) -> str:
    """Return `clauses` as a list of noun phrases: "dogs and price 18"."""
    return join_phrases([clause.fact for clause in clauses])


def format_conditions(clauses: Sequence[Clause]) -> str:
    """Return `clauses` as the modifier of a noun: "with dogs where the price is under 15"."""
    objects, predicates, attributes = _group_clauses(clauses)
    parts = {
        "with": objects,
        "that": predicates,
        "where": [f"the {clause.noun} {clause.text}" for clause in attributes],
    }
    return " ".join(f"{word} {join_phrases(phrases)}" for word, phrases in parts.items() if phrases)


def format_description(
    clauses: Sequence[Clause], name: str | None = None, *, is_shared: bool = False
) -> str:
    """Return `clauses` as sentences: "It has dogs. Its region is north and its price is 18".

    Args:
        clauses: what to say about an entity.
        name: the subject of the first sentence, if the entity has not been introduced.
        is_shared: whether the subject is each entity of a list.
    """
    objects, predicates, attributes = _group_clauses(clauses)
    if objects:
        predicates.insert(0, f"has {join_phrases(objects)}")
    sentences = []
    if predicates:
        sentences.append(f"{name or ('Each' if is_shared else 'It')} {join_phrases(predicates)}")
    determiner = "the" if is_shared else "its"
    for batch in itertools.batched(attributes, MAX_CLAUSES_PER_SENTENCE, strict=False):
        first, *others = batch
        if name and not sentences:
            subject = f"The {first.noun} of {name}"
        else:
            subject = f"{'For each, the' if is_shared else 'Its'} {first.noun}"
        phrases = [f"{determiner} {clause.noun} {clause.text}" for clause in others]
        sentences.append(join_phrases([f"{subject} {first.text}", *phrases]))
    if nouns := [clause.noun for clause in clauses if clause.role == "unknown"]:
        suffix = f" for {name}" if name and not sentences else ""
        sentences.append(f"I have no information on {join_phrases(nouns, 'or')}{suffix}")
    return " ".join(map(end_sentence, sentences))


def _group_clauses(clauses: Sequence[Clause]) -> tuple[list[str], list[str], list[Clause]]:
    """Return the texts of the objects, the texts of the predicates, and the attributes."""
    # In "no parking and wifi", the negation would seem to cover both.
    ordered = sorted(clauses, key=lambda clause: clause.text.startswith(("no ", "is not ")))
    return (
        [clause.text for clause in ordered if clause.role == "object"],
        [clause.text for clause in ordered if clause.role == "predicate"],
        [clause for clause in clauses if clause.role == "attribute"],
    )
