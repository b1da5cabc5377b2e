"""The DQN learner: replay, gradient updates and checkpoints."""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor, nn

import dlx
from dlx_dqn.loss import compute_td_loss, create_target_function
from dlx_dqn.memory import estimate_checkpoint_memory
from dlx_dqn.modules import build_component, export_modules, load_modules, select_modules
from dlx_dqn.parts import BoundedHead, Minibatch, TransitionHead
from dlx_dqn.plugin import Dqn
from dlx_dqn.policy import QPolicy
from dlx_dqn.schedule import UpdateSchedule
from dlx_dqn.target_network import TargetNetwork
from dlx_networks.device import move_to_device, raise_mmap_threshold
from dlx_networks.memory import convert_allocation_errors, validate_memory
from dlx_networks.modes import use_training_mode
from dlx_networks.optimizer import AdamW
from dlx_networks.serialization import export_tensors, load_tensors
from dlx_networks.threads import limit_threads
from dlx_networks.warm_start import load_initial_state

_MIN_SPLIT_PASS_SIZE = 2**25
"""The batch size times the parameter count from which it pays to divide an update's passes."""


class DqnLearner:
    """Trains an online Q-network on replayed transitions, against a target network."""

    def __init__(self, options: Dqn, context: dlx.Context) -> None:
        raise_mmap_threshold()
        self.options = options
        self.context = context
        self.online_policy = online = QPolicy.from_options(options, context, is_training=True)
        self._device = device = online.device
        online_modules = nn.ModuleDict(online.modules)
        _validate_batch_size(options.batch_size, online_modules)
        self.target_network = TargetNetwork(
            online_modules, period=options.target_period, rate=options.target_rate
        )
        target_modules: dict[str, Any] = dict(self.target_network.modules.items())
        self.target_policy = attrs.evolve(online, **target_modules)
        self._evaluation_policy, self._secondary_policy = self.online_policy, self.target_policy
        if options.tested == "target":
            self._evaluation_policy, self._secondary_policy = self.target_policy, self.online_policy

        target = build_component(context, "target", options.target, device)
        self._returns = (
            build_component(context, "returns", options.returns, device)
            if options.returns
            else None
        )
        self.update_modules = select_modules(target=target, returns=self._returns)
        self._is_deterministic = online.is_deterministic and not self.update_modules
        # Independent noise or newer batch statistics make the outputs differ even when synced,
        # and a `TransitionHead` would differentiate through the online network in its place.
        self.can_skip_target = self._is_deterministic and not (
            options.linear or isinstance(online.head, TransitionHead)
        )
        # The passes may then run in any order, and on any subset of the states.
        parameter_count = sum(parameter.numel() for parameter in online.network.parameters())
        self._splits_passes = (
            self.can_skip_target and options.batch_size * parameter_count >= _MIN_SPLIT_PASS_SIZE
        )
        self.compute_target = create_target_function(
            target, online.modules, skip_terminal=self._splits_passes
        )
        self._use_training_mode = (
            contextlib.nullcontext
            if online.is_deterministic
            else functools.partial(use_training_mode, online_modules)
        )
        self.precision = options.select_precision(device, context)
        # A batch replaces these two with tensors of each run's values.
        self.reward_scale, self.discount = options.reward_scale, options.discount
        self.is_always_synced = options.target_period == options.target_rate == 1
        self._parameters = [*nn.ModuleDict(online.modules | self.update_modules).parameters()]
        self.optimizer = AdamW(
            self._parameters,
            weight_decay=options.weight_decay,
            max_gradient_norm=options.max_gradient_norm,
        )
        self.schedule = UpdateSchedule(options)
        self.update_count = 0
        if options.start_from:
            load_initial_state(options.start_from, self, context)

    def select_policy(self, *, exploring: bool) -> QPolicy:
        """Return the policy that acts in training if `exploring`, and otherwise in evaluation."""
        return self.online_policy if exploring else self._evaluation_policy

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        return self.select_policy(exploring=turn.exploring).scores(turn)

    def learn(self, transitions: dlx.Transitions, progress: dlx.Progress) -> None:
        online = self.online_policy
        with (
            limit_threads(self.context.run.threads),
            contextlib.nullcontext() if self._is_deterministic else online.seed_layers(),
            convert_allocation_errors(),
            self.use_matmul_precision(),
        ):
            self.store_transitions(transitions)
            for _ in range(self.schedule.schedule_updates(progress)):
                self.update_networks()

    def store_transitions(self, transitions: dlx.Transitions) -> dlx.Transitions:
        """Add a rollout's `transitions` to the replay buffer, and return them as stored."""
        options, head = self.options, self.online_policy.head
        transitions = transitions.shift_rewards(options.reward_shift)
        transitions = transitions.fold_turn_ends(options.discount)
        if isinstance(head, BoundedHead):
            head.validate_returns(self._compute_scaled_returns(transitions))
        if self._returns:
            transitions = self._returns(transitions, options.discount)
        self.context.replay.add(transitions)
        return transitions

    @contextlib.contextmanager
    def use_matmul_precision(self) -> Iterator[None]:
        """Allow TensorFloat-32 matrix products within the context, if `precision` says so."""
        if self.precision != "tfloat32":
            yield
            return
        matmul = torch.backends.cuda.matmul
        previous, matmul.fp32_precision = matmul.fp32_precision, "tf32"
        try:
            yield
        finally:
            matmul.fp32_precision = previous

    def explain_missing_updates(self, progress: dlx.Progress) -> str:
        return self.schedule.explain_missing_updates(progress)

    @torch.no_grad()
    def _compute_scaled_returns(self, transitions: dlx.Transitions) -> dlx.Floats:
        """Return the [N] returns that `BoundedHead.validate_returns` describes."""
        bootstrap_values = np.zeros(transitions.size)
        if (is_truncated := transitions.last & (transitions.discount > 0)).any():
            features = move_to_device(transitions.next_features[is_truncated], self._device)
            action_mask = move_to_device(transitions.next_legal[is_truncated], self._device)
            estimate = self.online_policy.estimate_q(features, action_mask, use_noise=False)
            scores = estimate.compute_scores().masked_fill(~action_mask, -torch.inf)
            bootstrap_values[is_truncated] = scores.amax(dim=1).numpy(force=True)
        scaled = transitions._replace(reward=self.options.reward_scale * transitions.reward)
        return dlx.compute_discounted_returns(scaled, self.options.discount, bootstrap_values)

    def update_networks(self) -> None:
        """Apply one gradient update on a replay sample, then update the target network if due."""
        replay = self.context.replay
        sample = replay.sample(self.options.batch_size)
        losses, errors = self.compute_losses(sample.transitions)
        loss = losses @ move_to_device(sample.weights, self._device) / len(losses)
        # `item` synchronizes with a GPU, so the backward pass is enqueued first.
        gradients = self.optimizer.compute_gradients(loss)
        learning_rate = self.schedule.compute_learning_rate(self.update_count)
        self.optimizer.weight_decay = self.schedule.compute_weight_decay(self.update_count)
        self.record_update(loss.item())
        replay.update(sample.indices, errors.numpy(force=True))
        self.optimizer.apply_gradients(gradients, learning_rate)
        self.target_network.update_parameters(self.update_count)

    def record_update(self, loss: float) -> None:
        """Count an update and log its `loss`, or raise DivergenceError if that is not finite."""
        if not math.isfinite(loss):
            raise self._create_divergence_error("the loss")
        self.context.record("loss", loss)
        self.update_count += 1

    def compute_losses(self, transitions: dlx.Transitions) -> tuple[Tensor, Tensor]:
        """Return the [B] TD losses and the [B] non-negative errors.

        Args:
            transitions: B transitions as the replay buffer stores them, with unscaled rewards.
        """
        device = self._device
        batch = Minibatch(
            features=move_to_device(transitions.features, device),
            action_mask=move_to_device(transitions.legal, device),
            action=move_to_device(transitions.action, device),
            reward=move_to_device(self.reward_scale * transitions.reward, device),
            discount=move_to_device(self.discount * transitions.discount, device),
            next_features=move_to_device(transitions.next_features, device),
            next_action_mask=move_to_device(transitions.next_legal, device),
        )
        outputs_are_equal = self.can_skip_target and self.target_network.is_synced(
            self.update_count
        )
        return compute_td_loss(
            batch,
            self.online_policy.estimate_q,
            None if outputs_are_equal else self.target_policy.estimate_q,
            self.compute_target,
            use_bfloat16=self.precision == "bfloat16",
            use_training_mode=self._use_training_mode,
            is_concurrent=self._splits_passes,
        )

    def save(self) -> dlx.StateDict:
        if not all(parameter.isfinite().all() for parameter in self._parameters):
            raise self._create_divergence_error("a network parameter")
        validate_memory(estimate_checkpoint_memory(self.context, self.online_policy.network))
        return {
            **self._evaluation_policy.save(),
            **export_modules(self.update_modules),
            "training": {
                **export_modules(self._secondary_policy.modules, "other_"),
                "optimizer": export_tensors(self.optimizer.state_dict()),
                "updates": self.update_count,
                "updates_due": self.schedule.scheduled_count,
            },
        }

    def restore(self, state: dlx.StateDict) -> None:
        self._evaluation_policy.restore(state)
        self._secondary_policy.restore(state)
        load_modules(self.update_modules, state)
        if training := state.get("training"):
            load_modules(self._secondary_policy.modules, training, "other_")
            load_tensors(self.optimizer.state_dict(), training["optimizer"])
            self.update_count = training["updates"]
            self.schedule.scheduled_count = training["updates_due"]

    def _create_divergence_error(self, quantity: str) -> dlx.DivergenceError:
        suggestion = "Lower policy.learning_rate or policy.reward_scale."
        return dlx.DivergenceError(quantity, f"{self.update_count:,} updates", suggestion)


def _validate_batch_size(batch_size: int, modules: nn.Module) -> None:
    if batch_size == 1 and any(isinstance(each, nn.BatchNorm1d) for each in modules.modules()):
        raise dlx.InputError(
            "policy.batch_size is 1, but policy.network uses batch normalization. "
            "Set it to at least 2."
        )
