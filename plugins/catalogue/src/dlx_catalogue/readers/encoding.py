"""Character decoding for the text formats."""

# ruff: noqa: RUF001

import itertools
import re

lazy import chardet

import dlx
from dlx_dialogue import normalize_text

# A table has too few words to distinguish cp1252 from other single-byte code pages.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_LETTER = "[À-ÖØ-öø-ÿŠŒŽšœž]"
_SYMBOL = "[‚ƒ„†‡ˆ‰˜Ÿ¢£¤¥¦§¨¯±³¶¸¹¼½¾]"
# Nearly any bytes are valid cp1252, but Western European text has none of these sequences.
_MOJIBAKE = re.compile(
    rf"""(?:([^\x00-\x7f])(?!\1)){{5}} | (?:([¡-ª¬-º¼-ÿ])(?!\2)){{3}}  # a run, other than £££££
    | \b{_LETTER}{{2,}}\b  # a word without an ASCII letter
    | [A-Za-z]{_SYMBOL}[a-z]{{2}} | {_SYMBOL}{_LETTER} | {_LETTER}{_SYMBOL}  # a symbol in a word
    | [a-z][À-ÖØ-ÞŠŒŽ‚]  # a capital or a low quote after a lowercase letter
    | [ÂÃ][¡-¿] | â[€‚]  # UTF-8 in a file of mixed encodings""",
    re.VERBOSE,
)
_NON_ASCII_WORD = re.compile(r"\w{0,20}[^\x00-\x7f]\w{0,20}")


def decode_text(content: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """Decode a file, and return its text and the notes for the user.

    Args:
        content: the bytes of the file.
        encoding: the value of `--encoding`, or None to detect one of `_ENCODINGS`.

    Raises:
        dlx.InputError: `content` is binary, or is text in another encoding.
    """
    codec = (
        encoding
        or chardet.detect(
            content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1, compat_names=False
        )["encoding"]
    )
    message = (
        f"it is not {encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding, "
        "as in --encoding cp1251."
    )
    try:
        text = content.decode(codec or "utf-8").removeprefix("\ufeff")
    except (LookupError, ValueError) as error:
        raise dlx.InputError(message) from error
    if (offset := text.find("\0")) >= 0:
        line_number = text.count("\n", 0, offset) + 1
        raise dlx.InputError(
            f"line {line_number} has a NUL character, which text does not contain. Remove it, or "
            "if the file is text in another encoding, name that with --encoding."
        )
    if encoding or codec != "cp1252" or text.isascii():
        return text, []
    if match := _MOJIBAKE.search(text):
        raise dlx.InputError(f'as cp1252 it would contain "{match[0]}", and {message}')
    words = (match[0] for match in itertools.islice(_NON_ASCII_WORD.finditer(text), 5))
    examples = ", ".join(dict.fromkeys(map(normalize_text, words)))
    return text, [
        f"Decoded as cp1252, as in {examples}. If that is wrong, save the file as UTF-8, or give "
        "its encoding, as in --encoding cp1250 for Central European text."
    ]
