"""The hooks that register the task, its encoder and its handcrafted policies."""

import dlx
from dlx_slotfill.encoder import SlotScores
from dlx_slotfill.policies import Safe, Unsafe
from dlx_slotfill.simulator import Slotfill


@dlx.hookimpl
def dlx_simulators() -> dict[str, type]:
    return {"slotfill": Slotfill}


@dlx.hookimpl
def dlx_state_encoders() -> dict[str, type]:
    return {"slot-scores": SlotScores}


@dlx.hookimpl
def dlx_policies() -> dict[str, type]:
    return {"slotfill-safe": Safe, "slotfill-unsafe": Unsafe}
