"""Errors that the command line reports as one message, without a traceback."""

import contextlib
import difflib
import json
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import attrs

MAX_VALUE_LENGTH = 200
MAX_LISTED_PROBLEMS = 100


class RunError(Exception):
    """A command cannot continue, for example because the disk is full."""

    exit_status = 1


class InputError(RunError):
    """A spec, an option or an input file is invalid."""

    exit_status = 2


class NewerFormatError(InputError):
    """A later release wrote a file, which is therefore not corrupt and must not be rewritten."""


class DivergenceError(RunError):
    """Training produced NaN or infinity.

    Args:
        quantity: what is not finite, such as "the loss".
        position: how far training got, such as "1,200 updates".
        suggestion: a sentence that names the options to change.
    """

    def __init__(self, quantity: str, position: str, suggestion: str) -> None:
        super().__init__(quantity, position, suggestion)

    def __str__(self) -> str:
        quantity, position, suggestion = self.args
        return (
            f"training diverged after {position}: a value in {quantity} is not finite. "
            f"Any earlier checkpoint is kept. {suggestion}"
        )


@attrs.frozen
class Problem:
    """One validation error: a dotted key, and a message that ends with a suggested fix."""

    key: str
    message: str


class SpecError(InputError):
    """All validation errors of one spec or configuration file."""

    source: str  # the file, or a description such as "the spec"
    problems: list[Problem]  # all of them, of which the message lists the first 100

    def __init__(self, source: str, problems: Sequence[Problem]) -> None:
        super().__init__(source, problems)
        self.source = source
        self.problems = list(problems)

    def __str__(self) -> str:
        count = "1 problem" if len(self.problems) == 1 else f"{len(self.problems)} problems"
        lines = [f"  {each.key}: {each.message}" for each in self.problems[:MAX_LISTED_PROBLEMS]]
        if len(lines) < len(self.problems):
            lines.append(f"  ... and {len(self.problems) - len(lines):,} more")
        return "\n".join([f"{self.source} has {count}", *lines])


@contextlib.contextmanager
def report_system_errors() -> Iterator[None]:
    """Convert an OSError or MemoryError to a RunError that names the file and the calling code."""
    try:
        yield
    except BrokenPipeError:  # The reader of the output has exited, which click handles.
        raise
    except OSError as error:
        path = f"{error.filename}: " if error.filename else ""
        modules = [
            f.f_globals.get("__name__", "") for f, _ in traceback.walk_tb(error.__traceback__)
        ]
        callers = [
            name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names
        ]
        if callers[-1].startswith("click.") and not path:
            raise RunError(f"cannot write the output: {error.strerror or error}.") from error
        raise RunError(f"{path}{error.strerror or error} (in {callers[-1]}).") from error
    except MemoryError as error:
        cause = f": {error}" if str(error) else ""
        raise RunError(f"out of memory{cause}. Reduce the sizes in the spec.") from error


def find_closest_match(name: str, choices: Iterable[str]) -> str | None:
    """Return the choice that `name` is most likely a misspelling of, or None."""
    return next(iter(difflib.get_close_matches(name.lower(), list(choices), n=1)), None)


def format_suggestion(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the closest valid name, or else lists all of them.

    Args:
        name: the invalid name.
        choices: the valid names.
    """
    names = sorted(choices)
    if closest := find_closest_match(name, names):
        return f'Did you mean "{closest}"?'
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


def format_value(value: Any) -> str:
    """Return `value` in spec-like notation for a message, truncated to 200 characters."""
    if isinstance(value, float):
        return repr(value)
    text = json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}..."
