"""A learner's option `start_from`. Importing this module does not import torch."""

from collections.abc import Iterator
from pathlib import Path

import dlx
from dlx.storage import RunDirectory


def check_start_from(run_directory: Path | None) -> Iterator[dlx.Problem]:
    """Yield a problem if `run_directory`, the value of `start_from`, has no checkpoint."""
    if run_directory and not RunDirectory(run_directory).checkpoint_file.is_file():
        yield dlx.Problem(
            "start_from",
            f"{run_directory} has no checkpoint. Set it to the directory of a trained run.",
        )


def load_initial_state(run_directory: Path, learner: dlx.Stateful, context: dlx.Context) -> None:
    """Load the weights of another run, and the states of its policy's nested components.

    Args:
        run_directory: The value of `start_from`.
        learner: Restores the inference state of that run's policy.
        context: The learner's context.

    Raises:
        InputError: If the weights do not fit the task or the learner.
    """
    name = context.name
    try:
        source = RunDirectory(run_directory).load_inference_state()
        dlx.validate_policy_fit(run_directory, context)
        learner.restore(source.get("policy", {}))
        for key, component in context.get_stateful_components().items():
            source_key = f"policy{key.removeprefix(name)}"
            if key.startswith(f"{name}.") and source_key in source:
                component.restore(source[source_key])
    except dlx.InputError as error:
        raise dlx.InputError(f"{name}.start_from: {error}") from error
