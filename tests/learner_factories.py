"""Trainers, transitions and turns for unit tests of learners."""

import numpy as np

import dlx
from dlx.training.trainer import Trainer
from support import load_corridor_spec

FEATURE_COUNT, ACTION_COUNT = 6, 3  # of the corridor task


class IdentityEncoder:
    def encode(self, state):
        return state


def build_policy(name, **options):
    return build_trainer(name, **options).components.policy


def build_trainer(name, **options):
    overrides = {"policy": {"use": name, **options}, "selector": {"use": "greedy"}}
    return Trainer(load_corridor_spec(overrides))


def generate_transitions(lengths):
    """Return terminated dialogues of the given `lengths`, with dense features and random masks."""
    rng, size = np.random.default_rng(0), sum(lengths)
    features = rng.normal(size=(size, FEATURE_COUNT)).astype(np.float32)
    action, last = (
        rng.integers(ACTION_COUNT, size=size),
        np.isin(range(size), np.cumsum(lengths) - 1),
    )
    legal = (rng.random((size, ACTION_COUNT)) < 0.7) | np.eye(ACTION_COUNT, dtype=bool)[action]
    reward = rng.normal(size=size).astype(np.float32)
    next_inputs = np.roll(features, -1, axis=0), np.roll(legal, -1, axis=0)
    return dlx.Transitions(features, legal, action, reward, np.float32(~last), *next_inputs, last)


def train_on_transitions(policy, transitions):
    """Call `policy.learn` as if `transitions` were all the experience of a run."""
    count = int(transitions.last.sum())
    progress = dlx.Progress(dialogues=count, steps=transitions.size, total_dialogues=count)
    policy.learn(transitions, progress)


def compute_scores(policy, features, *, exploring=False, action_count=ACTION_COUNT):
    """Return the scores of `policy` for [D, F] `features`, with every action legal."""
    turn = dlx.Turn(
        state=features,
        legal=np.ones((len(features), action_count), dtype=bool),
        exploring=exploring,
        progress=dlx.Progress(total_dialogues=0),
        encoder=IdentityEncoder(),
    )
    return policy.scores(turn)
