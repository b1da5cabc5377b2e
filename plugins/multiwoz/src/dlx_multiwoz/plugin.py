"""The options of the MultiWOZ components."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import ClassVar

import attrs
lazy from torch import nn

import dlx
lazy from dlx_multiwoz.convlab import read_dataset
lazy from dlx_multiwoz.encoder import BinaryEncoder
lazy from dlx_multiwoz.network import SharedNetwork
lazy from dlx_multiwoz.policies import RulePolicy, ScriptPolicy
lazy from dlx_multiwoz.simulator import MultiwozSimulator
lazy from dlx_multiwoz.synthetic_dataset import generate_dataset
lazy from dlx_networks.spec import NetworkSpec

MULTIWOZ_STATE = "a MultiWOZ state"
MULTIWOZ_FEATURES = "MultiWOZ features"


@attrs.frozen(kw_only=True)
class Multiwoz:
    """ConvLab-3's MultiWOZ benchmark: several domains and bookings, and a set of acts per turn."""

    provides: ClassVar = (MULTIWOZ_STATE,)

    data: Path | None = dlx.option(
        None, "A ConvLab-3 checkout. If unset, the tables and goals are generated stand-ins."
    )
    reference: bool = dlx.option(
        False, "Whether a booking also informs its reference, as in ConvLab-3 with a seed above 0."
    )
    names: bool = dlx.option(
        False, "Whether informs gain the entity's name, as in ConvLab-3's DDPT configuration."
    )
    act_cost: float = dlx.option(
        0.0,
        "Strict variant, not in ConvLab-3: the cost of each system act.",
        at_least=0,
        at_most=100,
    )
    error_rate: float = dlx.option(
        0.0,
        "Strict variant, not in ConvLab-3: the probability that a user's item is corrupted.",
        at_least=0,
        at_most=1,
    )

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        """Yield a problem if the files of `data` are missing or invalid. `spec` is unused."""
        try:
            if self.data:
                read_dataset(self.data)
        except dlx.InputError as error:
            yield dlx.Problem("data", str(error))

    def build(self, context: dlx.Context) -> dlx.Simulator:
        return MultiwozSimulator(read_dataset(self.data) if self.data else generate_dataset(), self)


@attrs.frozen
class Binary:
    """ConvLab-3's 361 binary features, the acts selected in this turn, and features by slot."""

    needs: ClassVar = (MULTIWOZ_STATE,)
    provides: ClassVar = (MULTIWOZ_FEATURES,)

    def build(self, context: dlx.Context) -> dlx.Encoder:
        return BinaryEncoder()


@attrs.frozen
class Rule:
    """ConvLab's rule policy for MultiWOZ, which ignores the actions and their masks."""

    needs: ClassVar = (MULTIWOZ_STATE,)

    def build(self, context: dlx.Context) -> dlx.Policy:
        return RulePolicy()


@attrs.frozen(kw_only=True)
class Script:
    """A script of six rules, which is a strong baseline on MultiWOZ."""

    needs: ClassVar = (MULTIWOZ_STATE,)

    masked: bool = dlx.option(
        False, "Whether to omit the acts that the mask forbids, as training from its log requires."
    )

    def build(self, context: dlx.Context) -> dlx.Policy:
        return ScriptPolicy(unmasked=not self.masked)


@attrs.frozen(kw_only=True)
class SharedNetworkOptions:
    """Scores the acts of the current MultiWOZ domain, with weights shared by domains and slots."""

    needs: ClassVar = (MULTIWOZ_FEATURES,)
    has_state_outputs: ClassVar = True
    inference_options: ClassVar = ()

    slot_units: int = dlx.option(16, "Size of a slot embedding.", at_least=1, at_most=4096)
    hidden: tuple[int, ...] = dlx.option(
        (64, 64), "Layer sizes of the MLP that computes the context.", at_least=1, at_most=16_384
    )

    def build(self, spec: NetworkSpec) -> nn.Module:
        return SharedNetwork(self, spec)


@dlx.hookimpl
def dlx_simulators() -> dict[str, type]:
    return {"multiwoz": Multiwoz}


@dlx.hookimpl
def dlx_state_encoders() -> dict[str, type]:
    return {"multiwoz-binary": Binary}


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"multiwoz-rule": Rule, "multiwoz-script": Script}


@dlx.hookimpl
def dlx_components() -> dict[str, dict[str, type]]:
    return {"network": {"multiwoz-shared": SharedNetworkOptions}}
