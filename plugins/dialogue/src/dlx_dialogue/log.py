"""Dialogue logs: JSON Lines files with one dialogue per line, as acts and not as features."""

import collections
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import attrs

import dlx
from dlx.storage import FileFormat
from dlx_dialogue.acts import (
    MAX_HYPOTHESES,
    DialogueAct,
    Move,
    Reading,
    deserialize_act,
    serialize_act,
)

LOG_FORMAT = FileFormat()
"""The format of each line of a dialogue log."""
MAX_LOG_BYTES = 2**30
MAX_LINE_BYTES = 2**20
MAX_CONFIDENCE = 1.001  # of an n-best list, with a tolerance for rounding
MIN_PROBABILITY = 1e-300  # An executed action cannot have had the probability 0.
MAX_REWARD = 1e9  # in magnitude, so that returns are finite in float32


class Grounding(NamedTuple):
    """The entities of a system act that a conversation chose in place of the tracker's own.

    Attributes:
        row: the row of the entity under discussion.
        rows: the rows of a list or a comparison.
        is_generated: whether the tracker executed the action first.
    """

    row: int | None
    rows: tuple[int, ...]
    is_generated: bool = False


@attrs.frozen(kw_only=True)
class LoggedTurn:
    """A user turn as the system received it, and the system's response.

    Attributes:
        hypotheses: the n-best list.
        mask: the action mask, with "1" or "0" for each of the simulator's actions.
        action: the name of the executed action, or None if the turn bypassed the policy.
        probability: the probability with which the behaviour policy selected `action`.
        system_act: the act that `action` generated.
        reward: the reward of the turn.
        context: another system's act, if the user's turn answers it.
        removed_slots: the slots whose constraints the user withdrew.
        grounding: set if `system_act` is not simply what the tracker generates for `action`.
    """

    hypotheses: tuple[Reading, ...]
    mask: str
    action: str | None
    probability: float
    system_act: DialogueAct
    reward: float
    context: Move | None = None
    removed_slots: tuple[str, ...] = ()
    grounding: Grounding | None = None

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {
            "user": [[serialize_act(act), float(score)] for act, score in self.hypotheses],
            "mask": self.mask,
            "action": self.action,
            "probability": self.probability,
            "system": serialize_act(self.system_act),
            "reward": self.reward,
        }
        if self.context:
            data["context"] = {
                "act": serialize_act(self.context.act),
                **_serialize_rows(self.context),
            }
        if self.removed_slots:
            data["removed"] = list(self.removed_slots)
        if grounding := self.grounding:
            data["grounding"] = {**_serialize_rows(grounding), "generated": grounding.is_generated}
        return data

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """Read a result of `to_json`, or raise KeyError, TypeError or ValueError."""
        if type(data) is not dict:
            raise TypeError(f"a turn must be an object, got {dlx.format_value(data)}")
        hypotheses = tuple(map(_read_hypothesis, _get_value(data, "user", list)))
        total = sum(hypothesis.confidence for hypothesis in hypotheses)
        if len(hypotheses) > MAX_HYPOTHESES or total > MAX_CONFIDENCE:
            raise ValueError(
                f'"user" must have at most {MAX_HYPOTHESES} acts, with a total confidence of at '
                "most 1"
            )
        context = grounding = None
        if "context" in data:
            row, rows = _deserialize_rows(_get_value(data, "context", dict))
            context = Move(_read_act("context", data["context"]["act"]), row, rows=rows)
        if "grounding" in data:
            row, rows = _deserialize_rows(_get_value(data, "grounding", dict))
            grounding = Grounding(row, rows, _get_value(data["grounding"], "generated", bool))
        return cls(
            hypotheses=hypotheses,
            mask=_get_value(data, "mask", str),
            action=_get_value(data, "action", str, is_nullable=True),
            probability=_validate_number("probability", data["probability"], MIN_PROBABILITY, 1),
            system_act=_read_act("system", data["system"]),
            reward=_validate_number("reward", data["reward"], -MAX_REWARD, MAX_REWARD),
            context=context,
            removed_slots=tuple(_get_value(data, "removed", list)) if "removed" in data else (),
            grounding=grounding,
        )


