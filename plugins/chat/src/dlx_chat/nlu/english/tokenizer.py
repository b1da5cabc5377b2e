"""Tokenization: normalized words with expanded contractions, and number words as digits."""

import enum
import functools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import text_to_num

from dlx_chat.nlu.english.spelling import is_dictionary_word

_TOKEN_PATTERN = re.compile(
    r"""(?P<per>/\s?(?=(?:night|day|week|wk|month|mo|year|yr|hour|hr|h|person|head|kg)\b))
    | (?P<word>
        \d{4}-\d\d?-\d\d?(?!\d) | \d\d?(?:/\d\d?/|\.\d\d?\.)\d{2,4} | \d\d?/\d\d? | \d\d?:\d\d
        | \d+,\d\d(?![\d,]) | \d+(?:st|nd|rd|th|['\u2019]?s)\b
        | (?:(?<![^\s(])(?<!\d\s)-(?=\d))? \d+(?:,\d{3}(?!\d))*(?:\.\d+)?
        | \b[ap]\.m\b\.? | \bw/o?(?!\w) | [^\W\d_]+(?:['`\u2019][^\W\d_]+)*
        | [<>!]= | [$£€¥₹₩₽+#%*&<>=≤≥~★] | (?<=\d)" | (?<=[^\W\d])\s?/\s?(?=[^\W\d])
    )
    | (?P<to>-+>|\u2192|(?:(?<=\d)|(?<=\d[k€])|(?<=\d[ap]m))\s?[-\u2013]\s?(?=[$£€¥₹]?\d))
    | (?P<sentence>[!?;]|\.(?!\w))
    | (?P<phrase>[,.()\u2014]|\s[-\u2013]\s)""",
    re.VERBOSE | re.IGNORECASE,
)
_IGNORED_PATTERN = re.compile(r"[\u0300-\u036f,\s]")
_APOSTROPHE_PATTERN = re.compile(r"[`\u2019]")
_NEGATED_VERB_PATTERN = re.compile(r"(do|does|did|is|are|was|were|has|have|need|must|\w+ould)n'?t")
_CLITIC_PATTERN = re.compile(r"(i|we|you|they|it|that|there|what|where|when|who|how|he|she)'(\w+)")
_CLITICS = {"s": "is", "m": "am", "re": "are", "ve": "have", "d": "would", "ll": "will"}
_REPLACEMENTS = {
    "cant": "can not",
    "cannot": "can not",
    "wont": "will not",
    "aint": "is not",
    "im": "i am",
    "ive": "i have",
    "ill": "i will",
    "weve": "we have",
    "lets": "let us",
    "thats": "that is",
    "whats": "what is",
    "wheres": "where is",
    "theres": "there is",
    "thatll": "that will",
    "youve": "you have",
    "youre": "you are",
    "u": "you",
    "wanna": "want to",
    "gonna": "going to",
    "gotta": "got to",
    "gimme": "give me",
    "&": "and",
    "/": "or",
    "w/": "with",
    "w/o": "without",
    "*": "star",
    "★": "star",
    '"': "inch",
    "a.m.": "am",
    "a.m": "am",
    "p.m.": "pm",
    "p.m": "pm",
    # Intensifiers would otherwise interrupt phrases such as "do not care".
    **dict.fromkeys(("really", "particularly", "honestly", "truly"), ""),
}
_SCALE_WORDS = frozenset(("hundred", "thousand", "million"))


class Boundary(enum.IntEnum):
    """The punctuation before a token."""

    NONE = 0
    PHRASE = 1
    SENTENCE = 2


class Token(NamedTuple):
    """A normalized word, and its offsets in the text."""

    word: str
    start: int
    end: int
    boundary: Boundary


def tokenize_text(text: str) -> list[Token]:
    """Split `text` into case-folded words without accents, with cardinal numbers in digits."""
    tokens, boundary = [], Boundary.SENTENCE
    for match in _TOKEN_PATTERN.finditer(text):
        if match.lastgroup in ("sentence", "phrase"):
            boundary = max(boundary, Boundary[match.lastgroup.upper()])
            continue
        for word in _normalize_word(match[0] if match.lastgroup == "word" else match.lastgroup):
            tokens.append(Token(word, *match.span(), boundary))
            boundary = Boundary.NONE
    return _convert_number_words(tokens) if any(_is_cardinal(t.word) for t in tokens) else tokens


