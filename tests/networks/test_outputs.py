"""Lazy outputs and state outputs, compared with the full matrix product."""

import numpy as np
import pytest
import torch
from networks.references import (
    ACTION_COUNT,
    BATCH_SIZE,
    FEATURE_COUNT,
    OUTPUT_METHODS,
    Plain,
    assert_method_matches_dense,
    compute_stream_columns,
    create_network_spec,
)

from dlx_networks.builder import build_network, build_seeded_network
from dlx_networks.mlp import Mlp
from dlx_networks.outputs import to_outputs


@pytest.mark.parametrize("state_output_size", [0, 2])
@pytest.mark.parametrize("action_output_size", [1, 3])
@pytest.mark.parametrize("method", OUTPUT_METHODS)
def test_mlp_outputs_match_full_product(method, action_output_size, state_output_size):
    torch.manual_seed(0)
    network = Mlp(hidden=(7,)).build(create_network_spec(action_output_size, state_output_size))
    features = torch.randn(BATCH_SIZE, FEATURE_COUNT)

    columns = compute_stream_columns(network, features)[:, : ACTION_COUNT * action_output_size]
    dense = columns.view(BATCH_SIZE, ACTION_COUNT, action_output_size)

    assert_method_matches_dense(method, network(features), dense, network.parameters())


@pytest.mark.parametrize(
    ("options", "layer_name", "column_count"),
    # With W = 2, the 3 state outputs of `Plain` require 2 pseudo-actions: 12 columns, not 11.
    [(Mlp(hidden=()), "0.linear", 11), (Plain(), "projection", 12)],
    ids=["mlp", "plain tensor"],
)
def test_state_values_follow_action_outputs_in_output_layer(options, layer_name, column_count):
    network = build_network(options, create_network_spec(2, state_output_size=3))
    weight, bias = torch.zeros(column_count, FEATURE_COUNT), torch.arange(float(column_count))
    network.load_state_dict({f"{layer_name}.weight": weight, f"{layer_name}.bias": bias})

    outputs = network(torch.ones(1, FEATURE_COUNT))

    assert outputs.to_tensor().tolist() == [[[0, 1], [2, 3], [4, 5], [6, 7]]]
    assert outputs.state_values().tolist() == [[8, 9, 10]]


@pytest.mark.parametrize("options", [Mlp(hidden=()), Plain()], ids=["mlp", "plain tensor"])
def test_state_values_raises_if_state_output_size_is_zero(options):
    result = build_network(options, create_network_spec(2))(torch.ones(1, FEATURE_COUNT))

    with pytest.raises(TypeError, match="state_output_size of at least 1"):
        to_outputs(result).state_values()


def test_seeded_initialization_depends_only_on_rng_and_preserves_global_rng():
    def build_parameters(seed, global_seed):
        global_state = torch.manual_seed(global_seed).get_state()
        rng, device = np.random.default_rng(seed), torch.device("cpu")
        network = build_seeded_network(Mlp(hidden=(3,)), create_network_spec(1), rng, device)
        assert torch.equal(torch.get_rng_state(), global_state)
        return torch.nn.utils.parameters_to_vector(network.parameters())

    assert torch.equal(build_parameters(1, global_seed=1), build_parameters(1, global_seed=2))
    assert not torch.equal(build_parameters(1, global_seed=1), build_parameters(2, global_seed=1))