@attrs.frozen(kw_only=True)
class LoggedDialogue:
    """A complete dialogue.

    Attributes:
        task: the simulator's provenance.
        seed: the seed of the random choices in act generation.
        turns: at least one turn.
        success: whether the user's goal was met, or None if a real user did not say.
        termination: the reason that the dialogue ended.
        is_simulated: False for a conversation with a real user.
        location: the file and the line that it was read from, for error messages.
    """

    task: Mapping[str, str]
    seed: int
    turns: tuple[LoggedTurn, ...]
    success: bool | None
    termination: str
    is_simulated: bool = True
    location: str = attrs.field(default="the dialogue", eq=False)

    def format_line(self) -> bytes:
        """Return the dialogue as a line of a log, with its line break."""
        document = {
            "format": LOG_FORMAT.version,
            "task": dict(self.task),
            "seed": self.seed,
            "success": self.success,
            "termination": self.termination,
            **({} if self.is_simulated else {"simulated": False}),
            "turns": [turn.to_json() for turn in self.turns],
        }
        return f"{json.dumps(document, separators=(',', ':'))}\n".encode()

    @classmethod
    def parse_line(cls, line: bytes, location: str) -> Self:
        """Read a result of `format_line`, or raise `dlx.InputError`.

        Args:
            line: a line of a log.
            location: its file and line number.
        """
        try:
            document = json.loads(line)
        except json.JSONDecodeError as error:
            problem = f"invalid JSON at column {error.pos + 1}"
        except (ValueError, RecursionError) as error:
            problem = str(error)
        else:
            return cls.from_json(document, location)
        raise dlx.InputError(f"{location}: {problem}. Correct or delete the line.")

    @classmethod
    def from_json(cls, data: Any, location: str) -> Self:
        """Read the JSON value of a line, or raise `dlx.InputError`.

        Args:
            data: the parsed line.
            location: its origin.
        """
        error_location = location
        try:
            document = LOG_FORMAT.migrate({"simulated": True, **data}, location)
            turns = []
            for number, turn in enumerate(_get_value(document, "turns", list), start=1):
                error_location = f"{location}, turn {number}"
                turns.append(LoggedTurn.from_json(turn))
            error_location = location
            if not turns:
                raise ValueError('"turns" is empty')
            _validate_number("seed", _get_value(document, "seed", int), 0, 2**64 - 1)
            return cls(
                task=_get_value(document, "task", dict),
                seed=document["seed"],
                turns=tuple(turns),
                success=_get_value(document, "success", bool, is_nullable=True),
                termination=_get_value(document, "termination", str),
                is_simulated=_get_value(document, "simulated", bool),
                location=location,
            )
        except KeyError as error:
            problem = f'the key "{error.args[0]}" is missing'
        except (TypeError, ValueError, RecursionError) as error:
            problem = str(error)
        raise dlx.InputError(f"{error_location}: {problem}. Correct or delete the line.")


