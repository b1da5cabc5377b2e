"""The PPO learner: several epochs of minibatch updates on each rollout."""

import contextlib
import functools
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

import dlx
from dlx_networks.device import raise_mmap_threshold
from dlx_networks.memory import (
    CHECKPOINT_COPY_COUNT,
    FLOAT_SIZE,
    count_activations,
    count_parameter_bytes,
)
from dlx_networks.modes import use_training_mode
from dlx_networks.optimizer import AdamW
from dlx_networks.serialization import export_tensors, load_tensors
from dlx_networks.warm_start import load_initial_state
from dlx_ppo.advantages import compute_generalized_advantages
from dlx_ppo.loss import compute_clipped_surrogate_loss, compute_entropy, compute_log_probabilities
from dlx_ppo.plugin import Ppo
from dlx_ppo.policy import ActorCritic

PARAMETER_COPY_COUNT = 3  # the network and Adam's two moments


class Batch(NamedTuple):
    """B turns, with the targets that stay fixed during the epochs on their rollout."""

    features: Tensor  # [B, F]
    action_mask: Tensor  # [B, A]
    actions: Tensor  # [B, 1]
    behaviour_log_probabilities: Tensor  # [B]
    advantages: Tensor  # [B] standardized over the rollout
    value_targets: Tensor  # [B] λ-returns, in scaled reward units


