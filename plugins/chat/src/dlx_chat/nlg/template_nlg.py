"""The default NLG, which selects and fills the templates for a system act."""

from collections.abc import Iterator, Sequence

from dlx_chat.nlg.descriptions import (
    Describer,
    format_conditions,
    format_description,
    format_facts,
)
from dlx_chat.nlg.grammar import Usage, join_phrases
from dlx_chat.nlg.templates import Templates
from dlx_chat.table import (
    MAX_LISTED_VALUES,
    find_frequent_values,
    get_constraints,
    get_slot_values,
    list_request_values,
)
from dlx_dialogue import SCALAR_TYPES, ColumnType, Domain, Move, Unapplied


class TemplateNlg:
    """Fills in the default templates, or their overrides in `domain.wording`.

    Raises:
        dlx.SpecError: `domain.wording` has an unknown template or an invalid placeholder.
    """

    def __init__(self, domain: Domain) -> None:
        self._domain, self._templates = domain, Templates(domain)
        self._describer = Describer(domain, self._templates)
        self._fill = self._templates.fill

    def __call__(self, move: Move) -> str:
        """Return the text of `move.act`, preceded by that of its note and its unapplied parts."""
        sentences = [self._fill(move.note)] if move.note else []
        for part in move.unapplied:
            sentences += self._render_unapplied(part, move)
        return " ".join(filter(None, [*sentences, *self._render_act(move)]))

    def _render_unapplied(self, part: Unapplied, move: Move) -> Iterator[str]:
        if part.kind == "entity":
            yield self._fill("no_entity", names=part.text)
            return
        yield self._fill("no_value" if part.kind == "value" else "unapplied", text=part.text)
        if part.kind == "value" and part.slot in self._domain.columns and part.slot != move.asked:
            slot = str(part.slot)
            yield self._render_alternatives(slot, find_frequent_values(self._domain, slot))

    def _render_act(self, move: Move) -> Iterator[str]:
        act_type, domain = move.act.type, self._domain
        if move.asked is not None:
            yield self._render_question(move, move.asked)
        elif act_type == "offer" and len(move.rows) > 1:
            yield from self._render_list(move)
        elif act_type in ("offer", "answer") and move.row is not None:
            for row in move.presented_rows:
                yield self._render_entity(move, row)
            if move.match_count == 1:
                yield self._fill("only_match")
        elif act_type == "no_match":
            yield from self._render_no_match(move)
        elif act_type == "no_more":
            names = [str(item.value) for item in move.act.items]
            yield self._fill(act_type, names=_join_truncated(names))
        elif act_type == "help" and move.row is not None:
            slots = [slot for slot in domain.columns if slot not in (*domain.search, domain.name)]
            labels = self._join_labels(slots or domain.search, "or")
            yield self._fill("help_with_offer", name=self._get_name(move.row), slots=labels)
        else:
            yield self._fill(act_type, slots=self._join_labels(domain.search, "or"))

    def _render_question(self, move: Move, slot: str) -> str:
        act_type, describer = move.act.type, self._describer
        constraints, label = get_constraints(move.act.items), describer.get_label(slot)
        if act_type == "confirm" and constraints[0].operator == "any":
            return self._fill("indifferent", slot=label.noun)
        override = self._templates.find_override(f"{act_type}_{slot}")
        if act_type == "request":
            template_name, values = self._select_request_template(slot)
            choices = [*(describer.format_value(slot, value) for value in values), "any"]
            return self._fill(
                override or template_name, slot=label.noun, values=join_phrases(choices, "or")
            )
        values = [describer.format_constraint(constraint) for constraint in constraints]
        if act_type == "select":
            return self._fill(
                override or act_type, slot=label.noun, values=join_phrases(values, "or")
            )
        clauses = describer.describe_constraints(constraints)
        return self._fill(
            override or act_type,
            slot=label.noun,
            value=join_phrases(values),
            facts=format_facts(clauses),
            conditions=format_conditions(clauses),
        )

    def _select_request_template(self, slot: str) -> tuple[str, Sequence[str]]:
        """Return the name of the template that asks for `slot`, and the values that it lists."""
        column = self._domain.get_column(slot)
        values = list_request_values(self._domain, slot)
        if column.type is ColumnType.BOOLEAN:
            return "yes_or_no", values
        if len(values) < len(get_slot_values(self._domain, slot)):
            return "examples", values
        is_count = self._describer.get_label(slot).usage is Usage.COUNT
        return self._templates.find_override("request") or ("request", "how_many")[is_count], values

    def _render_entity(self, move: Move, row: int) -> str:
        act_type, name = move.act.type, self._get_name(row)
        slots = [str(item.slot) for item in move.act.items[1:]]
        if act_type == "offer":  # "How about cardiology?" needs no "its department is cardiology".
            slots = [slot for slot in slots if self._domain.get_display_value(slot, row) != name]
        clauses = [self._describer.describe_cell(slot, row) for slot in slots]
        if not clauses:
            return self._fill(f"bare_{act_type}", name=name)
        if act_type == "answer" and move.sort:
            superlative = self._describer.describe_extreme(move.sort[0])
            description = format_description(clauses)
            return self._fill("best", name=name, superlative=superlative, description=description)
        description = format_description(clauses, name if act_type == "answer" else None)
        return self._fill(act_type, name=name, facts=format_facts(clauses), description=description)

    def _render_list(self, move: Move) -> Iterator[str]:
        """Yield each name with the values that distinguish it, and then the shared values."""
        slots, rows = [str(item.slot) for item in move.act.items[1:]], move.rows
        clauses = [[self._describer.describe_cell(slot, row) for slot in slots] for row in rows]
        shared = [clause for clause in clauses[0] if all(clause in others for others in clauses)]
        entries = []
        for row, row_clauses in zip(rows, clauses, strict=True):
            facts = ", ".join(clause.fact for clause in row_clauses if clause not in shared)
            entries.append(f"{self._get_name(row)} ({facts})" if facts else self._get_name(row))
        total = move.match_count or len(rows)
        template_name = "list" if total > len(rows) else "full_list"
        names = join_phrases(entries)
        yield self._fill(template_name, total=f"{total:,}", count=len(rows), names=names)
        yield format_description(shared, is_shared=True)

    def _render_no_match(self, move: Move) -> Iterator[str]:
        constraints = get_constraints(move.act.items)
        if all(each.slot == self._domain.name and each.operator == "=" for each in constraints):
            names = [value for constraint in constraints for value in constraint.values]
            yield self._fill("no_entity", names=join_phrases(names, "or"))
            return
        if move.sort and move.row is not None:
            superlative = self._describer.describe_extreme(move.sort[0])
            yield self._fill("no_better", name=self._get_name(move.row), superlative=superlative)
            return
        clauses = self._describer.describe_constraints(constraints)
        yield self._fill(
            "no_match", facts=format_facts(clauses), conditions=format_conditions(clauses)
        )
        if move.alternatives:
            values = [str(item.value) for item in move.alternatives]
            yield self._render_alternatives(str(move.alternatives[0].slot), values, is_closest=True)
        for relaxation in move.relaxations[:1]:
            slots = list(dict.fromkeys(constraint.slot for constraint in relaxation.constraints))
            labels = self._join_labels(slots, "and", len(slots))
            yield self._fill("relax", slots=labels, count=f"{relaxation.row_count:,}")

    def _render_alternatives(
        self, slot: str, values: Sequence[str], *, is_closest: bool = False
    ) -> str:
        """Return the sentence that lists `values`, which `is_closest` to a requested number."""
        describer, noun = self._describer, self._describer.get_label(slot).noun
        texts = [describer.format_value(slot, value) for value in values]
        if is_closest and self._domain.get_column(slot).type in SCALAR_TYPES:
            unit = f" {noun}" * (describer.get_label(slot).usage is Usage.COUNT)
            return self._fill("closest", slot=noun, values=join_phrases(texts, "or") + unit)
        if len(texts) > MAX_LISTED_VALUES:
            texts[MAX_LISTED_VALUES:] = ["others"]
        return self._fill("alternatives", slot=noun, values=join_phrases(texts))

    def _get_name(self, row: int) -> str:
        return self._domain.get_display_value(self._domain.name, row)

    def _join_labels(
        self, slots: Sequence[str], conjunction: str, limit: int = MAX_LISTED_VALUES
    ) -> str:
        nouns = [self._describer.get_label(slot).noun for slot in slots[:limit]]
        return join_phrases(nouns, conjunction)


def _join_truncated(names: Sequence[str]) -> str:
    """Join the first `MAX_LISTED_VALUES` of `names`, and the number of the others."""
    remainder = len(names) - MAX_LISTED_VALUES
    return join_phrases([*names[:MAX_LISTED_VALUES], *[f"{remainder} more"] * (remainder > 0)])
