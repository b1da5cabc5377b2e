"""Train a small agent without recognition errors, and evaluate it at a 30% error rate."""

import tempfile
from pathlib import Path

import dlx

spec = dlx.load_spec(
    Path(__file__).parent.parent / "specs/dqn_lap.toml",
    {
        "simulator.domain": "cr",
        "simulator.environment": 1,
        "policy.network.hidden": [64, 64],
        "policy.learning_rate": 1e-3,
        "run.iterations": 2,
    },
)

with tempfile.TemporaryDirectory() as run_directory:
    result = dlx.run(spec, out=run_directory)
    print("no errors: ", result.test)

    noisy = dlx.evaluate(run_directory, {"simulator.environment": 6}, show=1)
    print("30% errors:", noisy.test)
    print(*noisy.transcripts[0], sep="\n")
