"""The API for plugins with compiled code: a simulator, or a reader of a `BeliefState`.

Decorate a function that Python calls with `@jit_entry_point(your_package)`, and the functions that
it calls with `@jit_function`.
"""

from dlx_agenda.common import actions, acts, database
from dlx_agenda.common.actions import encode_action, get_action_slot, get_action_type
from dlx_agenda.common.database import ROWS_PER_WORD, count_bits
from dlx_agenda.common.jit import Array, Record, jit_entry_point, jit_function
from dlx_agenda.common.rng import Rng, sample_index, sample_uniform, seed_rng
from dlx_agenda.common.schema import Schema
from dlx_agenda.dialogue_batches import compute_termination_metrics, validate_step
from dlx_agenda.logs.turn_recorder import TurnRecorder
from dlx_agenda.system import belief_state
from dlx_agenda.system.action_filters import ActionFilter
from dlx_agenda.system.belief_state import BeliefState, DialogueState

__all__ = [
    "ROWS_PER_WORD",
    "ActionFilter",
    "Array",
    "BeliefState",
    "DialogueState",
    "Record",
    "Rng",
    "Schema",
    "TurnRecorder",
    "actions",
    "acts",
    "belief_state",
    "compute_termination_metrics",
    "count_bits",
    "database",
    "encode_action",
    "get_action_slot",
    "get_action_type",
    "jit_entry_point",
    "jit_function",
    "sample_index",
    "sample_uniform",
    "seed_rng",
    "validate_step",
]
