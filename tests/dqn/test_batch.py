"""Batched DQN runs, against the same runs trained singly."""

import functools

import attrs
import numpy as np
import pytest
import torch
from dqn.factories import RAINBOW_METHODS, load_small_spec
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import dlx
from dlx.storage import RunDirectory
from dlx.training.batching import BatchMember, serve_requests
from dlx.training.trainer import Trainer
from dlx_dqn.batch import graphs
from dlx_dqn.batch.learner import create_batch
from dlx_dqn.batch.replay import DeviceReplay
from dlx_dqn.plugin import Dqn
from support import SPECS

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU is available")

COMMON_OVERRIDES = {
    "policy.precision": "float32",
    "policy.warm_up": 0,
    "policy.learning_rate": 0.003,
    "replay.capacity": 150,
    "run": {"iterations": 2, "train_dialogues": 12, "test_dialogues": 4, "parallel": 4},
}
# The runs differ in every per-run option, so some updates are due for only one or two of them.
PER_RUN_OVERRIDES = [
    {
        "policy.weight_decay": 0.5,
        "policy.weight_decay_half_life": 2,
        "policy.half_life": 3,
        "policy.target_rate": 0.3,
    },
    {"policy.updates_per_dialogue": 1, "policy.max_gradient_norm": 0.05, "policy.discount": 0.5},
    {"policy.warm_up": 60, "policy.reward_scale": 0.2, "policy.target_period": 2},
]


class CustomNetwork(nn.Module):
    def __init__(self, spec, layer):
        super().__init__()
        self.first, self.second = nn.Linear(spec.layout.size, 8), nn.Linear(8, len(spec.actions))
        self.layer = {
            "batch_norm": lambda: nn.BatchNorm1d(8),
            "dropout": nn.Dropout,
            "numpy": lambda: lambda hidden: hidden * float(hidden.detach().numpy().max()),
            "unregistered": lambda: torch.rand(8).mul,
        }[layer]()

    def forward(self, features):
        return self.second(self.layer(self.first(features).tanh()))[:, :, None]


@attrs.frozen
class Custom:
    layer: str

    def build(self, spec):
        return CustomNetwork(spec, self.layer)


class OffsetTarget(nn.Module):
    def __init__(self):
        super().__init__()
        self.offset = nn.Parameter(torch.randn(1))

    def forward(self, online_q, target_q):
        return online_q.gather_outputs(target_q.select_greedy_actions()) + self.offset


@attrs.frozen
class Offset:
    def build(self, context):
        return OffsetTarget()


class Plugin:
    @dlx.hookimpl
    def dlx_components(self):
        return {"network": {"custom": Custom}, "target": {"offset": Offset}}