class DialogueLog:
    """The dialogues of a log file, by index. It holds the lines, and parses one on each access.

    Args:
        path: the file. Blank lines are skipped.

    Raises:
        dlx.InputError: the file is unreadable, empty or beyond a size limit.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        if not self.path.is_file():
            raise dlx.InputError(f"{path} is not a file. Give a file from dlx eval --log.")
        if (size := self.path.stat().st_size) > MAX_LOG_BYTES:
            raise dlx.InputError(
                f"{path} has {size:,} bytes, and the limit is {MAX_LOG_BYTES:,}. Use fewer lines."
            )
        with self.path.open("rb") as file:
            self._lines = [(number, line) for number, line in enumerate(file, 1) if line.strip()]
        if not self._lines:
            raise dlx.InputError(f"{path} has no dialogues. Give a file from dlx eval --log.")

    def __len__(self) -> int:
        return len(self._lines)

    def get_line(self, index: int) -> bytes:
        """Return the unparsed line of the dialogue at `index`."""
        return self._lines[index][1]

    def __getitem__(self, index: int) -> LoggedDialogue:
        number, line = self._lines[index]
        location = f"{self.path}, line {number}"
        if len(line) > MAX_LINE_BYTES:
            raise dlx.InputError(
                f"{location}: it has {len(line):,} bytes, and the limit is {MAX_LINE_BYTES:,}. "
                "Write one dialogue per line."
            )
        return LoggedDialogue.parse_line(line, location)


class LogWriter:
    """Appends dialogues to a log, which it creates if necessary.

    Args:
        path: the file.

    Raises:
        dlx.InputError: the file cannot be written, or has other content than a log.
    """

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._separator = b""
        try:
            if self.path.is_file() and self.path.stat().st_size:
                with self.path.open("rb") as file:
                    lines = (line for line in file if line.strip())
                    last_line = b"".join(collections.deque(lines, maxlen=1))
                self._separator = b"" if last_line.endswith(b"\n") else b"\n"
                LoggedDialogue.parse_line(last_line, "its last line")
            self._file = self.path.open("ab")
        except (OSError, dlx.InputError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is not a complete log"
            raise dlx.InputError(
                f"cannot append to {path}: {reason}. Choose another --log."
            ) from error

    def write_dialogue(self, dialogue: LoggedDialogue) -> None:
        """Append `dialogue` as one line, and flush it."""
        self._file.write(self._separator + dialogue.format_line())
        self._file.flush()
        self._separator = b""

    def close(self) -> None:
        self._file.close()


@runtime_checkable
class ReplayableSimulator(Protocol):
    """A simulator that can reconstruct the states of logged dialogues."""

    def start_replay(self, dialogues: Sequence[LoggedDialogue], /) -> dlx.Dialogues:
        """Start a batch whose user turns, rewards and ends are logged, and that cannot restart.

        It and `step`, which takes the logged actions, raise `dlx.InputError` if an act or a mask
        does not fit the task.

        Args:
            dialogues: simulated dialogues on the simulator's data.
        """


def format_mask(mask: dlx.Bools) -> str:
    """Return the [A] action mask `mask` as a string of "1" and "0"."""
    return "".join("01"[is_legal] for is_legal in mask.tolist())


def _read_hypothesis(data: Any) -> Reading:
    if type(data) is not list or len(data) != 2:
        raise TypeError(f'"user" must have pairs [act, confidence], got {dlx.format_value(data)}')
    confidence = _validate_number("confidence", data[1], 0, MAX_CONFIDENCE)
    return Reading(_read_act("user", data[0]), confidence)


def _read_act(key: str, data: Any) -> DialogueAct:
    try:
        return deserialize_act(data if type(data) is list else None)
    except TypeError, ValueError:
        raise TypeError(
            f'an act in "{key}" must be [type, [slot, value], ...], got {dlx.format_value(data)}'
        ) from None


def _serialize_rows(move: Move | Grounding) -> dict[str, Any]:
    return {"row": None if move.row is None else int(move.row), "rows": [*map(int, move.rows)]}


def _deserialize_rows(data: Mapping[str, Any]) -> tuple[int | None, tuple[int, ...]]:
    rows = tuple(_get_value(data, "rows", list))
    if any(type(row) is not int for row in rows):
        raise TypeError(f'"rows" must be a list of integers, got {dlx.format_value(data["rows"])}')
    return _get_value(data, "row", int, is_nullable=True), rows


def _get_value(
    data: Mapping[str, Any], key: str, expected_type: type, *, is_nullable: bool = False
) -> Any:
    if type(data[key]) is not expected_type and not (is_nullable and data[key] is None):
        value = dlx.format_value(data[key])
        raise TypeError(f'"{key}" must be of type {expected_type.__name__}, got {value}')
    return data[key]


def _validate_number(name: str, value: Any, low: float, high: float) -> float:
    if type(value) not in (int, float) or not low <= value <= high:
        raise ValueError(
            f'"{name}" must be a number from {low:g} to {high:g}, got {dlx.format_value(value)}'
        )
    return float(value)
