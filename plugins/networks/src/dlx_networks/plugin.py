"""Registers the component kinds `network` and `linear`, and the `mlp` network."""

import dlx
from dlx_networks.mlp import Mlp


@dlx.hookimpl
def dlx_component_kinds() -> dict[str, str]:
    return {
        "network": "Maps features to outputs per action and, optionally, per state.",
        "linear": "Creates the linear layers of a network.",
    }


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"network": {"mlp": Mlp}}
