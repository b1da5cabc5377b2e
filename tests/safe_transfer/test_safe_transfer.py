"""The ε-safe selector, with handcrafted and trained source policies."""

import shutil

import attrs
import numpy as np
import pytest

import dlx
from dlx import testing
from dlx.training.trainer import Trainer
from dlx_safe_transfer.selector import SafeTransfer
from support import (
    HANDCRAFTED,
    RAINBOW,
    SPECS,
    TINY_RAINBOW_OVERRIDES,
    format_set_flags,
    invoke_cli,
    read_results,
)

SAFE_ON = SPECS / "safe_on.toml"
SAFE_RAINBOW = SPECS / "safe/rainbow.toml"
SHORT_RUN = {"run.iterations": 2, "run.train_dialogues": 40}
SOURCE_ONLY = {"selector.transfer_start": 1, "selector.transfer_end": 1}


@attrs.frozen
class ConstantPolicy:
    """Returns `action_scores` in every state."""

    action_scores: tuple

    def build(self, context):
        return self

    def scores(self, turn):
        assert not turn.exploring
        return np.tile(self.action_scores, (len(turn.legal), 1))


@attrs.frozen
class Counting:
    """Selects each action in turn."""

    needs = ("encoder",)

    def build(self, context):
        return CountingPolicy()


class CountingPolicy:
    call_count = 0

    def scores(self, turn):
        self.call_count += 1
        action_count = turn.legal.shape[1]
        return np.eye(action_count)[[self.call_count % action_count] * len(turn.features)]

    def save(self):
        return {"call_count": self.call_count}

    def restore(self, state):
        self.call_count = state["call_count"]


class SourcePlugin:
    @dlx.hookimpl
    def dlx_policies(self):
        return {"counting": Counting}


def create_corridor_context():
    return dlx.Context(name="selector", simulator=testing.Corridor())


def make_source_overrides(run_directory):
    return {"selector.source": {"use": "trained", "run": str(run_directory)}}


@pytest.fixture(scope="module")
def source_run(tmp_path_factory):
    """Return the directory of a finished run whose encoder differs from that of safe_on."""
    overrides = {"encoder.keypad_requests": 1, "run.seed": 1, "run.iterations": 2}
    return dlx.run(
        SPECS / "safe/source.toml", overrides, out=tmp_path_factory.mktemp("run")
    ).directory


def run_invalid_spec(tmp_path, spec, overrides):
    """Assert that `dlx run` exits with code 2 and creates no directory, and return its output."""
    result = invoke_cli("run", spec, *format_set_flags(overrides), "--out", tmp_path / "new")
    assert result.exit_code == 2
    assert not (tmp_path / "new").exists()
    return result.output


@pytest.mark.parametrize(
    ("dialogues", "expected"), [(0, (0.9, 0.04)), (25, (0.5, 0.15)), (75, (0.1, 0.09))]
)
def test_mixture_weights_follow_independent_schedules(dialogues, expected):
    # At 25 dialogues the source weight has decayed to 0.5, and ε to 0.3 of the remainder.
    options = SafeTransfer(
        source=ConstantPolicy(()),
        transfer_start=0.9,
        transfer_end=0.1,
        random_start=0.4,
        random_end=0,
    )

    progress = dlx.Progress(dialogues=dialogues, total_dialogues=100)

    assert options.compute_mixture_weights(progress) == pytest.approx(expected)


def test_mixture_respects_the_action_mask_and_records_its_fractions():
    context, count = create_corridor_context(), 20_000
    options = SafeTransfer(source=ConstantPolicy((9, 5, 0)), transfer_start=0.5, random_start=0.4)
    legal, progress = np.tile([False, True, True], (count, 1)), dlx.Progress(total_dialogues=1)
    turn = dlx.Turn(state=None, legal=legal, exploring=True, progress=progress, encoder=None)

    actions = options.build(context)(np.tile([9.0, 0, 5], (count, 1)), turn)

    # The source (0.5) selects action 1, the greedy policy (0.3) action 2, and random (0.2) either.
    assert np.bincount(actions) / count == pytest.approx([0, 0.6, 0.4], abs=0.01)
    expected = {"selector/transfer": 0.5, "selector/random": 0.2, "selector/greedy": 0.3}
    assert context.recorded_metrics.compute_means() == pytest.approx(expected, abs=0.01)


