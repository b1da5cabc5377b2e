"""The network that shares its parameters between slots.

In shapes, B is the batch size, K the slot count, H `slot_units`, A the action count, W the number
of outputs per action and S the number of outputs per state.
"""

import itertools
import math

import torch
from torch import Tensor, nn

from dlx_networks.layers import build_hidden_layers
from dlx_networks.modes import mark_deterministic
from dlx_networks.outputs import Outputs, split_outputs
from dlx_networks.spec import NetworkSpec
from dlx_slotnet.fused import FeatureLayout, compute_fused_outputs, supports_fused_outputs
from dlx_slotnet.plugin import Slotnet


class SlotNetwork(nn.Module):
    """Scores each slot's actions from its embedding and from a context pooled over all slots.

    The context alone determines the outputs of actions without a slot, and the state outputs.
    """

    output_order: Tensor

    def __init__(self, options: Slotnet, spec: NetworkSpec) -> None:
        super().__init__()
        layout, actions, embedding_size = spec.layout, spec.actions, options.slot_units
        slot_shape = layout.blocks["slots"]
        self._layout = FeatureLayout(
            layout.get_slice("slots"), slot_shape, layout.get_slice("general"), layout.is_padded
        )
        self._action_shape = len(actions), spec.action_output_size
        self._has_state_outputs = spec.state_output_size > 0

        slots = dict.fromkeys(action.slot for action in actions if action.slot is not None)
        slot_kinds = dict.fromkeys(action.kind for action in actions if action.slot is not None)
        global_kinds = [action.kind for action in actions if action.slot is None]
        computed = [*itertools.product(slots, slot_kinds), *itertools.product([None], global_kinds)]
        action_order = [computed.index((action.slot, action.kind)) for action in actions]
        # Reordering columns in blocks is faster than reordering them one by one.
        self._block_size = math.gcd(spec.action_output_size, spec.state_output_size)
        output_order = _compute_block_order(spec, action_order, len(computed), self._block_size)
        # The order depends on the domain, so checkpoints omit it.
        self.register_buffer("output_order", output_order, persistent=False)

        sizes = [embedding_size + layout.blocks["general"][0], *options.summary]
        slot_output_size = len(slot_kinds) * spec.action_output_size
        global_output_size = len(global_kinds) * spec.action_output_size + spec.state_output_size
        # The attribute names are checkpoint keys: `code` embeds a slot, `summary` is the context.
        self.code = build_hidden_layers(spec, slot_shape[1], [embedding_size])
        self.summary = build_hidden_layers(spec, sizes[0], sizes[1:])
        self.gate = spec.linear(sizes[-1], embedding_size)
        self.slot_actions = spec.linear(embedding_size, slot_output_size)
        self.all_kinds = spec.linear(sizes[-1], slot_output_size + global_output_size)
        self._layers = tuple(each for each in self.modules() if isinstance(each, nn.Linear))
        # A subclass of `nn.Linear` may have its own `forward`.
        self._is_fusable = spec.action_output_size == 1 and spec.linear is nn.Linear

    @mark_deterministic
    def forward(self, features: Tensor) -> Tensor | Outputs:
        if self._is_fusable and supports_fused_outputs(features, self._layers[0].weight):
            parameters = [each for layer in self._layers for each in (layer.weight, layer.bias)]
            columns = compute_fused_outputs(self._layout, features, self.output_order, *parameters)
        else:
            columns = self.compute_columns(features)
        if self._has_state_outputs:
            return split_outputs(columns, self._action_shape)
        return columns.view(-1, *self._action_shape)

    def compute_columns(self, features: Tensor) -> Tensor:
        """Return the [B, A * W + S] outputs, computed with torch operators.

        Args:
            features: [B, F] state features.
        """
        slot_slice, (slot_count, slot_size), global_slice, is_padded = self._layout
        batch_size = len(features)
        slot_features = features[:, slot_slice].reshape(-1, slot_size)
        embeddings = self.code(slot_features).view(batch_size, slot_count, -1)  # [B, K, H]
        if is_padded:  # Only a padding slot has all features 0. ReLU makes 0 the minimum.
            embeddings = embeddings * slot_features.any(dim=1).view(batch_size, slot_count, 1)
        # Unlike a mean or a sum, the maximum is independent of the number of inactive slots.
        pooled = embeddings.amax(dim=1)  # [B, H]
        context = self.summary(torch.cat([pooled, features[:, global_slice]], dim=1))
        gated = embeddings * (self.gate(context)[:, None] + 1)  # [B, K, H]
        slot_outputs = self.slot_actions(gated)  # [B, K, slot kinds * W]
        offsets, global_outputs = self.all_kinds(context).tensor_split([slot_outputs.shape[2]], 1)
        columns = torch.cat([(slot_outputs + offsets[:, None]).flatten(1), global_outputs], dim=1)
        blocks = columns.view(batch_size, -1, self._block_size).index_select(1, self.output_order)
        return blocks.flatten(1)


def _compute_block_order(
    spec: NetworkSpec, action_order: list[int], computed_action_count: int, block_size: int
) -> Tensor:
    """Return the block indices that put actions in `action_order`, then the state outputs."""
    action_block_count = computed_action_count * spec.action_output_size // block_size
    action_blocks = torch.arange(action_block_count).view(computed_action_count, -1)
    state_blocks = action_block_count + torch.arange(spec.state_output_size // block_size)
    return torch.cat([action_blocks[action_order].flatten(), state_blocks])
