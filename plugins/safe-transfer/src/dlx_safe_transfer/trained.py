"""The `trained` policy: another run's policy, loaded on this run's simulator."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import attrs

import dlx


@attrs.frozen(kw_only=True)
class Trained:
    """The frozen policy of an earlier run, with that run's encoder."""

    run: Path = dlx.option(
        dlx.REQUIRED, "Directory of that run. The new run stores a copy.", keep=True
    )

    def check(self, spec: Mapping[str, object]) -> Iterator[dlx.Problem]:
        try:
            dlx.check_trained_run(self.run, spec.get("simulator"))
        except dlx.InputError as error:
            yield dlx.Problem("run", str(error))

    def build(self, context: dlx.Context) -> dlx.Policy:
        try:
            return dlx.load_policy(self.run, context=context)
        except dlx.InputError as error:
            raise dlx.InputError(f"{context.name}.run: {error}") from error
