"""Action scoring with the actor-critic network, which is all that inference requires."""

import contextlib
from collections.abc import Iterator

import torch
from torch import Tensor

import dlx
from dlx_networks.builder import MemoryEstimator, build_seeded_network
from dlx_networks.memory import convert_allocation_errors
from dlx_networks.modes import is_deterministic, seed_global_rng
from dlx_networks.outputs import to_outputs
from dlx_networks.serialization import export_tensors, load_tensors
from dlx_networks.spec import NetworkOptions, NetworkSpec
from dlx_networks.threads import limit_threads

CPU = torch.device("cpu")


class ActorCritic:
    """A softmax policy and a critic that share one network.

    Args:
        options: The `network` component.
        context: Supplies the feature layout, the actions and the RNG stream.
        estimate_memory: As for `build_seeded_network`.
    """

    reads_only_features = True

    def __init__(
        self,
        options: NetworkOptions,
        context: dlx.Context,
        estimate_memory: MemoryEstimator | None = None,
    ) -> None:
        spec = NetworkSpec(
            layout=context.layout,
            actions=context.actions,
            action_output_size=1,
            state_output_size=1,
        )
        self._context = context
        self.network = build_seeded_network(options, spec, context.rng, CPU, estimate_memory)
        # With a separate stream, declaring a network deterministic changes no result.
        self._layer_rng = context.part("layers").rng
        self.is_deterministic = is_deterministic(self.network)

    def scores(self, turn: dlx.Turn) -> dlx.Floats:
        with self.configure_torch(), torch.inference_mode():
            logits = self.compute_outputs(torch.as_tensor(turn.features))[0].numpy(force=True)
        # The greedy legal action under Gumbel noise is a sample of the masked softmax.
        return self._context.rng.gumbel(logits) if turn.exploring else logits

    def compute_outputs(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the [B, A] unmasked logits and the [B] state values.

        Args:
            features: [B, F] state features.
        """
        outputs = to_outputs(self.network(features))
        return outputs.to_tensor().squeeze(2), outputs.state_values().squeeze(1)

    @contextlib.contextmanager
    def configure_torch(self) -> Iterator[None]:
        """Apply `run.threads`, seed the stochastic layers, and convert allocation errors."""
        seed_layers = (
            contextlib.nullcontext()
            if self.is_deterministic
            else seed_global_rng(self._layer_rng, CPU)
        )
        with limit_threads(self._context.run.threads), seed_layers, convert_allocation_errors():
            yield

    def save(self) -> dlx.StateDict:
        return {"network": export_tensors(self.network.state_dict())}

    def restore(self, state: dlx.StateDict) -> None:
        load_tensors(self.network.state_dict(), state.get("network", {}))
