"""Estimates of the memory that training requires."""

from torch import nn

import dlx
from dlx_dqn.parts import Head, LinearHead
from dlx_dqn.plugin import Dqn
from dlx_networks.memory import (
    CHECKPOINT_COPY_COUNT,
    FLOAT_SIZE,
    count_activations,
    count_parameter_bytes,
)

PARAMETER_COPY_COUNT = 4  # the online and the target network, and Adam's two moments


def estimate_training_memory(
    options: Dqn, context: dlx.Context, network: nn.Module, head: Head
) -> dict[str, int]:
    """Return the bytes of host memory required, by the option that determines them.

    Args:
        options: Supplies `batch_size` and `device`.
        context: Supplies the feature layout, the actions and the replay buffer.
        network: The online network, possibly on the meta device.
        head: The head.
    """
    output_count = head.width * (1 if isinstance(head, LinearHead) else len(context.actions))
    activation_count = count_activations(network) + output_count
    activation_bytes = FLOAT_SIZE * activation_count if options.device == "cpu" else 0
    transition_bytes = estimate_transition_bytes(context)
    return estimate_checkpoint_memory(context, network) | {
        f"{context.name}.batch_size": options.batch_size * (transition_bytes + activation_bytes),
        # A run may never fill the buffer, so its copies are counted only by each checkpoint.
        "replay.capacity": getattr(context.replay, "capacity", 0) * transition_bytes,
    }


def estimate_checkpoint_memory(context: dlx.Context, network: nn.Module) -> dict[str, int]:
    """Return the bytes that writing a checkpoint requires, by the option that determines them.

    Args:
        context: Supplies the feature layout, the actions and the replay buffer.
        network: The online network.
    """
    network_bytes = PARAMETER_COPY_COUNT * count_parameter_bytes(network)
    replay_bytes = len(context.replay) * estimate_transition_bytes(context)
    return {
        f"{context.name}.network": CHECKPOINT_COPY_COUNT * network_bytes,
        "replay.capacity": CHECKPOINT_COPY_COUNT * replay_bytes,
    }


def estimate_transition_bytes(context: dlx.Context) -> int:
    """Return the size of the two feature vectors and the two action masks of a transition."""
    return 2 * (FLOAT_SIZE * context.layout.size + len(context.actions))