class PpoLearner:
    """Trains an `ActorCritic` on each rollout, and keeps no experience between rollouts."""

    def __init__(self, options: Ppo, context: dlx.Context) -> None:
        raise_mmap_threshold()
        self._options = options
        self._context = context
        estimate_memory = functools.partial(_estimate_training_memory, options, context)
        self.policy = ActorCritic(options.network, context, estimate_memory)
        self._optimizer = AdamW(
            self.policy.network.parameters(),
            weight_decay=options.weight_decay,
            max_gradient_norm=options.max_gradient_norm,
        )
        self.update_count = 0
        if options.start_from:
            load_initial_state(options.start_from, self, context)

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        return self.policy.scores(turn)

    def learn(self, transitions: dlx.Transitions, progress: dlx.Progress) -> None:
        options = self._options
        learning_rate = self.compute_learning_rate(progress, int(transitions.last.sum()))
        # The remainder is spread over the minibatches, since a small one has a noisy gradient.
        minibatch_count = max(transitions.size // options.batch_size, 1)
        with self.policy.configure_torch():
            batch = self.build_batch(transitions)
            for _ in range(options.epochs):
                permutation = torch.as_tensor(self._context.rng.permutation(transitions.size))
                for indices in permutation.tensor_split(minibatch_count):
                    minibatch = Batch._make(column.index_select(0, indices) for column in batch)
                    self._update_network(minibatch, learning_rate)

    def explain_missing_updates(self, progress: dlx.Progress) -> str:
        return "Training had no dialogues. Raise run.train_dialogues."

    def compute_learning_rate(self, progress: dlx.Progress, dialogue_count: int) -> float:
        """Return the learning rate at the start of a rollout, so that the last one's is positive.

        Args:
            progress: Training progress, including the rollout.
            dialogue_count: Number of dialogues in the rollout.
        """
        if not self._options.anneal:
            return self._options.learning_rate
        fraction = (progress.dialogues - dialogue_count) / max(progress.total_dialogues, 1)
        return dlx.interpolate_linear(self._options.learning_rate, 0.0, fraction)

    @torch.no_grad()
    def build_batch(self, transitions: dlx.Transitions) -> Batch:
        """Compute the targets of a rollout.

        Args:
            transitions: Complete dialogues that the current weights sampled, with unscaled rewards.
        """
        options = self._options
        features, action_mask = map(torch.as_tensor, (transitions.features, transitions.legal))
        actions = torch.as_tensor(transitions.action)[:, None]
        logits, values = self.policy.compute_outputs(features)
        log_probabilities = compute_log_probabilities(logits, action_mask).gather(1, actions)
        next_values = np.roll(values.numpy(), -1)  # correct except at the last turn of a dialogue
        final_features = torch.as_tensor(transitions.next_features[transitions.last])
        next_values[transitions.last] = self.policy.compute_outputs(final_features)[1].numpy()
        rewards = options.reward_scale * transitions.shift_rewards(options.reward_shift).reward
        advantages = torch.as_tensor(
            compute_generalized_advantages(
                transitions._replace(reward=rewards),
                options.discount,
                values.numpy(),
                next_values,
                gae_lambda=options.gae_lambda,
            ),
            dtype=torch.float32,
        )
        deviation, mean = torch.std_mean(advantages, correction=0)
        return Batch(
            features=features,
            action_mask=action_mask,
            actions=actions,
            behaviour_log_probabilities=log_probabilities.squeeze(1),
            advantages=(advantages - mean) / (deviation + 1e-8),
            value_targets=values + advantages,
        )

    def compute_loss(self, batch: Batch) -> Tensor:
        """Return the scalar loss of `batch`, and record its diagnostics."""
        options, policy = self._options, self.policy
        # Batch normalization has no statistics for a rollout of one turn.
        needs_mode = not policy.is_deterministic and len(batch.actions) > 1
        with use_training_mode(policy.network) if needs_mode else contextlib.nullcontext():
            logits, values = policy.compute_outputs(batch.features)
        log_probabilities = compute_log_probabilities(logits, batch.action_mask)
        action_log_probabilities = log_probabilities.gather(1, batch.actions).squeeze(1)
        ratios = (action_log_probabilities - batch.behaviour_log_probabilities).exp()
        policy_losses = compute_clipped_surrogate_loss(ratios, batch.advantages, options.clip_range)
        value_loss = nn.functional.mse_loss(values, batch.value_targets)
        entropy = compute_entropy(log_probabilities, batch.action_mask).mean()

        self._context.record("value_loss", value_loss.item())
        self._context.record("entropy", entropy.item())
        is_clipped = np.abs(ratios.numpy(force=True) - 1) > options.clip_range
        self._context.record("clip_fraction", is_clipped.mean())
        return (
            policy_losses.mean()
            + options.value_weight * value_loss
            - options.entropy_weight * entropy
        )

    def _update_network(self, batch: Batch, learning_rate: float) -> None:
        loss = self.compute_loss(batch)
        if not math.isfinite(loss_value := loss.item()):
            raise self._create_divergence_error("the loss")
        self._optimizer.apply_gradients(self._optimizer.compute_gradients(loss), learning_rate)
        self._context.record("loss", loss_value)
        self.update_count += 1

    def save(self) -> dlx.StateDict:
        if not all(parameter.isfinite().all() for parameter in self.policy.network.parameters()):
            raise self._create_divergence_error("a network parameter")
        optimizer_state = export_tensors(self._optimizer.state_dict())
        training = {"optimizer": optimizer_state, "updates": self.update_count}
        return self.policy.save() | {"training": training}

    def restore(self, state: dlx.StateDict) -> None:
        self.policy.restore(state)
        if training := state.get("training"):
            load_tensors(self._optimizer.state_dict(), training["optimizer"])
            self.update_count = training["updates"]

    def _create_divergence_error(self, quantity: str) -> dlx.DivergenceError:
        suggestion = "Lower policy.learning_rate or policy.reward_scale."
        return dlx.DivergenceError(quantity, f"{self.update_count:,} updates", suggestion)


def _estimate_training_memory(
    options: Ppo, context: dlx.Context, network: nn.Module
) -> dict[str, int]:
    """Return the bytes required, by the option that determines them."""
    network_bytes = PARAMETER_COPY_COUNT * count_parameter_bytes(network)
    turn_bytes = FLOAT_SIZE * (context.layout.size + count_activations(network))
    return {
        f"{context.name}.network": CHECKPOINT_COPY_COUNT * network_bytes,
        f"{context.name}.batch_size": options.batch_size * turn_bytes,
    }
