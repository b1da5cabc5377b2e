"""Options of the dueling network."""

from typing import TYPE_CHECKING, Any, ClassVar

import attrs
lazy from torch import nn

import dlx
lazy from dlx_dueling.network import DuelingMlp, DuelingWrapper

if TYPE_CHECKING:
    from dlx_networks.spec import NetworkOptions, NetworkSpec


def _declare_layer_sizes(default: tuple[int, ...], help: str) -> Any:
    return dlx.option(default, help, at_least=1, at_most=16_384, excluded_by="inner")


@attrs.frozen(kw_only=True)
class Dueling:
    """Computes Q as the sum of a state value and mean-centered action advantages."""

    has_state_outputs: ClassVar = True
    inference_options: ClassVar = ("inner",)

    shared: tuple[int, ...] = _declare_layer_sizes(
        (256,), "Units per layer shared by both streams."
    )
    value: tuple[int, ...] = _declare_layer_sizes(
        (300, 300), "Units per layer of the value stream."
    )
    advantage: tuple[int, ...] = _declare_layer_sizes(
        (400, 400), "Units per layer of the advantage stream."
    )
    inner: NetworkOptions | None = dlx.component(
        "network", None, "A network that replaces the shared, value and advantage layers."
    )

    def build(self, spec: NetworkSpec) -> nn.Module:
        return DuelingWrapper(self.inner, spec) if self.inner else DuelingMlp(self, spec)


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"network": {"dueling": Dueling}}
