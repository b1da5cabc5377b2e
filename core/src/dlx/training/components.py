"""Construction of a spec's components.

The names passed to `Context.build` select random number streams, so results depend on them.
"""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from dlx.array_types import Floats
from dlx.context import Context
from dlx.options import Options, get_needs, iter_nested_options
from dlx.protocols import Encoder, Policy, Replay, Selector, Simulator
from dlx.spaces import Layout
from dlx.spec.loader import Sections
from dlx.training.mixture import MixtureEncoder, MixtureSimulator, name_tasks


@attrs.frozen(kw_only=True)
class Components:
    """The components that training uses."""

    context: Context
    simulator: Simulator
    encoder: Encoder | None
    replay: Replay | None
    policy: Policy
    selector: Selector

    @property
    def provenance(self) -> dict[str, str]:
        return {**self.simulator.provenance, **self.context.provenance}


def build_components(
    spec: Sections, stored_provenance: Mapping[str, str] | None = None
) -> Components:
    """Build the components of `spec`. `stored_provenance` is that of a run being resumed."""
    context = Context(spec.run, stored_provenance=stored_provenance or {})
    context = add_simulator(context, spec.simulator, spec.tasks)
    encoder = build_encoder(spec.encoder, context, consumers=[spec.policy, spec.selector])
    context = attrs.evolve(context, encoder=encoder)
    policy, replay = build_policy(spec.policy, spec.replay, context)
    return Components(
        context=context,
        simulator=context.simulator,
        encoder=encoder,
        replay=replay,
        policy=policy,
        selector=context.build("selector", spec.selector),
    )


def build_task_context(spec: Sections) -> Context:
    """Return a context with the `simulator` and, if `spec` has one, the `encoder` built."""
    context = add_simulator(Context(spec.run), spec.simulator, spec.tasks)
    return attrs.evolve(context, encoder=build_encoder(spec.encoder, context))


def add_simulator(
    context: Context, options: Options[Simulator], tasks: Sequence[Options[Simulator]] = ()
) -> Context:
    """Return `context` with the mixture of `tasks`, or else the simulator that `options` builds."""
    if not tasks:
        return attrs.evolve(context, simulator=context.build("simulator", options))
    simulators = [context.build(f"tasks[{index}]", task) for index, task in enumerate(tasks)]
    return attrs.evolve(context, simulator=MixtureSimulator(simulators, name_tasks(tasks)))


def build_encoder(
    options: Options[Encoder] | None, context: Context, consumers: Iterable[object] | None = None
) -> Encoder | None:
    """Build an encoder. Defer that to its first use if no options in `consumers` need one."""
    if options is None:
        return None
    if isinstance(mixture := context.simulator, MixtureSimulator):
        encoders = [
            context.build(f"encoder.{index}", options, simulator=simulator)
            for index, simulator in enumerate(mixture.simulators)
        ]
        return MixtureEncoder(encoders, mixture)
    if consumers is None or any(_needs_encoder(consumer) for consumer in consumers):
        return context.build("encoder", options)
    return DeferredEncoder(options, context.part("encoder"))


def build_policy(
    options: Options[Policy], replay_options: Options[Replay] | None, context: Context
) -> tuple[Policy, Replay | None]:
    """Build a policy and the replay buffer that it trains from."""
    replay = context.build("replay", replay_options) if replay_options else None
    return context.build("policy", options, replay=replay), replay


def get_built_layout(encoder: Encoder | None) -> Layout | None:
    """Return the layout of `encoder`, or None if there is none or it is not built yet."""
    return None if encoder is None or isinstance(encoder, DeferredEncoder) else encoder.layout


def _needs_encoder(options: object) -> bool:
    return any("encoder" in get_needs(each) for each in (options, *iter_nested_options(options)))


@attrs.frozen
class DeferredEncoder:
    """Lets a rule-based policy run from a spec whose encoder is too large for the domain."""

    _options: Options[Encoder]
    _context: Context

    @functools.cached_property
    def _encoder(self) -> Encoder:
        return self._options.build(self._context)

    @property
    def layout(self) -> Layout:
        return self._encoder.layout

    def encode(self, state: Any, /) -> Floats:
        return self._encoder.encode(state)
