"""Contract checks. Each takes options, as a spec gives them, and builds the components itself."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import attrs
import numpy as np

from dlx.array_types import Bools, Floats, Ints, StateDict
from dlx.context import Context
from dlx.experience.transitions import Transitions
from dlx.options import Options, RunOptions, get_needs, get_provides, iter_nested_options
from dlx.protocols import (
    GREEDY_SELECTION,
    Dialogues,
    Encoder,
    Policy,
    Replay,
    Selector,
    Simulator,
    Stateful,
    Step,
    Turn,
    best_legal,
)
from dlx.rng import Stream, generate_dialogue_seeds
from dlx.spec.loader import Sections
from dlx.storage.checkpoint import extract_inference_state, read_checkpoint, serialize_checkpoint
from dlx.testing.corridor import Corridor, CorridorEncoder
from dlx.training.metrics import MetricAccumulator
from dlx.training.trainer import Trainer

BATCH_SIZE = 8
ACTION_SEED_COUNT = 4  # A single action sequence may never reach a simulator's random branches.
MAX_TURNS = 10_000
SEEDS = generate_dialogue_seeds(0, Stream.TRAINING, 0, BATCH_SIZE)
CORRIDOR, CORRIDOR_ENCODER = Corridor(), CorridorEncoder()


def check_spec(spec: Sections, dialogues: int = 64) -> None:
    """Check all components of a spec together, including nested ones such as a head.

    Args:
        spec: a loaded spec.
        dialogues: the number of training dialogues per phase. It should exceed any warm-up.
    """
    for simulator in spec.tasks or [spec.simulator]:
        check_simulator(simulator)
        if spec.encoder:
            check_encoder(spec.encoder, simulator)
    if spec.replay:
        check_replay(spec.replay)
    _check_training(spec, dialogues)


def check_simulator(options: Options[Simulator]) -> None:
    """Check that dialogues end, have masks and metrics, and depend only on seed and actions.

    Args:
        options: the simulator's options.
    """
    simulator = options.build(Context())
    names = [action.name for action in (*simulator.actions, *simulator.scripted_actions)]
    _expect(len(set(names)) == len(names) > 0, f"actions must have distinct names, got {names}")
    provenance = simulator.provenance
    _expect(all(isinstance(v, str) for v in provenance.values()), "provenance must hold strings")
    _expect("data" in provenance, 'provenance must have the key "data"')
    for action_seed in range(ACTION_SEED_COUNT):
        _check_batch_independence(simulator, action_seed)


def check_encoder(options: Options[Encoder], simulator: Options[Simulator] = CORRIDOR) -> None:
    """Check that features are finite float32 in the layout, and a pure function of the state.

    Args:
        options: the encoder's options.
        simulator: the options of a simulator whose state it reads.
    """
    _check_needs(options, simulator=simulator)
    built_simulator = simulator.build(Context())
    encoder = options.build(Context(simulator=built_simulator))
    batch = built_simulator.start(SEEDS)
    for batch_indices, _, _ in _step_to_completion(built_simulator, batch, BATCH_SIZE):
        features = encoder.encode(batch.state(batch_indices))
        shape = len(batch_indices), encoder.layout.size
        _expect(features.shape == shape, f"features must be [D, F] = {shape}, got {features.shape}")
        _expect(features.dtype == np.float32, f"features must be float32, got {features.dtype}")
        _expect(np.isfinite(features).all(), "features must be finite")
        low, high = encoder.layout.bounds
        is_bounded = low <= features.min() <= features.max() <= high
        _expect(is_bounded, f"features must be within layout.bounds, from {low} to {high}")
        last = encoder.encode(batch.state(batch_indices[-1:]))
        _expect(not np.shares_memory(last, features), "encode must return a new array")
        _expect(np.allclose(last[0], features[-1]), "features must depend only on the state")


def check_policy(
    options: Options[Policy],
    simulator: Options[Simulator] = CORRIDOR,
    encoder: Options[Encoder] | None = CORRIDOR_ENCODER,
    replay: Options[Replay] | None = None,
    dialogues: int = 64,
) -> None:
    """Check that training is deterministic, unaffected by evaluation, and fully checkpointed.

    Args:
        options: the policy's options.
        simulator: the options of the task to train on.
        encoder: the options of an encoder for that task.
        replay: the options of a replay buffer, if the policy needs one.
        dialogues: the number of training dialogues per phase. It should exceed any warm-up.
    """
    _check_needs(options, simulator=simulator, encoder=encoder, replay=replay)
    selector = _GumbelSelector(scale=0 if GREEDY_SELECTION in get_needs(options) else 1)
    spec = Sections(
        simulator=simulator, encoder=encoder, policy=options, replay=replay, selector=selector
    )
    _check_training(spec, dialogues)


def check_selector(
    options: Options[Selector],
    simulator: Options[Simulator] = CORRIDOR,
    encoder: Options[Encoder] | None = CORRIDOR_ENCODER,
) -> None:
    """Check that a selector respects masks, is deterministic, and is fully checkpointed.

    Args:
        options: the selector's options.
        simulator: the options of the task to run it on.
        encoder: the options of an encoder for that task.
    """
    policy = _MaskedActionsFirstPolicy()
    _check_training(Sections(simulator=simulator, encoder=encoder, policy=policy, selector=options))


def check_replay(options: Options[Replay]) -> None:
    """Check that a buffer samples intact transitions, deterministically and across a checkpoint.

    Args:
        options: the replay buffer's options.
    """
    contexts = Context(), Context()
    replay, restored = (options.build(context) for context in contexts)
    _expect(len(replay) == 0, f"a new buffer must be empty, got length {len(replay)}")
    for start in range(0, 60, 20):
        replay.add(_make_numbered_transitions(np.arange(start, start + 20)))
        sample = replay.sample(16)
        numbers, weights = sample.transitions.action, sample.weights
        _expect(numbers.shape == weights.shape == (16,), "sample(16) must return 16 transitions")
        _expect((numbers < start + 20).all(), "a sample must hold only added transitions")
        is_intact = _is_equal(sample.transitions, _make_numbered_transitions(numbers))
        _expect(is_intact, "the fields of a sampled transition must belong together")
        _expect(weights.dtype == np.float32, f"weights must be float32, got {weights.dtype}")
        _expect((np.isfinite(weights) & (weights > 0)).all(), "weights must be finite and positive")
        replay.update(sample.indices, (numbers % 4).astype(np.float32))

    if not (isinstance(replay, Stateful) and isinstance(restored, Stateful)):
        raise AssertionError("a replay buffer must define save and restore")
    restored.restore(_round_trip_checkpoint(replay.save()))
    contexts[1].rng_streams.restore(contexts[0].rng_streams.save())
    for buffer in (replay, restored):
        buffer.add(_make_numbered_transitions(np.arange(60, 70)))
    is_restored = _is_equal(replay.sample(64), restored.sample(64))
    _expect(is_restored, "a restored buffer must sample the same transitions")


def _check_batch_independence(simulator: Simulator, action_seed: int) -> None:
    def record(batch: Dialogues, count: int) -> list[list[Any]]:
        return _record_trajectories(simulator, batch, count, action_seed)

    batched = record(batch := simulator.start(SEEDS), BATCH_SIZE)
    single = [record(simulator.start(seed[None]), 1)[0] for seed in SEEDS]
    _expect(batched == single, "a dialogue must depend on its seed, not on the others in its batch")
    batch.restart(np.arange(1), SEEDS[-1:])
    _expect(record(batch, 1) == batched[-1:], "restart must equal start for the same seed")


def _check_training(spec: Sections, dialogue_count: int = 64) -> None:
    run = RunOptions(seed=spec.run.seed, iterations=2, train_dialogues=dialogue_count)
    spec = attrs.evolve(spec, run=run)

    def train_phase(trainer: Trainer) -> StateDict:
        accumulator = MetricAccumulator()
        for _ in range(0, dialogue_count, BATCH_SIZE):
            accumulator.add_batch(trainer.train(BATCH_SIZE).metrics)
        return _round_trip_checkpoint({"metrics": accumulator.sums, **trainer.save()})

    (reference, reference_parts), (resumed, resumed_parts) = (
        _build_and_track(spec) for _ in range(2)
    )
    evaluated, finished = Trainer(spec), Trainer(spec)
    midpoint = train_phase(reference)
    is_deterministic = _is_equal(midpoint, train_phase(evaluated))
    _expect(is_deterministic, "one seed must give one result: draw from context.rng")
    evaluated.evaluate(BATCH_SIZE)
    resumed.restore(midpoint)
    for expected, actual in zip(reference_parts, resumed_parts, strict=True):
        _expect(
            _is_equal(_read_state(actual), _read_state(expected)),
            f"save and restore must cover the nested {type(actual).__name__}: its holder must "
            "build it with context.build(name, options), and it must define save and restore",
        )
    final = train_phase(reference)
    _expect(_is_equal(final, train_phase(evaluated)), "evaluation must not affect training")
    _expect(_is_equal(final, train_phase(resumed)), "save and restore must cover all mutable state")
    finished.restore(extract_inference_state(final))
    is_complete = finished.evaluate(BATCH_SIZE) == reference.evaluate(BATCH_SIZE)
    _expect(is_complete, 'inference must not need the key "training"')


def _build_and_track(spec: Sections) -> tuple[Trainer, list[object]]:
    """Return a trainer, and the result of every nested `build`, however its holder called it."""
    results: list[object] = []

    def track_build(build: Callable[..., object]) -> Callable[..., object]:
        def call_build(*args: object, **kwargs: object) -> object:
            results.append(build(*args, **kwargs))
            return results[-1]

        return call_build

    holders = (spec.encoder, spec.policy, spec.replay, spec.selector)
    classes = dict.fromkeys(
        type(each) for holder in holders for each in iter_nested_options(holder)
    )
    with contextlib.ExitStack() as stack:
        for cls in classes:
            stack.enter_context(mock.patch.object(cls, "build", track_build(cls.build)))
        trainer = Trainer(spec)
    return trainer, results


def _read_state(component: object) -> Any:
    """Return the state of a `Stateful` component or a torch module, or None for any other."""
    if isinstance(component, Stateful):
        return _round_trip_checkpoint(component.save())
    if hasattr(component, "state_dict"):
        return {name: tensor.tolist() for name, tensor in component.state_dict().items()}
    return None


def _step_to_completion(
    simulator: Simulator, batch: Dialogues, dialogue_count: int, action_seed: int = 0
) -> Iterator[tuple[Ints, Bools, Step]]:
    """Yield each step's batch indices, mask and result. Actions depend only on turn and mask."""
    rng, active = np.random.default_rng(action_seed), np.arange(dialogue_count)
    for _ in range(MAX_TURNS):
        legal, shape = batch.legal(active), (len(active), len(simulator.actions))
        _expect(legal.shape == shape, f"masks must be [D, A] = {shape}, got {legal.shape}")
        _expect(legal.dtype == bool and legal.any(axis=1).all(), "masks must allow some action")
        step = batch.step(active, (legal * rng.random(legal.shape[1])).argmax(axis=1))
        _expect(isinstance(step, Step), f"step must return a dlx.Step, got {type(step).__name__}")
        _expect(all(field.shape == active.shape for field in step), "a Step's fields must be [D]")
        _expect(step.ended.dtype == step.cut_off.dtype == bool, "ended and cut_off must be boolean")
        marks = step.ended if step.ends_turn is None else step.ends_turn
        _expect(marks.dtype == bool and marks.shape == active.shape, "ends_turn must be [D] bools")
        _expect(np.isfinite(step.reward).all(), "rewards must be finite")
        _expect(batch.legal(active).any(axis=1).all(), "the final mask must allow some action")
        yield active, legal, step
        if not (active := active[~(step.ended | step.cut_off)]).size:
            return
    raise AssertionError(f"dialogues must end, but one ran for {MAX_TURNS:,} turns")


