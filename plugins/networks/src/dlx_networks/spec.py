"""The input to a network's `build` method, and the protocols of `network` and `linear`."""

from collections.abc import Callable, Sequence
from typing import Protocol

import attrs
from torch import nn

import dlx


@attrs.frozen(kw_only=True)
class NetworkSpec:
    """The inputs and outputs that a learner requires of a network.

    Attributes:
        layout: Layout of the F input features.
        actions: The A actions, in output order.
        action_output_size: W, the number of outputs per action: 1 for a Q-value or a logit.
        state_output_size: S, the number of outputs per state: 1 for a critic.
        linear: Creates a linear layer from its input size and output size. Networks call it
            instead of `nn.Linear`, so that a `linear` component applies to them.
    """

    layout: dlx.Layout
    actions: Sequence[dlx.Action]
    action_output_size: int
    state_output_size: int = 0
    linear: Callable[[int, int], nn.Linear] = nn.Linear


class NetworkOptions(Protocol):
    """Options of a `network` component.

    A network that implements `spec.state_output_size` sets the class attribute
    `has_state_outputs = True` on its options. `builder.build_network` adds state outputs to any
    other network.
    """

    def build(self, spec: NetworkSpec, /) -> nn.Module:
        """Build a module that maps [B, F] features to a [B, A, W] tensor or to `Outputs`.

        Args:
            spec: The required inputs and outputs.
        """


class LinearFactory(Protocol):
    """A built `linear` component: creates layers whose `weight` and `bias` may be stochastic."""

    def __call__(self, input_size: int, output_size: int, /) -> nn.Linear:
        """Create a layer. Learners deep-copy networks, so the layer must not hold an RNG.

        Args:
            input_size: Number of input features.
            output_size: Number of output features.
        """

    def set_noise(self, network: nn.Module, *, on: bool) -> None:
        """Resample or disable the noise of this factory's layers.

        Args:
            network: The module that contains the layers.
            on: If true, sample new noise. If false, use the mean parameters.
        """
