"""The network that shares its parameters between domains and slots.

In shapes, B is the batch size, K the number of slots of a domain, H `slot_units`, A the action
count, W the number of outputs per action and S the number of outputs per state.
"""

import torch
from torch import Tensor, nn

from dlx_multiwoz.plugin import SharedNetworkOptions
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.actions import DOMAIN_SLOTS, END_TURN, SYSTEM_ACTS
from dlx_networks.layers import build_hidden_layers
from dlx_networks.modes import mark_deterministic
from dlx_networks.outputs import DenseOutputs, Outputs
from dlx_networks.spec import NetworkSpec

# The outputs of a slot: one for each intent, and one for all acts about a match after the first.
SLOT_HEADS = (*o.INTENTS[: o.SELECT + 1], "later match")
# The outputs of the context. The last is for all acts of the other domains, general included.
END_TURN_HEAD, OTHER_DOMAIN_HEAD = CONTEXT_HEADS = range(2)
# With equal logits, an initial turn would have about 90 acts, most of them in other domains.
END_TURN_BIAS, OTHER_DOMAIN_BIAS = 2.0, -14.0
# These heads mostly duplicate an inform of the first match, and would only lengthen the turns.
REDUNDANT_HEADS, REDUNDANT_HEAD_BIAS = ("offerbook", "recommend", "select", "later match"), -4.0
# Under Adam, a path's gain scales its learning rate. With equal gains, the wide context path
# suppresses an intent for all slots before the slot path learns where it is useful.
SLOT_SKIP_GAIN, GENERAL_SKIP_GAIN, CONTEXT_GAIN = 14.0, 4.0, 0.5
POOLING_GAIN = 0.25


class SharedNetwork(nn.Module):
    """Scores the acts of the user's current domain, each from the features of its slot.

    An output is the sum of two linear skip connections, from the slot's features and from the
    general ones, and of the slot's embedding gated by a context that is pooled over all slots.
    """

    output_indices: Tensor

    def __init__(self, options: SharedNetworkOptions, spec: NetworkSpec) -> None:
        super().__init__()
        layout, embedding_size, width = spec.layout, options.slot_units, spec.action_output_size
        self._slot_shape = slot_count, slot_size = layout.blocks["slots"]
        self._slot_slice, self._domain_slice = map(layout.get_slice, ("slots", "domain"))
        self._general_slice = slice(self._domain_slice.start, layout.get_slice("progress").stop)
        self._output_sizes = [len(CONTEXT_HEADS) * width, spec.state_output_size]
        self.register_buffer("output_indices", _compute_output_indices(width), persistent=False)

        general_size = self._general_slice.stop - self._general_slice.start
        sizes, head_size = [embedding_size + general_size, *options.hidden], len(SLOT_HEADS) * width
        self.slot_input = spec.linear(slot_size, embedding_size)
        identities = 0.2 * torch.randn(o.DOMAIN_COUNT, slot_count * embedding_size)
        self.slot_identities = nn.Parameter(identities)
        self.context = build_hidden_layers(spec, sizes[0], options.hidden)
        self.gate = spec.linear(sizes[-1], embedding_size)
        self.slot_output = spec.linear(embedding_size, head_size)
        self.head_offsets = spec.linear(sizes[-1], head_size)
        self.context_output = spec.linear(sizes[-1], sum(self._output_sizes))
        self.slot_skip = nn.Parameter(torch.zeros(slot_size, head_size))
        self.general_skip = nn.Parameter(torch.zeros(general_size, head_size))
        biases = torch.tensor([END_TURN_BIAS, OTHER_DOMAIN_BIAS])
        self.context_biases = nn.Parameter(biases.repeat_interleave(width))
        biases = REDUNDANT_HEAD_BIAS * torch.tensor([h in REDUNDANT_HEADS for h in SLOT_HEADS])
        self.head_biases = nn.Parameter(biases.repeat_interleave(width))

    @mark_deterministic
    def forward(self, features: Tensor) -> Outputs:
        batch_size, (slot_count, slot_size) = len(features), self._slot_shape
        domains = features[:, self._domain_slice]  # [B, domains] one-hot
        general = features[:, self._general_slice]
        slots = features[:, self._slot_slice].reshape(-1, slot_size)  # [B * K, slot features]
        embeddings = (
            self.slot_input(slots).view(batch_size, -1).addmm(domains, self.slot_identities)
        )
        embeddings = embeddings.relu_().view(batch_size, slot_count, -1)  # [B, K, H]
        context = self.context(torch.cat([POOLING_GAIN * embeddings.sum(dim=1), general], dim=1))

        gated = (embeddings * (self.gate(context)[:, None] + 1)).flatten(end_dim=1)  # [B * K, H]
        heads = self.slot_output(gated).addmm(slots, self.slot_skip, alpha=SLOT_SKIP_GAIN)
        offsets = self.head_biases.add(self.head_offsets(context), alpha=CONTEXT_GAIN)
        offsets = offsets.addmm(general, self.general_skip, alpha=GENERAL_SKIP_GAIN)
        heads = heads.view(batch_size, slot_count, -1) + offsets[:, None]  # [B, K, heads * W]
        context_heads, state_outputs = self.context_output(context).split(self._output_sizes, 1)
        context_heads = self.context_biases.add(context_heads, alpha=CONTEXT_GAIN)

        columns = torch.cat([heads.flatten(1), context_heads], dim=1)
        indices = self.output_indices.index_select(0, domains.argmax(dim=1))  # [B, A * W]
        outputs = columns.gather(1, indices).view(batch_size, END_TURN + 1, -1)
        return DenseOutputs(outputs, state_outputs if self._output_sizes[1] else None)


def _compute_output_indices(width: int) -> Tensor:
    """Return the [domains, A * W] column of each output, given the user's domain. W is `width`."""
    first_context_head = DOMAIN_SLOTS.shape[1] * len(SLOT_HEADS)
    indices = torch.full((o.DOMAIN_COUNT, END_TURN + 1), first_context_head + OTHER_DOMAIN_HEAD)
    indices[:, END_TURN] = first_context_head + END_TURN_HEAD
    for action, act in enumerate(SYSTEM_ACTS):
        if (domain := o.DOMAINS.index(act.domain)) != o.GENERAL:
            position = DOMAIN_SLOTS[domain].tolist().index(o.SLOTS.index(act.slot))
            head = SLOT_HEADS.index(act.intent if act.ordinal <= 1 else "later match")
            indices[domain, action] = position * len(SLOT_HEADS) + head
    return (indices[:, :, None] * width + torch.arange(width)).flatten(1)
