"""The argument of every component's `build`."""

import contextlib
import functools
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Self

import attrs
import numpy as np

from dlx.options import Options, RunOptions, iter_nested_options
from dlx.protocols import Encoder, Replay, Simulator, Stateful
from dlx.rng import RngStreams
from dlx.spaces import Action, Layout
from dlx.training.metrics import MetricAccumulator


@attrs.frozen
class Context:
    """The run's options, the component's own generator, and the components built before it.

    The build order is simulator, encoder, replay, policy, selector, experience, observers.
    """

    run: RunOptions = attrs.Factory(RunOptions)  # the options of the run
    name: str = ""
    _simulator: Simulator | None = None
    _encoder: Encoder | None = None
    _replay: Replay | None = None
    rng_streams: RngStreams = attrs.Factory(lambda self: RngStreams(self.run.seed), takes_self=True)
    recorded_metrics: MetricAccumulator = attrs.Factory(MetricAccumulator)
    provenance: dict[str, str] = attrs.Factory(dict)
    built_components: dict[str, object] = attrs.Factory(dict)  # by dotted name
    _stored_provenance: Mapping[str, str] = attrs.Factory(dict)
    # The component's own generator, which the core saves and restores.
    rng: np.random.Generator = attrs.field(
        init=False, default=attrs.Factory(lambda self: self.rng_streams[self.name], takes_self=True)
    )

    @property
    def simulator(self) -> Simulator:
        """The task."""
        return _require_component(self._simulator, "simulator")

    @property
    def actions(self) -> Sequence[Action]:
        """The simulator's A actions, without its scripted ones."""
        return self.simulator.actions

    @property
    def encoder(self) -> Encoder:
        """The encoder, for options that need "encoder"."""
        return _require_component(self._encoder, "encoder")

    @property
    def optional_encoder(self) -> Encoder | None:
        """The encoder, or None if the spec has none."""
        return self._encoder

    @property
    def layout(self) -> Layout:
        """The layout of the encoder's F features."""
        return self.encoder.layout

    @property
    def replay(self) -> Replay:
        """The replay buffer, for a policy that needs "replay". The core never fills it."""
        return _require_component(self._replay, "replay")

    def build[Component](
        self, name: str, options: Options[Component], **components: object
    ) -> Component:
        """Build a nested component, which the core then saves, restores and closes.

        Args:
            name: as for `part`.
            options: the nested component's options.
            **components: as for `part`.
        """
        for nested_options in iter_nested_options(options):
            _track_builds(type(nested_options))
        context = self.part(name, **components)
        component = self.built_components[context.name] = options.build(context)
        return component

    def get_stateful_components(self) -> dict[str, Stateful]:
        """Return the built components that define `save` and `restore`, by dotted name."""
        return {name: c for name, c in self.built_components.items() if isinstance(c, Stateful)}

    def close(self) -> None:
        """Call `close` on each built component that has it, in reverse order of building."""
        with contextlib.ExitStack() as stack:
            for component in self.built_components.values():
                if callable(close := getattr(component, "close", None)):
                    stack.callback(close)

    def part(self, name: str, **components: object) -> Self:
        """Return the context of a nested component, with its own generator.

        Args:
            name: the nested component's key. Its random number stream is derived from it.
            **components: another `simulator`, `encoder` or `replay` for it.
        """
        return attrs.evolve(self, name=f"{self.name}.{name}".lstrip("."), **components)  # type: ignore[arg-type]

    def record(self, name: str, value: float, count: int = 1) -> None:
        """Record a metric, whose mean is logged once per iteration.

        Args:
            name: the metric, which is logged under the component's name.
            value: the observed value.
            count: the number of observations that `value` stands for.
        """
        self.recorded_metrics.add_value(f"{self.name}/{name}", float(value), count)

    def record_provenance(self, name: str, value: str) -> None:
        """Store a setting that was resolved in `build` and that must not change on resume.

        Args:
            name: the setting, which is stored under the component's name.
            value: its resolved value.
        """
        self.provenance[f"{self.name}.{name}"] = value

    def get_stored_provenance(self, name: str) -> str | None:
        """Return the value that the run being resumed recorded for `name`, or None."""
        return self._stored_provenance.get(f"{self.name}.{name}")


def _track_builds(options_class: type[Options[object]]) -> None:
    """Make `options_class.build` register a stateful result with the context that it is given.

    A holder may call `options.build(context.part(name))`, whose result the core cannot otherwise
    see. A frozen options instance cannot be wrapped without changing its type, so its class is.
    """
    build = inspect.getattr_static(options_class, "build", None)
    if not inspect.isfunction(build) or hasattr(build, "is_tracked"):
        return

    @functools.wraps(build)
    def build_and_register(*args: Any, **kwargs: Any) -> object:
        component = build(*args, **kwargs)
        for context in (*args, *kwargs.values()):
            if isinstance(context, Context) and isinstance(component, Stateful):
                context.built_components.setdefault(context.name, component)
        return component

    vars(build_and_register)["is_tracked"] = True
    options_class.build = build_and_register  # type: ignore[method-assign]


def _require_component[Component](component: Component | None, kind: str) -> Component:
    if component is None:
        raise TypeError(f'No {kind} has been built. Declare needs = ("{kind}",) in the options.')
    return component
