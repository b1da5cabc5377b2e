"""The NLU: it requests a completion, validates it, and converts it to a user act."""

from collections.abc import Mapping, Sequence
from typing import Any

import jsonschema

from dlx_dialogue import (
    SCALAR_TYPES,
    ColumnType,
    Constraint,
    DialogueAct,
    Domain,
    Item,
    Move,
    NluError,
    Reading,
    Reserved,
    SortKey,
    Unapplied,
    casefold_text,
)
from dlx_llm.client import CompletionClient
from dlx_llm.columns import summarize_columns
from dlx_llm.prompt import build_system_message, build_user_message
from dlx_llm.schema import ACT_TYPES_BY_INTENT, REFERENCES, build_schema

MAX_UTTERANCE_LENGTH = 2000


class LlmNlu:
    """An `Nlu` whose acts contain only scalars and strings of the table or of the utterance.

    Replies quote parts of the user's act, so any other string would be the model's own words.

    Args:
        domain: the domain whose columns it recognizes.
        client: requests the completions.
    """

    def __init__(self, domain: Domain, client: CompletionClient) -> None:
        self._domain, self._client = domain, client
        summaries = summarize_columns(domain)
        self._system_message = build_system_message(domain, summaries)
        self._schema = build_schema(summaries)
        self._validator = jsonschema.Draft202012Validator(self._schema)

    def __call__(self, text: str, last_move: Move) -> Sequence[Reading]:
        """Return one hypothesis, or raise `NluError` if there is no valid completion."""
        if not text.strip():
            return [Reading(DialogueAct("null"))]
        if len(text) > MAX_UTTERANCE_LENGTH:
            raise NluError(
                f"the utterance has {len(text):,} characters. Shorten it to at most "
                f"{MAX_UTTERANCE_LENGTH:,}."
            )
        messages = [self._system_message, build_user_message(self._domain, text, last_move)]
        completion = self._client.request_json(messages, self._schema)
        if error := next(self._validator.iter_errors(completion), None):
            raise NluError(
                f'the completion violates "{error.validator}" of the schema at {error.json_path}. '
                'Check that the server supports the response_format "json_schema".'
            )
        return [Reading(self._build_act(completion, text, last_move))]

    def _build_act(self, completion: Mapping[str, Any], text: str, last_move: Move) -> DialogueAct:
        intent = completion["intent"]
        items = [
            Item.from_constraint(self._build_constraint(entry, text))
            for entry in completion["constraints"]
        ]
        items += map(Item, completion["requested"])
        if intent == "indifferent" and all(item.slot != last_move.asked for item in items):
            items.append(Item(last_move.asked, Reserved.DONTCARE))
        sort_keys: dict[bool, list[SortKey]] = {False: [], True: []}
        for key in completion["sort"]:
            sort_keys[key["relative"]].append(SortKey(key["column"], key["order"] == "descending"))
        # A paraphrase still shows that part of the utterance was not applied.
        quotes = (_find_quote(part, text) or text for part in completion["unapplied"])
        return DialogueAct(
            ACT_TYPES_BY_INTENT[intent],
            tuple(dict.fromkeys(items)),
            sort=tuple(dict.fromkeys(sort_keys[False])),
            relative=tuple(dict.fromkeys(sort_keys[True])),
            count=int(completion["count"]) or None,
            references=tuple(map(REFERENCES.__getitem__, dict.fromkeys(completion["references"]))),
            compare=intent == "compare",
            removed=tuple(dict.fromkeys(completion["removed"])),
            unapplied=tuple(map(Unapplied, dict.fromkeys(quotes))),
        )

    def _build_constraint(self, entry: Mapping[str, Any], text: str) -> Constraint:
        slot, operator = entry["column"], entry["operator"]
        values = [*dict.fromkeys(self._resolve_value(slot, str(v), text) for v in entry["values"])]
        if operator not in ("=", "!=", "all") and len(values) > 1:
            raise _build_completion_error(f'{len(values)} values for "{slot} {operator}"')
        is_set = self._domain.get_column(slot).type is ColumnType.SET
        any_of = is_set and operator == "=" and len(values) > 1
        return Constraint(slot, "=" if operator == "all" else operator, values, any_of)

    def _resolve_value(self, slot: str, value: str, text: str) -> str:
        """Return `value` as a canonical scalar, or as the table or the utterance spells it."""
        column = self._domain.get_column(slot)
        if column.type in SCALAR_TYPES:
            if (number := column.parse_number(value)) is None:
                raise _build_completion_error(f'an invalid {column.type} for "{slot}"')
            return column.format_number(number)
        if (rows := column.match_value(value).nonzero()[0]).size:
            if slot == self._domain.name:
                return self._domain.columns[slot][int(rows[0])]
            spellings = {casefold_text(each): each for each in column.get_values(rows[0])}
            return spellings.get(casefold_text(value), value)
        if value in column.values or _find_quote(value, text):
            return value
        raise _build_completion_error(f'a "{slot}" that is in neither the table nor the utterance')


def _find_quote(part: str, text: str) -> str | None:
    """Return `part` without outer whitespace if `text` contains it in any letter case."""
    return part.strip() if part.strip().casefold() in text.casefold() else None


def _build_completion_error(problem: str) -> NluError:
    return NluError(f"the completion has {problem}. Rephrase, or use a more capable model.")
