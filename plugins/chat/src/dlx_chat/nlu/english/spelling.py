"""Stemming, and spelling correction against a fixed vocabulary."""

import bisect
import functools
from collections import defaultdict
from collections.abc import Iterable

import snowballstemmer
from rapidfuzz import process
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

# Below this count in pyspellchecker's corpus, a word is mostly a proper noun or a misspelling.
MIN_WORD_COUNT = 500
# Snowball keeps the derivational suffixes of "northern", "coastal" and "lakeside".
_SUFFIXES = ("ern", "al", "ish", "side", "front", "en", "len", "y", "ous", "s")

_WORD_COUNTS = SpellChecker().word_frequency.dictionary


def is_dictionary_word(word: str) -> bool:
    """Return whether `word` is English, however rare."""
    return word in _WORD_COUNTS


def is_common_word(word: str) -> bool:
    """Return whether `word` is ordinary English, and so neither a typo nor a rare name."""
    return bool(_WORD_COUNTS.get(word, 0) >= MIN_WORD_COUNT)


@functools.lru_cache(maxsize=16384)
def find_stem(word: str) -> str:
    """Return the Snowball stem of `word`."""
    if word in ("rated", "rating", "ratings"):
        return "rating"  # Snowball conflates these with "rate", which is a price.
    # A stemmer object is not thread-safe.
    return str(snowballstemmer.stemmer("english").stemWord(word)) if word.isalpha() else word


class SpellingCorrector:
    """Maps an out-of-vocabulary word to a word of `vocabulary`.

    Candidates are bucketed by first letter, which typos rarely change, and by length.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self.vocabulary = {word for word in words if word.isalpha()}
        self._buckets: dict[tuple[str, int], list[str]] = defaultdict(list)
        self._sorted_words = sorted(self.vocabulary)
        for word in self._sorted_words:
            self._buckets[word[0], len(word)].append(word)
        # A word is looked up once as a keyword and once as a value, in buckets that can be large.
        self.find_closest_word = functools.lru_cache(maxsize=1024)(self._find_closest_word)

    def find_base_word(self, word: str) -> str | None:
        """Return the vocabulary word from which a suffix derives `word`, if any."""
        bases = (word.removesuffix(suffix) for suffix in _SUFFIXES)
        return next((base for base in bases if base in self.vocabulary and _is_stem(base)), None)

    def find_completion(self, word: str) -> str | None:
        """Return the only vocabulary word that the rare `word` abbreviates, as "chem" does."""
        index = bisect.bisect(self._sorted_words, word)
        matches = [
            other for other in self._sorted_words[index : index + 2] if other.startswith(word)
        ]
        return (
            matches[0] if len(matches) == 1 and len(word) > 2 and not is_common_word(word) else None
        )

    def _find_closest_word(self, word: str) -> str | None:
        """Return the vocabulary word at the smallest edit distance from `word`, if any.

        The maximum distance is 1 for words of 4 to 8 letters, and 2 for longer words. A common
        word is never corrected: "greek" is not a misspelling of "green".
        """
        max_distance = (len(word) >= 4) + (len(word) >= 9)
        closest = None
        for length_offset in (0, 1, -1, 2, -2)[: 2 * max_distance + 1] if max_distance else ():
            bucket = self._buckets.get((word[0], len(word) + length_offset), ())
            match = process.extractOne(word, bucket, scorer=OSA.distance, score_cutoff=max_distance)
            if match and _is_plausible_typo(word, match[0]):
                closest, max_distance = match[0], int(match[1]) - 1
            if max_distance == 0:
                break
        return closest


def _is_stem(word: str) -> bool:
    """Return whether `word` is too long or too rare to begin another word by chance."""
    return len(word) > 3 or not is_dictionary_word(word)


def _is_plausible_typo(word: str, candidate: str) -> bool:
    """Return whether `word` can be a misspelling of `candidate`.

    Between four-letter words only a transposition qualifies, because a substitution usually gives
    another name, as in "bern" and "bera".
    """
    is_transposition = sorted(word) == sorted(candidate)
    if is_common_word(word):  # Then only the table can have the typo.
        return is_transposition and len(word) > 6 and not is_dictionary_word(candidate)
    if len(candidate) < 4:
        return False
    return len(word) > 4 or len(candidate) > 4 or is_transposition
