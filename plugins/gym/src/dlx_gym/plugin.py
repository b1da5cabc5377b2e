"""The options of the `gym` simulator and the `observation` encoder."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, cast

import attrs

import dlx
lazy from dlx_gym.registration import remove_default_options
lazy from dlx_gym.simulator import FlatteningEncoder, GymSimulator

GYM_OBSERVATIONS = "Gymnasium observations"


@attrs.frozen(kw_only=True)
class GymOptions:
    """A Gymnasium environment with discrete actions. An episode counts as a dialogue."""

    provides: ClassVar = (GYM_OBSERVATIONS,)

    id: str = dlx.option(dlx.REQUIRED, 'The id for `gymnasium.make`, such as "CartPole-v1".')
    arguments: dict[str, Any] | None = dlx.option(None, "Keyword arguments for the environment.")
    max_steps: int | None = dlx.option(
        None, "Truncation limit in steps. Default: the environment's own, else 10,000.", at_least=1
    )

    @staticmethod
    def canonicalize_options(table: dict[str, Any]) -> dict[str, Any]:
        """Return `table` without the options that repeat the environment's defaults."""
        with contextlib.suppress(ImportError):  # A report reads runs without Gymnasium.
            return remove_default_options(table)
        return table

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        try:
            self.build(dlx.Context()).close()
        except dlx.InputError as error:
            yield dlx.Problem("id", str(error))

    def build(self, context: dlx.Context) -> GymSimulator:
        dlx.require_extra("gymnasium", "gym")
        return GymSimulator(self)


@attrs.frozen
class ObservationOptions:
    """A flattened Gymnasium observation. Discrete spaces are one-hot encoded."""

    needs: ClassVar = (GYM_OBSERVATIONS,)

    def build(self, context: dlx.Context) -> dlx.Encoder:
        return FlatteningEncoder(cast("GymSimulator", context.simulator))


@dlx.hookimpl
def dlx_simulators() -> dict[str, type]:
    return {"gym": GymOptions}


@dlx.hookimpl
def dlx_state_encoders() -> dict[str, type]:
    return {"observation": ObservationOptions}
