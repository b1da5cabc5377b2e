"""Nested components with state or resources, and the events and errors around a run."""

import errno
import json
import os
import shutil

import attrs
import numpy as np
import pytest

import dlx
from dlx import testing
from support import (
    HANDCRAFTED,
    FakePlugins,
    invoke_cli,
    load_corridor_spec,
    read_results,
    spawn_cli,
    wait_for_process,
)


@attrs.define
class Counter:
    count: int = 0
    is_closed: bool = False

    def save(self):
        return {"count": self.count}

    def restore(self, state):
        self.count = state["count"]

    def close(self):
        self.is_closed = True


@attrs.frozen
class CounterOptions:
    def build(self, context):
        return Counter()


@attrs.frozen
class CountingLearner:
    """Moves forward once its nested counter has seen a rollout. It has no state of its own."""

    counter: Counter
    context: dlx.Context

    def scores(self, turn):
        return np.broadcast_to([0.0, 1, 2 * (self.counter.count > 0)], turn.legal.shape)

    def learn(self, transitions, progress):
        self.counter.count += 1
        self.context.record("count", self.counter.count)


@attrs.frozen
class CountingOptions:
    needs = ("encoder",)
    counter: object = dlx.component("counter", CounterOptions(), "A nested component.")
    method: str = "build"  # of the context, or "detached" for a context outside the run

    def build(self, context):
        if self.method == "build":
            return CountingLearner(context.build("counter", self.counter), context)
        counter_context = context.part("counter") if self.method == "part" else dlx.Context()
        return CountingLearner(self.counter.build(counter_context), context)

    @dlx.hookimpl
    def dlx_components(self):
        return {"policy": {"counting": CountingOptions}, "counter": {"plain": CounterOptions}}


class InterruptingObserver(dlx.Observer):
    def on_iteration(self, iteration):
        raise KeyboardInterrupt


def load_counting_spec(method):
    return load_corridor_spec(
        {"policy.use": "counting", "policy.method": method}, [CountingOptions()]
    )


@pytest.mark.parametrize("method", ["build", "part"])
def test_nested_state_survives_resume(method, tmp_path):
    dlx.run(load_counting_spec(method), out=tmp_path / "reference")
    with pytest.raises(KeyboardInterrupt):
        dlx.run(
            load_counting_spec(method), out=tmp_path / "run", observers=[InterruptingObserver()]
        )

    dlx.run(load_counting_spec(method), out=tmp_path / "run", resume=True)

    assert read_results(tmp_path / "run") == read_results(tmp_path / "reference")


@pytest.mark.parametrize("method", ["build", "part"])
def test_nested_state_is_loaded_for_inference_and_closed(method, tmp_path):
    dlx.run(load_counting_spec(method), out=tmp_path)

    trained = dlx.load_policy(tmp_path, plugins=[FakePlugins(), CountingOptions()])
    trained.context.close()

    assert trained.policy.counter == Counter(count=12, is_closed=True)  # 3 times 4 rollouts


def test_contract_check_names_a_nested_component_that_is_not_saved():
    testing.check_policy(CountingOptions())
    testing.check_policy(CountingOptions(method="part"))
    with pytest.raises(AssertionError, match=r"nested Counter.*context\.build"):
        testing.check_policy(CountingOptions(method="detached"))


@pytest.mark.parametrize("iteration_number", [1, 2])
def test_copy_made_by_an_observer_holds_that_iterations_policy(iteration_number, tmp_path):
    class CopyingObserver(dlx.Observer):
        def on_iteration(self, iteration):
            shutil.copytree(tmp_path / "run", tmp_path / str(iteration.number))

    dlx.run(load_corridor_spec(), out=tmp_path / "run", observers=[CopyingObserver()])

    copy = dlx.storage.RunDirectory(tmp_path / str(iteration_number))
    assert copy.load_inference_state()["progress"]["dialogues"] == 50 * iteration_number


def load_faulty_spec(*, reward=0.0, metric=0.0):
    class Episodes(testing.corridor.CorridorEpisodes):
        def step(self, batch_indices, actions):
            step = super().step(batch_indices, actions)
            return step._replace(reward=step.reward + reward)

        def measures(self, batch_indices):
            return super().measures(batch_indices) | {"extra": np.full(len(batch_indices), metric)}

    @attrs.frozen
    class Faulty(testing.Corridor):
        def start(self, seeds):
            return Episodes(seeds)

        @dlx.hookimpl
        def dlx_simulators(self):
            return {"faulty": Faulty}

    return load_corridor_spec({"simulator.use": "faulty"}, [Faulty()])


@pytest.mark.parametrize("reward", [np.nan, -np.inf])
def test_non_finite_reward_is_an_error_that_names_the_simulator(reward, tmp_path):
    with pytest.raises(dlx.RunError, match=rf"simulator \(toy corridor\).* reward {reward}"):
        dlx.run(load_faulty_spec(reward=reward), out=tmp_path)


def test_undefined_metric_is_written_as_null(tmp_path):
    dlx.run(load_faulty_spec(metric=np.nan), out=tmp_path)

    summary = json.loads((tmp_path / "summary.json").read_text(), parse_constant=pytest.fail)
    assert summary["test"]["extra"] is None
    assert len(dlx.storage.RunDirectory(tmp_path).read_metrics()) == 3


@pytest.mark.parametrize(
    "error",
    [FileNotFoundError(errno.ENOENT, "No such file", "lexicon.txt"), TimeoutError("no reply")],
)
def test_os_error_in_a_plugin_is_not_blamed_on_the_run_directory(error, tmp_path):
    class FailingObserver(dlx.Observer):
        def on_wave(self, dialogue_count):
            raise error

    with pytest.raises(dlx.RunError, match=rf"^(lexicon.txt: No such file|no reply).*{__name__}"):
        dlx.run(load_corridor_spec(), out=tmp_path, observers=[FailingObserver()])


@pytest.mark.parametrize("command", [["eval", "RUN", "--json"], ["plugins"]])
def test_full_standard_output_gives_one_message(command, tmp_path):
    invoke_cli("run", HANDCRAFTED, "--set", "run.test_dialogues=5", "--out", tmp_path)
    arguments = [tmp_path if argument == "RUN" else argument for argument in command]

    def redirect_output():
        os.dup2(os.open("/dev/full", os.O_WRONLY), 1)

    status, output = wait_for_process(spawn_cli(*arguments, preexec_fn=redirect_output))

    assert (status, output) == (1, "error: cannot write the output: No space left on device.\n")
