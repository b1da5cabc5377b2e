"""Action scoring with one Q-network, which is all that inference requires."""

import contextlib
import functools
from typing import Self

import attrs
import torch
from torch import Tensor, nn

import dlx
from dlx_dqn.memory import estimate_training_memory
from dlx_dqn.modules import build_component, export_modules, load_modules, select_modules
from dlx_dqn.parts import Head, QEstimate
from dlx_dqn.plugin import Dqn
from dlx_networks.builder import build_seeded_network
from dlx_networks.device import move_to_device, select_device
from dlx_networks.memory import convert_allocation_errors
from dlx_networks.modes import is_deterministic, seed_global_rng
from dlx_networks.spec import LinearFactory, NetworkSpec
from dlx_networks.threads import limit_threads


@attrs.frozen
class QPolicy:
    """A policy that scores actions with a Q-network and its head, in evaluation mode."""

    reads_only_features = True

    network: nn.Module
    head: Head
    linear: LinearFactory | None
    device: torch.device
    context: dlx.Context
    is_deterministic: bool  # whether the modules are independent of the mode and of torch's RNG

    @classmethod
    def from_options(cls, options: Dqn, context: dlx.Context, *, is_training: bool) -> Self:
        """Build a policy with newly initialized parameters.

        Args:
            options: Supplies `network`, `head`, `linear` and `device`.
            context: Supplies the feature layout, the actions and the RNG streams.
            is_training: Whether it is a learner's, which requires the device and more memory.
        """
        device = select_device(options.device, is_training=is_training)
        head = build_component(context, "head", options.head, device)
        linear = (
            build_component(context, "linear", options.linear, device) if options.linear else None
        )
        spec = NetworkSpec(
            layout=context.layout,
            actions=context.actions,
            action_output_size=head.width,
            linear=linear or nn.Linear,
        )
        estimate_memory = functools.partial(estimate_training_memory, options, context, head=head)
        network = build_seeded_network(
            options.network, spec, context.rng, device, estimate_memory if is_training else None
        )
        deterministic = is_deterministic(network) and not select_modules(head=head, linear=linear)
        return cls(network, head, linear, device, context, deterministic)

    @property
    def modules(self) -> dict[str, nn.Module]:
        """The attributes that are modules. Their names are checkpoint keys."""
        return select_modules(network=self.network, head=self.head, linear=self.linear)

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        with (
            limit_threads(self.context.run.threads),
            contextlib.nullcontext() if self.is_deterministic else self.seed_layers(),
            torch.inference_mode(),
            convert_allocation_errors(),
        ):
            features = move_to_device(turn.features, self.device)
            action_mask = move_to_device(turn.legal, self.device)
            estimate = self.estimate_q(features, action_mask, use_noise=turn.exploring)
            return estimate.compute_scores().numpy(force=True)

    def seed_layers(self) -> contextlib.AbstractContextManager[None]:
        """Return a context in which layers that use torch's RNG follow the policy's stream."""
        return seed_global_rng(self.context.rng, self.device)

    def estimate_q(
        self, features: Tensor, action_mask: Tensor, *, use_noise: bool = True
    ) -> QEstimate:
        """Return lazy Q-value estimates, which are valid until the next call changes the noise.

        Args:
            features: [B, F] state features.
            action_mask: [B, A] allowed actions.
            use_noise: Whether stochastic layers sample new noise or use their mean parameters.
        """
        if self.linear:
            self.linear.set_noise(self.network, on=use_noise)
        return QEstimate(self.network, self.head, features, action_mask)

    def save(self) -> dlx.StateDict:
        return export_modules(self.modules)

    def restore(self, state: dlx.StateDict) -> None:
        # Only the network is required: `start_from` may name a run with another head.
        load_modules(self.modules, {"network": {}} | state)