def _record_trajectories(
    simulator: Simulator, batch: Dialogues, dialogue_count: int, action_seed: int
) -> list[list[Any]]:
    trajectories: list[list[Any]] = [[] for _ in range(dialogue_count)]
    for active, legal, step in _step_to_completion(simulator, batch, dialogue_count, action_seed):
        fields = [field for field in (legal, *step, step.ends_turn) if field is not None]
        for index, batch_index in enumerate(active):
            trajectories[batch_index].append([field[index].tolist() for field in fields])
    metrics = batch.measures(np.arange(dialogue_count))
    _expect("reward" in metrics, 'measures must include "reward"')
    _expect(all(m.shape == (dialogue_count,) for m in metrics.values()), "measures must be [D]")
    columns = [np.where(np.isnan(m), np.inf, m) for m in metrics.values()]  # NaN never equals NaN.
    return [[*steps, *(m[i] for m in columns)] for i, steps in enumerate(trajectories)]


def _make_numbered_transitions(numbers: Ints) -> Transitions:
    """Return transitions whose fields are all functions of `numbers`."""
    floats, is_odd = numbers.astype(np.float32), numbers % 2 == 1
    features, legal = np.stack([floats, -floats], axis=1), np.stack([is_odd, ~is_odd], axis=1)
    return Transitions(
        features, legal, numbers, floats, is_odd.astype(np.float32), features + 1, ~legal, ~is_odd
    )


