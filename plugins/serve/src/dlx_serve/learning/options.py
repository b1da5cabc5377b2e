"""The settings of learning, and the spec of the runs that it trains."""

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

import dlx
import dlx_chat
from dlx.storage import RunDirectory, read_toml_file
from dlx_safe_transfer.schedule import MixtureSchedule

DEFAULTS_FILE = Path(__file__).with_name("defaults.toml")
OVERRIDES_KEY = "learning"
ENCODER = "slots"
Q_LEARNERS = ("dqn", "cql")
ARCHITECTURE_KEYS = ("network", "head", "linear")
TEST_DIALOGUE_COUNT = 100


@attrs.frozen(kw_only=True)
class LearningOptions:
    """The overrides under `learning`. Their defaults are in `DEFAULTS_FILE`."""

    interval: int = dlx.option(dlx.REQUIRED, "Fewest new dialogues per policy.", at_least=1)
    growth: float = dlx.option(
        dlx.REQUIRED, "Fewest new dialogues, as a fraction of those in the window.", at_least=0
    )
    window: int = dlx.option(
        dlx.REQUIRED, "Number of latest dialogues to learn from.", at_least=1, at_most=65_536
    )
    selector: MixtureSchedule
    policy: dict[str, Any]


@attrs.frozen
class LearningConfig:
    """What the server and the training process share.

    Attributes:
        source: a run, a domain directory or a table file.
        overrides: all values of `--set`.
        output_directory: the value of `--out`.
        database: the value of `--database`.
    """

    source: Path
    overrides: Mapping[str, Any]
    output_directory: Path
    database: str = attrs.field(repr=False)  # It may contain a password.

    def load_options(self) -> LearningOptions:
        """Return the defaults with the overrides applied, or raise `dlx.InputError`."""
        raw_options = dlx.RawSpec().merge_overrides({OVERRIDES_KEY: read_toml_file(DEFAULTS_FILE)})
        raw_options = raw_options.merge_overrides(self.overrides)
        return dlx.structure_options(LearningOptions, raw_options, key=OVERRIDES_KEY)

    @contextlib.contextmanager
    def open_spec(self) -> Iterator[tuple[Path, dlx.Spec]]:
        """Yield the deployed run, and a spec that fine-tunes on the source's current table."""
        with dlx_chat.open_source(self.source) as source:
            deployed = RunDirectory(source.run_directory).read_raw_spec()
            deployed = deployed.merge_overrides(source.overrides | dict(self.overrides))
            task = attrs.evolve(deployed, table={"simulator": deployed.table["simulator"]})
            raw_spec = task.merge_overrides(
                {
                    "encoder.use": ENCODER,
                    "policy": _build_initial_options(source.run_directory),
                    "replay.use": "uniform",
                    "selector.use": "greedy",
                    "run": {"iterations": 1, "test_dialogues": TEST_DIALOGUE_COUNT},
                    "run.threads": 1,  # The other cores are the server's.
                }
            ).merge_overrides({"policy": self.load_options().policy})
            yield source.run_directory, attrs.evolve(dlx.load_spec(raw_spec), name="serve")


def remove_learning_overrides(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return `overrides` without those under `learning`, which are not the agent's."""
    return {key: value for key, value in overrides.items() if key.split(".")[0] != OVERRIDES_KEY}


def _build_initial_options(run_directory: Path) -> dict[str, Any]:
    """Return the policy options that load the run's weights, or else the pretrained ones.

    Only Q-values over domain-independent features suit the learner, and survive a table's edits.
    """
    table = RunDirectory(run_directory).read_spec_table()
    if table["policy"]["use"] not in Q_LEARNERS or table["encoder"]["use"] != ENCODER:
        if not (pretrained_directory := dlx.find_shipped_run("pretrained")):
            raise dlx.InputError("this installation lacks the pretrained policy. Reinstall dlx.")
        return _build_initial_options(pretrained_directory)
    architecture = {
        key: value for key, value in table["policy"].items() if key in ARCHITECTURE_KEYS
    }
    return architecture | {"start_from": str(run_directory.resolve())}
