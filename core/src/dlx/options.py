"""Declaration of component options."""

import operator
import os
from collections.abc import Iterator
from typing import Any, ClassVar, Protocol

import attrs

lazy from dlx.context import Context
lazy from dlx.storage.input_files import Exporter

REQUIRED: Any = attrs.NOTHING
"""The default of an option that a spec must set."""

MAX_DEFAULT_THREAD_COUNT = 8


class Options[Component](Protocol):
    """A frozen attrs class whose fields are a TOML table's keys and whose docstring is its help.

    Besides `build`, it may define:

    - `needs` and `provides`, tuples of capability names as class attributes. A need is met by a
      component of that kind, such as `"encoder"`, or by a component that provides the name.
    - `check(self, spec)`, which cheaply yields a `Problem` for any other validation error, with a
      key relative to its own table. `spec` maps top-level keys to their options, where valid.
    - For a learner, `build_inference_policy(self, context)`, which `load_policy` calls in place
      of `build`, without a replay buffer.
    - `inference_options`, the names of the options that still have an effect on a trained policy.
      `load_policy` rejects an override of any other.
    - A static `canonicalize_options(table)`, which returns its resolved table without the options
      that have no effect and with automatic ones made explicit, so that equivalent runs are equal.
    - A static `get_format_1_defaults(table)`, if the meaning of an unset option has changed since
      run format 1. It returns the option values that reproduce a run of that format.
    """

    def build(self, context: Context, /) -> Component:
        """Construct the component. Import heavy libraries with `lazy import`."""


class BoundsError(ValueError):
    """An option's value is out of bounds. The arguments are its name and the requirement."""

    def __str__(self) -> str:
        return " ".join(self.args)


def option(
    default: Any,
    help: str,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    at_most: float | None = None,
    keep: bool | Exporter = False,
    excluded_by: str | None = None,
) -> Any:
    """Declare an option as an attrs field. Bounds on a tuple apply to each element.

    Args:
        default: the default value, or `dlx.REQUIRED`.
        help: one line for `dlx plugins`.
        above: an exclusive lower bound.
        at_least: an inclusive lower bound.
        below: an exclusive upper bound.
        at_most: an inclusive upper bound.
        keep: for a `Path`, whether a run copies the file or directory and later reads the copy.
            A function returns the contents to store for a directory, by file name; a single
            file is then not copied.
        excluded_by: another option, beside which this one has no effect and may not be set.
    """
    bounds = [
        (operator.gt, above, "greater than"),
        (operator.ge, at_least, "at least"),
        (operator.lt, below, "less than"),
        (operator.le, at_most, "at most"),
    ]

    def validate_bounds(_options: object, field: attrs.Attribute[Any], value: Any) -> None:
        for number in value if isinstance(value, tuple) else [value]:
            for compare, bound, relation in bounds:
                if number is not None and bound is not None and not compare(number, bound):
                    raise BoundsError(field.name, f"must be {relation} {bound:,}, got {number}")

    metadata = {"help": help, "keep": keep, "excluded_by": excluded_by}
    return attrs.field(default=default, validator=validate_bounds, metadata=metadata)


def component(kind: str, default: Any, help: str, *, base: str | None = None) -> Any:
    """Declare a field that holds a nested component's options.

    Args:
        kind: the component kind, such as "head".
        default: an options instance, None, `dlx.REQUIRED`, or a tuple for a list of components.
        help: one line for `dlx plugins`.
        base: for a list, an earlier field whose options each table inherits.
    """
    return attrs.field(default=default, metadata={"help": help, "kind": kind, "base": base})


def get_default(field: attrs.Attribute[Any]) -> Any:
    """Return the default value of `field`, or `attrs.NOTHING`."""
    factory = getattr(field.default, "factory", None)
    return factory() if factory else field.default


def get_needs(options: object) -> tuple[str, ...]:
    return tuple(getattr(options, "needs", ()))


def get_provides(options: object) -> tuple[str, ...]:
    return tuple(getattr(options, "provides", ()))


def iter_nested_options(options: Any) -> Iterator[Any]:
    """Yield the options of every component nested in `options`, at any depth."""
    for field in attrs.fields(type(options)) if attrs.has(type(options)) else ():
        if "kind" in field.metadata and (value := getattr(options, field.name)):
            for child in value if isinstance(value, tuple) else [value]:
                yield child
                yield from iter_nested_options(child)


@attrs.frozen(kw_only=True)
class RunOptions:
    """The seed, and the amount of training and evaluation."""

    inference_options: ClassVar = ("seed", "test_dialogues", "threads")

    seed: int = option(0, "Seeds every random number stream.", at_least=0, below=2**63)
    iterations: int = option(10, "Training phases, each followed by an evaluation.", at_least=1)
    train_dialogues: int = option(1000, "Training dialogues per iteration.", at_least=0)
    test_dialogues: int = option(1000, "Evaluation dialogues per iteration.", at_least=1)
    validation_dialogues: int = option(
        0, "Per iteration. If set, the run keeps the policy that does best on them.", at_least=0
    )
    keep_policies: bool = option(False, "Whether to keep the policy of every iteration.")
    keep_training_state: bool = option(
        False, "Whether a finished run keeps its replay buffer and optimizer, for extension."
    )
    parallel: int = option(
        16, "Training dialogues per rollout, between updates.", at_least=1, at_most=65_536
    )
    threads: int = option(
        min(os.process_cpu_count() or 1, MAX_DEFAULT_THREAD_COUNT),
        "Most CPU threads that a learner uses. Results do not depend on it.",
        at_least=1,
        at_most=1024,
    )
