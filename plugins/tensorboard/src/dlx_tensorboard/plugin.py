"""The observer `tensorboard`."""

from collections.abc import Iterator, Mapping

import attrs

import dlx
lazy from dlx_tensorboard.observer import TensorBoardObserver


@attrs.frozen(kw_only=True)
class TensorBoardOptions:
    """Log each iteration's metrics for TensorBoard, to tensorboard/ in the run directory."""

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        try:
            dlx.require_extra("tensorboardX", "tensorboard")
        except dlx.InputError as error:
            yield dlx.Problem("use", str(error))

    def build(self, context: dlx.Context) -> dlx.Observer:
        return TensorBoardObserver()


@dlx.hookimpl
def dlx_observers() -> dict[str, type]:
    return {"tensorboard": TensorBoardOptions}
