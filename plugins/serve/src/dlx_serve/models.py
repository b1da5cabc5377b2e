"""The bodies of requests and responses. Their docstrings appear in the OpenAPI description."""

from typing import Annotated, Any, Literal, NotRequired, Self, TypedDict

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    model_validator,
    with_config,
)

from dlx_dialogue import MAX_HYPOTHESES, Constraint, Operator, Reading, deserialize_act
from dlx_serve.settings import MAX_TEXT_LENGTH

MAX_LIST_LENGTH = 32  # of any list in an act
MAX_TOTAL_CONFIDENCE = 1.001  # with a tolerance for rounding

type Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]
type ShortList[Element] = Annotated[list[Element], Field(max_length=MAX_LIST_LENGTH)]
type Index = Annotated[int, Field(ge=0, le=1000)]
type ReservedWord = Annotated[
    list[Literal["type", "dontcare", "none"]], Field(min_length=1, max_length=1)
]


@with_config(extra="forbid")
class ConstraintData(TypedDict):
    """A condition other than a plain equality."""

    slot: Text
    operator: Operator
    values: ShortList[Text]
    any_of: NotRequired[bool]


@with_config(extra="forbid")
class ActOptions(TypedDict, total=False):
    """The optional fields of a user act."""

    sort: ShortList[tuple[Text, bool]]
    relative: ShortList[tuple[Text, bool]]
    count: Index
    references: ShortList[tuple[Literal["ordinal", "previous", "last", "current", "all"], Index]]
    compare: bool
    removed: ShortList[Text]
    unapplied: ShortList[tuple[Text, Literal["condition", "entity", "value"], Text | None]]


def _validate_act(data: list[Any]) -> list[Any]:
    items = data[1:-1] if data and isinstance(data[-1], dict) else data[1:]
    if not (data and isinstance(data[0], str) and all(isinstance(i, tuple) for i in items)):
        raise ValueError("an act must be [type, [slot, value], ...], with its options last")
    for slot, value, _ in deserialize_act(data).items:
        if isinstance(value, Constraint) and value.slot != slot:
            raise ValueError(f'the item "{slot}" has a constraint on the slot "{value.slot}"')
    return data


type Slot = Text | ReservedWord | None
type Value = Text | ReservedWord | ConstraintData | None
type Act = Annotated[
    ShortList[Text | tuple[Slot, Value] | tuple[Slot, Value, bool] | ActOptions],
    AfterValidator(_validate_act),
]
type NBestList = Annotated[
    list[tuple[Act, Annotated[float, Field(ge=0, le=MAX_TOTAL_CONFIDENCE)]]],
    Field(min_length=1, max_length=MAX_HYPOTHESES),
]
type MessageId = Annotated[
    str, Field(max_length=128, pattern=r"^[^\x00-\x1f]+$", coerce_numbers_to_str=True)
]


class Message(BaseModel):
    """A user turn: either `text` or `acts`."""

    model_config = ConfigDict(extra="forbid")

    text: Text | None = Field(None, examples=["somewhere by a lake"])
    acts: NBestList | None = Field(
        None,
        description="Pairs of act and confidence. An act is [type, [slot, value], ...].",
        examples=[[[["inform", ["region", "north"]], 0.8]]],
    )
    message_id: MessageId | None = Field(
        None, description="If the conversation has seen this id, it returns the stored reply."
    )

    @model_validator(mode="after")
    def _validate_turn(self) -> Self:
        if (self.text is None) == (self.acts is None):
            raise ValueError('give exactly one of "text" and "acts"')
        if (total := sum(score for _, score in self.acts or ())) >= MAX_TOTAL_CONFIDENCE:
            raise ValueError(f'the confidences of "acts" must sum to at most 1, got {total:g}')
        return self

    def parse_hypotheses(self) -> list[Reading]:
        """Return `acts` as an n-best list."""
        return [Reading(deserialize_act(act), confidence) for act, confidence in self.acts or ()]


class Feedback(BaseModel):
    """Whether the user's goal was met in the current dialogue."""

    model_config = ConfigDict(extra="forbid")

    success: StrictBool


class NewConversation(BaseModel):
    """The id, which is the only credential of a conversation, and the greeting."""

    id: str
    text: str


class Cell(BaseModel):
    """A cell, with its unit. `value` is null if it is unknown."""

    slot: str
    label: str
    value: str | None


class Entity(BaseModel):
    """A row that the reply presents."""

    name: str
    fields: list[Cell]


class Choice(BaseModel):
    """A suggested answer. To select it, send `{"acts": [[act, 1]]}`."""

    label: str
    act: list[Any]


class SystemTurn(BaseModel):
    """The system's reply."""

    text: str
    act: list[Any] = Field(description="The system act: [type, [slot, value], ...].")
    ended: bool = Field(description="Whether the system said goodbye.")
    items: list[Entity]
    choices: list[Choice]


class Health(BaseModel):
    """The server is ready."""

    status: Literal["ok"] = "ok"


class Error(BaseModel):
    """What is wrong, and the remedy."""

    detail: str
