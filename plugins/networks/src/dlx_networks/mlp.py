"""Options of the multilayer perceptron. Importing this module does not import torch."""

from typing import ClassVar

import attrs
lazy from torch import nn

import dlx
lazy from dlx_networks.layers import build_output_stream
lazy from dlx_networks.spec import NetworkSpec


@attrs.frozen(kw_only=True)
class Mlp:
    """A multilayer perceptron: fully connected layers with ReLU activations."""

    has_state_outputs: ClassVar = True
    inference_options: ClassVar = ()

    hidden: tuple[int, ...] = dlx.option(
        (256, 700, 700), "Units per hidden layer.", at_least=1, at_most=16_384
    )

    def build(self, spec: NetworkSpec) -> nn.Module:
        return build_output_stream(spec, spec.layout.size, self.hidden)