class OperatorRecording(TorchDispatchMode):
    """A CUDA graph on the CPU: it replays operators on the same tensors, and no Python code."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        # A GPU would have to synchronize for the first two, and to copy from the host for the last.
        assert torch.Tag.data_dependent_output not in operator.tags, operator
        assert torch.Tag.dynamic_output_shape not in operator.tags, operator
        assert operator is not torch.ops.aten.lift_fresh.default
        result = operator(*args, **(kwargs or {}))
        if not operator.is_view:
            self.calls.append((functools.partial(operator, *args, **(kwargs or {})), result))
        return result

    @torch.no_grad()
    def replay(self):
        for call, recorded in self.calls:
            for old, new in zip(tree_leaves(recorded), tree_leaves(call()), strict=True):
                if old is not None and old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def replay_recording(cache, key, function):
    """Replace `GraphCache.call`."""
    if key in cache._graphs:
        cache._graphs[key].replay()
    else:
        with cache._graphs.setdefault(key, OperatorRecording()):
            function()


def load_specs(methods=(), overrides=None, per_run_overrides=({}, {}, {})):
    return [
        load_small_spec(
            methods, COMMON_OVERRIDES | (overrides or {}) | own | {"run.seed": seed}, [Plugin()]
        )
        for seed, own in enumerate(per_run_overrides, 1)
    ]


def select_layer(layer):
    return {"policy.network": {"use": "custom", "layer": layer}}


def assert_states_close(actual, expected, tolerance):
    actual, expected = (dict(dlx.flatten_mapping(state)) for state in (actual, expected))
    assert actual.keys() == expected.keys()
    for key, value in expected.items():
        if isinstance(value, np.ndarray | float | list):
            np.testing.assert_allclose(actual[key], value, tolerance, tolerance, err_msg=key)
        else:
            assert actual[key] == value, key


def run_batch(specs, directory, **keywords):
    jobs = [dlx.BatchJob(spec, directory / str(spec.run.seed)) for spec in specs]
    return dlx.run_batch(jobs, **keywords)


def read_weights(directory):
    return RunDirectory(directory).load_inference_state()["policy"]


@pytest.mark.parametrize(
    ("device", "is_accelerated"),
    [("cpu", False), ("cpu", True), pytest.param("cuda", True, marks=requires_gpu)],
    ids=["host", "device", "gpu"],
)
@pytest.mark.parametrize(
    ("methods", "overrides"),
    [
        (RAINBOW_METHODS, {}),
        (("categorical", "n-step"), {"policy.head.low": -20, "policy.head.high": 20}),
        (("double",), select_layer("batch_norm")),
        ((), {"policy.target": "offset"}),
    ],
    ids=["rainbow", "categorical", "batch_norm", "module_target"],
)
def test_batch_reaches_the_checkpoint_state_of_single_runs(
    methods, overrides, device, is_accelerated, monkeypatch
):
    monkeypatch.setattr(graphs, "EAGER_CALL_COUNT", 1)
    if is_accelerated and device == "cpu":
        monkeypatch.setattr(graphs.GraphCache, "call", replay_recording)
    specs = load_specs(methods, overrides | {"policy.device": device}, PER_RUN_OVERRIDES)
    singles, trainers = ([Trainer(spec) for spec in specs] for _ in range(2))
    for trainer in (singles[0], trainers[0]):  # The batch continues from any state.
        trainer.train(4)
    learners = [trainer.components.policy for trainer in trainers]
    batch = create_batch(learners, is_accelerated=is_accelerated)
    assert isinstance(batch._replay, DeviceReplay) == (
        is_accelerated or "prioritized" not in methods
    )
    requests = {}
    for index, trainer in enumerate(trainers):

        def submit_request(request, index=index):
            if isinstance(request, dlx.Turn):
                return serve_requests(batch, {index: request})[index]
            return requests.update({index: request})

        trainer.join_batch(BatchMember(batch, index, 3, submit_request))

    for _ in range(5):
        for trainer in (*singles, *trainers):
            trainer.train(4)
        assert batch.learn(requests) == {}

    assert bool(batch._update_graphs._graphs) == is_accelerated
    assert len({learner.update_count for learner in learners} - {0}) == 3
    for trainer, single in zip(trainers, singles, strict=True):
        actual, expected = trainer.save(), single.save()
        # A single run seeds torch from this stream, in case an unknown layer is stochastic.
        del actual["generators"]["policy"], expected["generators"]["policy"]
        assert_states_close(actual, expected, 2e-4)


@pytest.mark.parametrize("spec_name", ["slotnet_lap", "rainbow_lap"])
def test_first_loss_and_gradients_match_single_runs_across_environments(spec_name):
    overrides = {"simulator.domain": "cr", "policy.warm_up": 10**6, "policy.precision": "float32"}
    trainers = [
        Trainer(
            dlx.load_spec(
                SPECS / f"{spec_name}.toml", overrides | {"run.seed": n, "simulator.environment": n}
            )
        )
        for n in (1, 4)
    ]
    learners, samples = [trainer.components.policy for trainer in trainers], []
    for trainer in trainers:
        trainer.train(8)
        samples.append(trainer.components.replay.sample(32).transitions)
    batch = create_batch(learners, is_accelerated=False)

    columns = [torch.as_tensor(np.stack(column)) for column in zip(*samples, strict=True)]
    losses, _ = batch._functions.compute_losses(columns)
    gradients = batch._state._split(batch._state.compute_gradients(losses.mean(dim=1)))

    for index, (learner, sample) in enumerate(zip(learners, samples, strict=True)):
        expected, _ = learner.compute_losses(sample)
        torch.testing.assert_close(losses[index], expected)
        parameters = [*learner.online_policy.network.parameters()]
        expected_gradients = torch.autograd.grad(expected.mean(), parameters)
        for actual, gradient in zip(gradients, expected_gradients, strict=True):
            assert (actual[index] - gradient).norm() <= 1e-5 * gradient.norm() + 1e-7


@pytest.mark.parametrize(
    "overrides",
    [*map(select_layer, ("dropout", "numpy", "unregistered")), {"policy.linear": "noisy"}],
    ids=["dropout", "numpy", "unregistered", "noisy"],
)
def test_runs_that_cannot_be_batched_train_exactly_as_single_runs(overrides, tmp_path):
    specs = load_specs(overrides=overrides)[:2]

    results = run_batch(specs, tmp_path)

    for spec, result in zip(specs, results, strict=True):
        single = dlx.run(spec, out=tmp_path / f"single{spec.run.seed}")
        assert result.batch_runs is None
        assert_states_close(read_weights(result.directory), read_weights(single.directory), 0)


def test_only_runs_with_equal_shapes_share_a_batch(tmp_path):
    specs = load_specs(per_run_overrides=[{}, {"policy.network.hidden": [5]}, {}])

    results = run_batch(specs, tmp_path)

    assert [result.batch_runs for result in results] == [2, 1, 2]
    directory = RunDirectory(results[0].directory)
    assert directory.read_summary()["batch_runs"] == directory.read_metrics()[0]["batch_runs"] == 2
    assert dlx.evaluate(directory.path, plugins=specs[0].plugins).test == results[0].test


@pytest.mark.parametrize("is_accelerated", [False, True], ids=["host", "device"])
def test_diverging_run_fails_without_changing_the_others(tmp_path, monkeypatch, is_accelerated):
    monkeypatch.setattr(Dqn, "is_accelerated", is_accelerated)
    specs = load_specs(["prioritized"], None, [{}, {"policy.learning_rate": 1e30}])

    healthy, diverged = run_batch(specs, tmp_path)

    assert isinstance(diverged, dlx.DivergenceError)
    (alone,) = run_batch(specs[:1], tmp_path / "alone")
    assert_states_close(read_weights(healthy.directory), read_weights(alone.directory), 0)


class Interrupter(dlx.Observer):
    def on_iteration(self, iteration):
        raise KeyboardInterrupt


def test_interrupted_batch_resumes_to_the_same_result_together_or_alone(tmp_path):
    specs = load_specs(RAINBOW_METHODS, None, PER_RUN_OVERRIDES)
    expected = run_batch(specs, tmp_path / "uninterrupted")
    # The first two runs have written a checkpoint by then, and the third has not.
    jobs = [
        dlx.BatchJob(spec, tmp_path / str(spec.run.seed), [Interrupter()] * (spec.run.seed == 2))
        for spec in specs
    ]
    with pytest.raises(KeyboardInterrupt):
        dlx.run_batch(jobs)
    assert [RunDirectory(job.out).checkpoint_file.exists() for job in jobs] == [True, True, False]

    results = [dlx.run(specs[0], out=jobs[0].out, resume=True)]
    results += run_batch(specs[1:], tmp_path, resume=True)

    for result, reference in zip(results, expected, strict=True):
        assert result.test == reference.test
        assert_states_close(read_weights(result.directory), read_weights(reference.directory), 0)
