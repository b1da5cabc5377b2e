"""CUDA graphs, which replay all kernel launches of a function in one call."""

import collections
import gc
import logging
from collections.abc import Callable, Hashable

import torch

EAGER_CALL_COUNT = 8
"""Calls before a capture. They initialize the libraries, and spare rare keys a graph."""

MAX_GRAPH_COUNT = 16

_logger = logging.getLogger(__name__)


class GraphCache:
    """Calls functions directly on a CPU, and through a CUDA graph per key on a GPU."""

    def __init__(self, device: torch.device) -> None:
        self._is_enabled = device.type == "cuda"
        self._call_counts: collections.Counter[Hashable] = collections.Counter()
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        if self._is_enabled:
            self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
            # No tensor outlives the call that allocates it, so the graphs can share memory.
            self._pool = torch.cuda.graph_pool_handle()

    def call(self, key: Hashable, function: Callable[[], None]) -> None:
        """Have the effect of `function()`.

        Args:
            key: Equal only for functions that do the same to the same tensors.
            function: Reads and writes existing tensors in place, and does not synchronize.
        """
        if key in self._graphs:
            self._graphs[key].replay()
        elif not self._is_enabled or len(self._graphs) == MAX_GRAPH_COUNT:
            function()
        elif self._call_counts[key] < EAGER_CALL_COUNT:
            self._call_counts[key] += 1
            # Autograd and cuBLAS keep state per stream, so this must be the capture's stream.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                function()
            torch.cuda.current_stream().wait_stream(self._stream)
        else:
            self._capture_graph(key, function)
            self.call(key, function)

    def _capture_graph(self, key: Hashable, function: Callable[[], None]) -> None:
        gc.collect()  # Destroying an earlier batch's graph during a capture would abort it.
        graph = torch.cuda.CUDAGraph()
        try:
            # The outer context restores the stream, which a failed capture does not.
            with torch.cuda.stream(self._stream), torch.cuda.graph(graph, self._pool, self._stream):
                function()
        except RuntimeError as error:  # A component may copy a tensor from the host in each call.
            _logger.warning("training without CUDA graphs, as the capture failed: %s", error)
            self._is_enabled = False
        else:
            self._graphs[key] = graph