def split_words(text: str) -> list[str]:
    """Return the words of the tokens of `text`."""
    words = text.lower().split()
    # Most of a table's names are plain words, for which this test is far cheaper than tokenizing.
    if text.isascii() and all(map(_is_plain_word, words)):
        return words
    return [token.word for token in tokenize_text(text)]


def _is_plain_word(word: str) -> bool:
    is_contraction = word in _REPLACEMENTS or word.endswith("nt")
    return word.isalpha() and not is_contraction and not _is_cardinal(word)


def make_lookup_key(words: Iterable[str]) -> str:
    """Join `words` with spaces only between numbers, so "guest house" matches "guesthouse"."""
    key = ""
    for word in words:
        key += f" {word}" if key[-1:].isdigit() and word[0].isdigit() else word
    return key


@functools.lru_cache(maxsize=4096)
def parse_ordinal(word: str) -> int | None:
    """Return 3 for `word` "third" or "3rd", or None if `word` is no ordinal."""
    match = re.fullmatch(r"(\d{1,4})(?:st|nd|rd|th)", _convert_word(word))
    return int(match[1]) if match else None


@functools.lru_cache(maxsize=4096)
def _normalize_word(text: str) -> tuple[str, ...]:
    text = re.sub(r",(?=\d\d$)", ".", text)  # a decimal comma
    word = _IGNORED_PATTERN.sub("", unicodedata.normalize("NFKD", text.casefold()))
    word = _APOSTROPHE_PATTERN.sub("'", word)
    if match := _NEGATED_VERB_PATTERN.fullmatch(word):
        return match[1], "not"
    if (match := _CLITIC_PATTERN.fullmatch(word)) and match[2] in _CLITICS:
        return match[1], _CLITICS[match[2]]
    word = word.replace("'", "")
    return tuple(_REPLACEMENTS.get(word, word).split())


@functools.lru_cache(maxsize=65536)
def _convert_word(word: str) -> str:
    return str(text_to_num.alpha2digit(word, "en", threshold=0))


def _is_cardinal(word: str) -> bool:
    return len(word) > 2 and is_dictionary_word(word) and _convert_word(word).isdigit()


class _NumberToken(text_to_num.Token):  # type: ignore[misc]  # text2num has no type information.
    """The token at `index`, in the form that `find_numbers` reads."""

    def __init__(self, tokens: list[Token], index: int) -> None:
        self._tokens, self._index = tokens, index

    def text(self) -> str:
        return self._tokens[self._index].word

    def nt_separated(self, previous: object) -> bool:
        return bool(self._tokens[self._index].boundary)

    def not_a_number_part(self) -> bool:
        """Return True for a word that text2num would wrongly merge with a number."""
        word, index = self.text(), self._index
        previous = self._tokens[index - 1].word if index else ""
        if word != "and":
            is_multiplied = previous[-1:].isdigit() or previous == "half"
            return word in ("o", "oh") or (word in _SCALE_WORDS and is_multiplied)
        # "Two hundred and fifty" is one number, and "two hundred and three hundred" is two.
        following = [token.word for token in self._tokens[index + 1 : index + 4]]
        return previous not in _SCALE_WORDS or previous in following


def _convert_number_words(tokens: list[Token]) -> list[Token]:
    """Replace each spelt-out number with digits, except a pronoun "one" and a one-word ordinal."""
    converted = list(tokens)
    for start, end, digits in reversed(list(_find_numbers(tokens))):
        converted[start:end] = [tokens[start]._replace(word=digits, end=tokens[end - 1].end)]
    return converted


def _find_numbers(tokens: list[Token]) -> Iterator[tuple[int, int, str]]:
    number_tokens = [_NumberToken(tokens, index) for index in range(len(tokens))]
    for number in text_to_num.find_numbers(number_tokens, "en", threshold=0):
        if number.end - number.start > 1 or not (number.is_ordinal or number.text == "1"):
            yield number.start, number.end, number.text
