"""The options of the slot encoder and of the slot-shared network."""

from typing import ClassVar

import attrs
lazy from torch import nn

import dlx
from dlx_dialogue import BELIEF_STATE
lazy from dlx_networks.spec import NetworkSpec
lazy from dlx_slotnet.encoder import SlotEncoder
lazy from dlx_slotnet.network import SlotNetwork

SLOT_FEATURES = "features by slot"
"""The capability that the encoder provides and the network needs."""


@attrs.frozen
class Slots:
    """Encodes every search slot with the same features, which are independent of its values."""

    needs: ClassVar = (BELIEF_STATE,)
    provides: ClassVar = (SLOT_FEATURES,)

    def build(self, context: dlx.Context) -> dlx.Encoder:
        return SlotEncoder(len({action.slot for action in context.actions} - {None}))


@attrs.frozen(kw_only=True)
class Slotnet:
    """Shares its weights between slots, so that they load in a domain with any slot count."""

    needs: ClassVar = (SLOT_FEATURES,)
    has_state_outputs: ClassVar = True
    inference_options: ClassVar = ()

    slot_units: int = dlx.option(32, "Size of a slot embedding.", at_least=1, at_most=4096)
    summary: tuple[int, ...] = dlx.option(
        (128, 64),
        "Layer sizes of the MLP that computes the pooled context.",
        at_least=1,
        at_most=16_384,
    )

    def build(self, spec: NetworkSpec) -> nn.Module:
        return SlotNetwork(self, spec)


@dlx.hookimpl
def dlx_state_encoders() -> dict[str, type]:
    return {"slots": Slots}


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"network": {"slotnet": Slotnet}}
