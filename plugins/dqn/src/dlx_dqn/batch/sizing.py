"""The number of runs per batch that a sweep chooses by default."""

import attrs
import torch

import dlx
from dlx_dqn.memory import estimate_transition_bytes
from dlx_dqn.plugin import Dqn
from dlx_dqn.policy import QPolicy
from dlx_networks.memory import FLOAT_SIZE, count_parameter_bytes, get_memory_limit

MAX_CPU_RUNS = 10
MAX_GPU_RUNS = 20
MAX_CPU_PARAMETER_COUNT = 100_000
"""Above this, matrix products outweigh the overhead per operation that a batch shares."""

PARAMETER_COPY_COUNT = 24  # the learner's and the batch's state, and activations of similar size
MEMORY_FRACTION = 0.5


def select_batch_size(options: Dqn, capacity: int, context: dlx.Context, worker_count: int) -> int:
    """Return the most runs that are worth batching and that fit in memory.

    Args:
        options: The learner's options.
        capacity: The size of each replay buffer, in transitions.
        context: Has the simulator and the encoder.
        worker_count: The number of processes that each hold a batch.
    """
    host_options = attrs.evolve(options, device="cpu")
    policy = QPolicy.from_options(host_options, context.part("policy"), is_training=False)
    parameter_bytes, memory = count_parameter_bytes(policy.network), get_memory_limit()
    if options.is_accelerated and torch.cuda.is_available():
        limit, memory = MAX_GPU_RUNS, min(memory, torch.cuda.get_device_properties().total_memory)
    else:
        limit = MAX_CPU_RUNS if parameter_bytes <= FLOAT_SIZE * MAX_CPU_PARAMETER_COUNT else 1
    replay_copy_count = 1 if options.is_accelerated else 2  # A GPU holds the batch's own copy.
    run_bytes = (
        PARAMETER_COPY_COUNT * parameter_bytes
        + replay_copy_count * capacity * estimate_transition_bytes(context)
    )
    return max(1, int(min(limit, MEMORY_FRACTION * memory / worker_count / run_bytes)))
