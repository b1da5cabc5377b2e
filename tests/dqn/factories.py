"""DQN specs on the corridor task, learners with constant outputs, and fixed transitions."""

import numpy as np
import torch

import dlx
from dlx.training.trainer import Trainer
from support import load_corridor_spec

LINEAR_DQN_OVERRIDES = {
    "policy": {"use": "dqn", "network": {"use": "mlp", "hidden": []}, "precision": "float32"},
    "policy.discount": 0.5,
    "policy.reward_scale": 0.1,
    "replay.use": "uniform",
}
SMALL_DQN_OVERRIDES = {
    "policy": {"use": "dqn", "warm_up": 100, "batch_size": 32, "learning_rate": 0.01},
    "policy.network": {"use": "mlp", "hidden": [16]},
    "policy.discount": 0.9,
    "replay.use": "uniform",
    "selector": {"start": 1.0, "end": 0.0},
}
METHOD_OVERRIDES = {
    "prioritized": {"replay.use": "prioritized"},
    "double": {"policy.target": "double"},
    "dueling": {"policy.network": {"use": "dueling", "shared": [16], "value": [], "advantage": []}},
    "quantile": {"policy.head": {"use": "quantile", "atoms": 4}},
    "n-step": {"policy.returns": {"use": "n-step", "steps": 3}},
    "noisy": {"policy.linear": {"use": "noisy"}},
    "categorical": {"policy.head": {"use": "categorical"}},
}
RAINBOW_METHODS = ("prioritized", "double", "dueling", "quantile")


def load_small_spec(methods=(), overrides=None, plugins=()):
    """Load a small DQN on the corridor task, with the named entries of `METHOD_OVERRIDES`."""
    merged = {key: value for name in methods for key, value in METHOD_OVERRIDES[name].items()}
    return load_corridor_spec(SMALL_DQN_OVERRIDES | merged | (overrides or {}), plugins)


def create_linear_trainer(overrides=None):
    return Trainer(load_corridor_spec(LINEAR_DQN_OVERRIDES | (overrides or {})))


def create_constant_learner(overrides=None, online_outputs=(1, 5, 3), target_outputs=(8, 2, 4)):
    """Create a learner whose networks return these outputs for the 3 actions in every state."""
    learner = create_linear_trainer(overrides).components.policy
    for policy, outputs in [
        (learner.online_policy, online_outputs),
        (learner.target_policy, target_outputs),
    ]:
        policy.network[0].linear.weight.data.zero_()
        policy.network[0].linear.bias.data = torch.tensor(outputs, dtype=torch.float32).flatten()
    learner.update_count = 1  # At 0, the learner assumes that the two networks are equal.
    return learner


def create_transition(next_action_mask=(True, True, True), discount=1.0):
    """Create one transition whose only allowed action, 0, has reward 10, or 1 after scaling."""
    features = np.zeros((1, 6), dtype=np.float32)
    return dlx.Transitions(
        features=features,
        legal=np.array([[True, False, False]]),
        action=np.array([0]),
        reward=np.float32([10]),
        discount=np.float32([discount]),
        next_features=features,
        next_legal=np.array([next_action_mask]),
        last=np.array([True]),
    )


def compute_initial_scores(policy, *, exploring):
    """Return the [3] action scores of `policy` in the corridor's initial state."""
    context = dlx.build_task_context(load_corridor_spec())
    dialogues, batch_indices = context.simulator.start(np.zeros(1, np.uint64)), np.arange(1)
    turn = dlx.Turn(
        state=dialogues.state(batch_indices),
        legal=dialogues.legal(batch_indices),
        exploring=exploring,
        progress=dlx.Progress(total_dialogues=0),
        encoder=context.encoder,
    )
    return policy.scores(turn)[0]