@attrs.frozen
class _GumbelSelector:
    """Explores by adding Gumbel noise of this scale to the scores."""

    scale: float

    def build(self, context: Context) -> Selector:
        def select_actions(scores: Floats, turn: Turn) -> Ints:
            return best_legal(context.rng.gumbel(scores, self.scale), turn)

        return select_actions


@attrs.frozen
class _MaskedActionsFirstPolicy:
    """Scores masked actions highest, to expose a selector that ignores the mask."""

    def build(self, context: Context) -> Policy:
        return self

    def scores(self, turn: Turn) -> Floats:
        return 10.0 * ~turn.legal + np.linspace(0, 1, turn.legal.shape[1])


def _round_trip_checkpoint(state: StateDict) -> StateDict:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "checkpoint.safetensors")
        path.write_bytes(serialize_checkpoint(state))
        return read_checkpoint(path)


def _is_equal(actual: Any, expected: Any) -> bool:
    try:
        np.testing.assert_equal(actual, expected)
    except AssertionError:
        return False
    return True


def _check_needs(options: object, **components: object) -> None:
    available = {GREEDY_SELECTION, *(kind for kind, each in components.items() if each is not None)}
    available |= {name for each in components.values() for name in get_provides(each)}
    arguments = " or ".join(f"{kind}=" for kind in components)
    for need in get_needs(options):
        _expect(need in available, f'the component needs "{need}": pass it with {arguments}')


def _expect(condition: bool | np.bool_, message: str) -> None:
    if not condition:
        raise AssertionError(message)
