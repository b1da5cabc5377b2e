"""English grammar: the part of speech of a column's label, and lists of phrases."""

import enum
import re
from collections.abc import Sequence

import attrs

from dlx_dialogue import Column, ColumnType

_PREPOSITIONS = ("at", "by", "on", "from", "to", "via", "until")
_ADJECTIVE_PATTERN = re.compile(
    r"\w{3,}(ed|[ai]ble|less)|.*\b(friendly|free|handed)|\w*proof|in .+|(in|out)doors?"
    r"|online|remote|vegan|vegetarian|organic|electric|automatic|direct|new"
)
_PLURAL_PATTERN = re.compile(r".*[^\W\dsui]s")
# Nouns that name a device, and stand for its number in a table.
_DEVICE_NOUNS = ("phone", "telephone", "fax", "mobile")


class Usage(enum.Enum):
    """How a label enters a sentence."""

    ATTRIBUTE = enum.auto()  # "its price is 18"
    POSSESSION = enum.auto()  # "it has parking"
    ADJECTIVE = enum.auto()  # "it is furnished"
    COUNT = enum.auto()  # "it has 5 stars"
    VERB = enum.auto()  # "it leaves at 05:00"


@attrs.frozen
class Label:
    """The English forms of a column's label.

    Attributes:
        usage: how it enters a sentence.
        noun: its name in a question or a list, such as "leaving time".
        verb: for `Usage.VERB`, the third-person verb.
        preposition: for `Usage.VERB`, the word before a value.
    """

    usage: Usage
    noun: str
    verb: str = ""
    preposition: str = ""

    @property
    def is_plural(self) -> bool:
        return " of " not in self.noun and bool(_PLURAL_PATTERN.fullmatch(self.noun))


def parse_label(text: str, column: Column) -> Label:
    """Infer the usage of a label from its form and from the type of its column.

    Args:
        text: the display name of the column.
        column: the column.
    """
    if column.unit:  # The values are shown with their unit.
        text = re.sub(r"\s*[(\[][^()]*[)\]]$", "", text) or text
        head, _, last_word = text.rpartition(" ")
        text = head if head and last_word.casefold() == column.unit.casefold() else text
    text = re.sub(r"(?<=[a-z]{2})[A-Z](?=[a-z])", lambda match: f" {match[0].lower()}", text)
    if text.istitle():
        text = re.sub(r"\b[A-Z][a-z]+\b", lambda match: match[0].lower(), text)
    first, _, rest = text.partition(" ")
    if column.type is ColumnType.BOOLEAN:
        text = text.removesuffix("?")
        if first in ("is", "has") and rest:
            return Label(
                Usage.ADJECTIVE if first == "is" else Usage.POSSESSION, text[len(first) + 1 :]
            )
        return Label(
            Usage.ADJECTIVE if _ADJECTIVE_PATTERN.fullmatch(text) else Usage.POSSESSION, text
        )
    if column.type in (ColumnType.TIME, ColumnType.DATE):
        is_verb = rest in _PREPOSITIONS or (not rest and first.endswith(("s", "ed")))
        if is_verb and first not in ("times", "dates", "hours", "days"):
            return _parse_verb(first, rest, column.type)
    if text in _PREPOSITIONS:
        return Label(Usage.VERB, f'"{text}"', "goes", text)
    label = Label(Usage.ATTRIBUTE, f"{text} number" if text in _DEVICE_NOUNS else text)
    has_own_unit = column.unit and text.casefold() not in column.unit_names
    if column.type is ColumnType.NUMBER and label.is_plural and not has_own_unit:
        return Label(Usage.COUNT, text)
    return label


def _parse_verb(word: str, preposition: str, column_type: ColumnType) -> Label:
    """Return the label of a time or date column that is named by the verb `word`."""
    preposition = preposition or ("at" if column_type is ColumnType.TIME else "on")
    if word.endswith(("ed", "ble")):
        verb = f"was {word}" if word.endswith("ed") else f"is {word}"
        return Label(Usage.VERB, f"{column_type} {word}", verb, preposition)
    stem = word.removesuffix("s")
    return Label(Usage.VERB, f"{stem.removesuffix('e')}ing {column_type}", f"{stem}s", preposition)


def join_phrases(phrases: Sequence[str], conjunction: str = "and") -> str:
    """Join `phrases` with commas, and with `conjunction` before the last."""
    # The comma separates a phrase that contains the conjunction, as in "50 or more, or any".
    is_nested = any(f" {conjunction} " in phrase for phrase in phrases[:-1])
    comma = "," * (is_nested or (conjunction == "or" and len(phrases) > 2))
    return f"{comma} {conjunction} ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def end_sentence(text: str) -> str:
    """Return `text` with a full stop, unless it ends in a cell that has its own."""
    return text if text.endswith((".", "!", "?")) else f"{text}."
