import pytest
import torch

import dlx
from dlx_networks.builder import build_network
from dlx_networks.spec import NetworkSpec
from dlx_slotnet.plugin import Slotnet

# The network computes slot actions first, so this order requires a permutation.
ACTIONS = [
    dlx.Action("bye", "bye"),
    dlx.Action("request_area", "request", "area"),
    dlx.Action("request_food", "request", "food"),
]


@pytest.mark.parametrize(
    ("state_output_size", "expected"), [(1, [4]), (2, [4, 5]), (3, [4, 5, 6]), (4, [4, 5, 6, 7])]
)
def test_state_values_are_last_outputs_of_context_layer(state_output_size, expected):
    layout = dlx.Layout({"slots": (2, 3), "general": (1,)})
    spec = NetworkSpec(
        layout=layout, actions=ACTIONS, action_output_size=2, state_output_size=state_output_size
    )
    network = build_network(Slotnet(), spec)
    for parameter in network.parameters():
        parameter.data.zero_()
    # Outputs 0 and 1 belong to `request`, 2 and 3 to `bye`, and the remainder to the state.
    network.all_kinds.bias.data.copy_(torch.arange(4 + state_output_size))

    outputs = network(torch.ones(1, layout.size))

    assert outputs.to_tensor().tolist() == [[[2, 3], [0, 1], [0, 1]]]
    assert outputs.state_values().tolist() == [expected]
