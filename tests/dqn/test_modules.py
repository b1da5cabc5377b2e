"""Plugin networks with dropout or batch norm, and other components that are torch modules."""

import attrs
import numpy as np
import pytest
import torch
from dqn.factories import METHOD_OVERRIDES, compute_initial_scores, load_small_spec
from torch import nn
from torch.nn import functional

import dlx
from dlx.storage.checkpoint import extract_inference_state
from dlx.testing import check_spec
from dlx.training.trainer import Trainer
from dlx_dqn.loss import create_target_function
from dlx_dqn.scalar_head import ScalarHead
from support import FakePlugins


class FunctionalDropout(nn.Sequential):
    def forward(self, hidden):
        return functional.dropout(hidden, training=self.training)


LAYERS = {
    "dropout": nn.Dropout,
    "batch norm": lambda: nn.BatchNorm1d(16),
    "functional dropout": FunctionalDropout,
}


@attrs.frozen
class Regularized:
    layer: str = "dropout"

    def build(self, spec):
        shape = len(spec.actions), spec.action_output_size
        hidden_layers = nn.Linear(spec.layout.size, 16), LAYERS[self.layer](), nn.ReLU()
        return nn.Sequential(*hidden_layers, nn.Linear(16, np.prod(shape)), nn.Unflatten(1, shape))


class AffineHead(nn.Module):
    width = 2

    def __init__(self):
        super().__init__()
        self.projection = nn.Linear(2, 1)

    def scores(self, outputs):
        return self.projection(outputs).squeeze(-1)

    def loss(self, predicted, next_outputs, reward, discount):
        errors = reward + discount * self.scores(next_outputs).detach() - self.scores(predicted)
        return errors**2, errors.detach().abs()


class CountingHead(ScalarHead):
    """Counts its `loss` calls."""

    call_count = 0

    def loss(self, *arguments):
        self.call_count += 1
        return super().loss(*arguments)

    def save(self):
        return {"call_count": self.call_count}

    def restore(self, state):
        self.call_count = state["call_count"]


class OffsetTarget(nn.Module):
    def __init__(self):
        super().__init__()
        self.offset = nn.Parameter(torch.randn(1))

    def forward(self, online_q, target_q):
        return online_q.gather_outputs(target_q.select_greedy_actions()) + self.offset


def create_unregistered_head():
    head = ScalarHead(1.0)
    head.projection = nn.Linear(1, 1)
    return head


def define_options(create_component):
    @attrs.frozen
    class Options:
        def build(self, context):
            return create_component()

    return Options


HEADS = {
    "affine": define_options(AffineHead),
    "counting": define_options(lambda: CountingHead(1.0)),
    "unregistered": define_options(create_unregistered_head),
}
TARGETS = {"offset": define_options(OffsetTarget)}


class ModulePlugin:
    @dlx.hookimpl
    def dlx_components(self):
        return {"network": {"regularized": Regularized}, "head": HEADS, "target": TARGETS}


PLUGINS = [FakePlugins(), ModulePlugin()]


def load_spec(overrides):
    defaults = {"policy.warm_up": 0, "policy.precision": "float32", "run.iterations": 1}
    return load_small_spec(overrides=defaults | overrides, plugins=PLUGINS[1:])


def load_regularized_spec(layer, overrides=None):
    return load_spec({"policy.network": {"use": "regularized", "layer": layer}} | (overrides or {}))


@pytest.mark.parametrize("layer", LAYERS)
def test_regularized_network_is_deterministic_and_resumes(layer):
    check_spec(load_regularized_spec(layer), dialogues=16)


@pytest.mark.parametrize("layer", LAYERS)
def test_only_the_prediction_uses_training_mode(layer):
    trainer = Trainer(load_regularized_spec(layer))
    learner, modes = trainer.components.policy, set()
    for name in ("online_policy", "target_policy"):
        getattr(learner, name).network[1].register_forward_hook(
            lambda module, *_, name=name: modes.add(
                (name, torch.is_grad_enabled(), module.training)
            )
        )

    trainer.train(8)
    trainer.evaluate(1)

    assert modes == {
        ("online_policy", True, True),
        ("online_policy", False, False),
        ("target_policy", False, False),
    }


