"""Contract checks for components. Each raises AssertionError if the contract is violated.

def test_my_selector():
    dlx.testing.check_selector(MySelector())
"""

from dlx.testing.contracts import (
    check_encoder,
    check_policy,
    check_replay,
    check_selector,
    check_simulator,
    check_spec,
)
from dlx.testing.corridor import Corridor, CorridorEncoder

__all__ = [
    "Corridor",
    "CorridorEncoder",
    "check_encoder",
    "check_policy",
    "check_replay",
    "check_selector",
    "check_simulator",
    "check_spec",
]