def test_selector_satisfies_the_contract():
    testing.check_selector(SafeTransfer(source=ConstantPolicy((9, 0, 5)), transfer_start=0.5))


def test_source_with_another_action_count_is_rejected_at_build_time():
    with pytest.raises(dlx.InputError, match="scores 2 actions, but the simulator has 3"):
        SafeTransfer(source=ConstantPolicy((1, 0))).build(create_corridor_context())


def test_evaluation_is_greedy_and_ignores_the_source():
    # An untrained Q-table requests every slot, and then repeats the last until the turn limit.
    metrics = Trainer(dlx.load_spec(SAFE_ON, SOURCE_ONLY)).evaluate(20)

    assert (metrics["success"], metrics["turns"]) == (0, 25)


def test_selector_encoder_serves_the_source_but_not_the_learner():
    overrides = {"selector.source": {"use": "counting"}, "selector.encoder.use": "slot-scores"}
    table = dlx.read_raw_spec(SAFE_ON).merge_overrides(overrides).table
    del table["encoder"]

    Trainer(dlx.load_spec(table, {"policy": {"use": "random"}}, plugins=[SourcePlugin()])).train(4)
    with pytest.raises(dlx.SpecError, match=r'policy: "q-table" needs.*encoder'):
        dlx.load_spec(table, plugins=[SourcePlugin()])


def test_stateful_source_satisfies_the_contract():
    testing.check_selector(SafeTransfer(source=Counting()))


@pytest.mark.parametrize("policy", ["q-table", "gp-sarsa"])
def test_untrained_source_without_replay_is_rejected(tmp_path, policy):
    assert "untrained learner" in run_invalid_spec(
        tmp_path, SAFE_ON, {"selector.source.use": policy}
    )


def test_unused_selector_encoder_is_rejected(source_run, tmp_path):
    for source_overrides in ({}, make_source_overrides(source_run)):
        overrides = source_overrides | {"selector.encoder.use": "slot-scores"}

        assert "selector.encoder: is unused" in run_invalid_spec(tmp_path, SAFE_ON, overrides)


def test_trained_source_uses_its_own_encoder(source_run, tmp_path):
    result = dlx.run(
        SAFE_ON,
        SHORT_RUN | SOURCE_ONLY | make_source_overrides(source_run) | {"simulator.p": 1},
        out=tmp_path,
    )

    assert (result.train["success"], result.train["hangup"]) == (1, 0)


def test_run_resumes_and_evaluates_after_source_directory_is_deleted(source_run, tmp_path):
    class InterruptingObserver(dlx.Observer):
        def on_iteration(self, iteration):
            if iteration.number == 2:
                raise KeyboardInterrupt

    copy = shutil.copytree(source_run, tmp_path / "source")
    overrides = SHORT_RUN | make_source_overrides(copy) | {"selector.transfer_decay": 1}
    reference = dlx.run(SAFE_ON, overrides, out=tmp_path / "reference")
    with pytest.raises(KeyboardInterrupt):
        dlx.run(
            SAFE_ON, overrides, out=tmp_path / "interrupted", observers=[InterruptingObserver()]
        )
    shutil.rmtree(copy)

    dlx.run(SAFE_ON, overrides, out=tmp_path / "interrupted", resume=True)

    assert read_results(tmp_path / "interrupted") == read_results(reference.directory)
    assert dlx.evaluate(tmp_path / "interrupted").test == reference.test