def test_dropout_leaves_the_global_rng_unchanged_and_varies_between_rollouts():
    host_state, seeds = torch.get_rng_state(), set()
    trainer = Trainer(load_regularized_spec("dropout", {"policy.head": "affine"}))
    trainer.components.policy.online_policy.network[1].register_forward_hook(
        lambda module, *_: seeds.add(torch.initial_seed()) if module.training else None
    )

    for _ in range(3):
        trainer.train(4)

    assert torch.equal(torch.get_rng_state(), host_state)
    assert len(seeds) == 3


def test_batch_norm_rejects_batch_size_1():
    with pytest.raises(dlx.InputError, match=r"policy\.batch_size is 1.*batch normalization"):
        Trainer(load_regularized_spec("batch norm", {"policy.batch_size": 1}))


@pytest.mark.parametrize("methods", [(), ("dueling", "noisy", "quantile")])
def test_shipped_networks_skip_mode_switches_and_seeding(methods, monkeypatch):
    trainer = Trainer(load_small_spec(methods, {"policy.warm_up": 0}))
    monkeypatch.delattr(nn.Module, "train")
    monkeypatch.delattr(torch.random, "fork_rng")

    trainer.train(8)

    assert trainer.components.policy.update_count == 4


COMPONENT_OVERRIDES = {
    "module head": {"policy.head": "affine"},
    "evaluated target head": {"policy.head": "affine", "policy.tested": "target"},
    "stateful head": {"policy.head": "counting"},
    "module target": {"policy.target": "offset"},
}


@pytest.mark.parametrize("name", COMPONENT_OVERRIDES)
def test_component_with_state_is_deterministic_and_resumes(name):
    check_spec(load_spec(COMPONENT_OVERRIDES[name]), dialogues=16)


def test_module_head_is_trained_and_mirrored_once_per_target_period():
    trainer = Trainer(load_spec({"policy.head": "affine", "policy.target_period": 3}))
    learner = trainer.components.policy
    online, target = (
        p.head.projection.weight for p in (learner.online_policy, learner.target_policy)
    )
    initial = online.tolist()

    trainer.train(4)
    assert online.tolist() != initial == target.tolist()
    trainer.train(2)
    assert online.tolist() == target.tolist()


@pytest.mark.parametrize("head", [{}, METHOD_OVERRIDES["quantile"]], ids=["scalar", "quantile"])
def test_module_target_is_trained_without_a_gradient_in_the_networks(head):
    trainer, reference = (Trainer(load_spec(head | {"policy.target": "offset"})) for _ in range(2))
    learner = trainer.components.policy
    offset = trainer.components.context.built_components["policy.target"].offset
    initial_offset = offset.item()
    target = reference.components.context.built_components["policy.target"]
    # A bound method is not a module, so it runs without gradients.
    reference.components.policy.compute_target = create_target_function(target.forward, {})

    for each in (trainer, reference):
        each.train(2)

    assert offset.item() != initial_offset == target.offset.item()
    np.testing.assert_equal(
        learner.save()["network"], reference.components.policy.save()["network"]
    )


@pytest.mark.parametrize("name", COMPONENT_OVERRIDES)
def test_inference_and_start_from_load_the_state_of_components(name, tmp_path):
    overrides = COMPONENT_OVERRIDES[name] | {"run.train_dialogues": 16}
    trainer = Trainer(load_spec(overrides))
    trainer.train(16)
    dlx.run(load_spec(overrides), out=tmp_path)

    loaded = dlx.load_policy(tmp_path, {"run.seed": 5}, plugins=PLUGINS)
    started = Trainer(load_spec(overrides | {"policy.start_from": tmp_path, "run.seed": 5}))

    started.progress = trainer.progress
    expected = extract_inference_state(trainer.save())
    np.testing.assert_equal(extract_inference_state(started.save()), expected)
    np.testing.assert_array_equal(
        compute_initial_scores(loaded.policy, exploring=False),
        compute_initial_scores(trainer.components.policy, exploring=False),
    )
    if name == "stateful head":
        assert loaded.policy.head.call_count == expected["policy.head"]["call_count"] == 8


def test_head_with_unregistered_parameters_is_rejected():
    with pytest.raises(dlx.InputError, match=r"policy\.head holds parameters.*torch\.nn\.Module"):
        Trainer(load_spec({"policy.head": "unregistered"}))