def test_trained_policy_loads_without_its_training_inputs(source_run, tmp_path):
    first = shutil.copytree(source_run, tmp_path / "first")
    second = dlx.run(
        SAFE_ON, SHORT_RUN | make_source_overrides(first), out=tmp_path / "second"
    ).directory
    shutil.rmtree(first)
    shutil.rmtree(second / "inputs")

    spec = dlx.load_spec(SAFE_ON, {"policy": {"use": "trained", "run": str(second)}})

    assert Trainer(spec).evaluate(100) == dlx.evaluate(second).test


def test_trained_mlp_is_rejected_on_another_domain(tmp_path):
    overrides = TINY_RAINBOW_OVERRIDES | {"run.iterations": 1}
    result = dlx.run(RAINBOW, overrides, out=tmp_path / "network")
    table = dlx.read_raw_spec(RAINBOW).merge_overrides(overrides).table
    del table["replay"]
    same_domain_spec = dlx.load_spec(table, {"policy": {"use": "trained", "run": result.directory}})
    lap_overrides = (
        overrides | make_source_overrides(result.directory) | {"simulator.domain": "lap"}
    )

    assert Trainer(same_domain_spec).evaluate(30) == result.test
    assert "network does not fit" in run_invalid_spec(tmp_path, SAFE_RAINBOW, lap_overrides)


def test_handcrafted_source_halves_early_failures_of_rainbow(tmp_path):
    overrides = TINY_RAINBOW_OVERRIDES | {"run.iterations": 1, "run.train_dialogues": 100}
    safe = dlx.run(SAFE_RAINBOW, overrides | {"selector.transfer_end": 0.95}, out=tmp_path / "safe")
    baseline = dlx.run(RAINBOW, overrides, out=tmp_path / "baseline")

    assert 1 - safe.train["success"] < (1 - baseline.train["success"]) / 2


@pytest.mark.parametrize(
    ("spec", "policy", "message"),
    [
        (SAFE_RAINBOW, "handcrafted", "ignores the action mask"),
        (SAFE_RAINBOW, "dqn", "untrained learner"),
        (SAFE_RAINBOW, "slotfill-safe", "slot-filling form"),
        (SAFE_ON, "handcrafted-summary", "belief state"),
        (SAFE_ON, "trained", "selector.source.run: is missing"),
    ],
)
def test_incompatible_source_policy_is_rejected(tmp_path, spec, policy, message):
    assert message in run_invalid_spec(tmp_path, spec, {"selector.source.use": policy})


def test_incompatible_source_run_is_rejected(source_run, tmp_path):
    unmasked = dlx.run(HANDCRAFTED, {"run.test_dialogues": 1}, out=tmp_path / "unmasked").directory

    assert "ignores the action mask" in run_invalid_spec(
        tmp_path, SAFE_RAINBOW, make_source_overrides(unmasked)
    )
    assert 'simulator "slotfill"' in run_invalid_spec(
        tmp_path, SAFE_RAINBOW, make_source_overrides(source_run)
    )
    assert "does not fit this task" in run_invalid_spec(
        tmp_path, SAFE_ON, make_source_overrides(source_run) | {"simulator.slots": 4}
    )
    assert "is not a run" in run_invalid_spec(tmp_path, SAFE_ON, make_source_overrides(tmp_path))
    assert "no file or directory" in run_invalid_spec(
        tmp_path, SAFE_ON, make_source_overrides(tmp_path / "nowhere")
    )


@pytest.mark.parametrize("file", ["spec.toml", "run.json", "checkpoint.safetensors"])
@pytest.mark.parametrize("content", ["", "[[["])
def test_corrupt_source_run_is_rejected(source_run, tmp_path, file, content):
    copy = shutil.copytree(source_run, tmp_path / "source")
    (copy / file).write_text(content)

    assert file in run_invalid_spec(tmp_path, SAFE_ON, make_source_overrides(copy))
