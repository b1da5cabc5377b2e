"""Train task-oriented dialogue policies by reinforcement learning.

`run`, `evaluate`, `load_spec` and `load_policy` are for programs. The rest is for writing plugins.
"""

from dlx import storage
from dlx.array_types import Bools, Floats, Ints, Seeds, StateDict
from dlx.context import Context
from dlx.dependencies import require_extra, require_plugin
from dlx.errors import (
    DivergenceError,
    InputError,
    NewerFormatError,
    Problem,
    RunError,
    SpecError,
    format_suggestion,
    format_value,
)
from dlx.experience.recording import RecordableSimulator, RecordedDialogues
from dlx.experience.returns import compute_discounted_returns
from dlx.experience.ring_buffer import TransitionRing
from dlx.experience.transitions import Rollout, Transitions
from dlx.hookspecs import hookimpl
from dlx.identity import (
    NON_STANDARD_KEY,
    AgentIdentity,
    RunIdentity,
    TaskIdentity,
    compute_identity,
    is_task_key,
)
from dlx.inference import TrainedPolicy, check_trained_run, load_policy, validate_policy_fit
from dlx.jit import cached
from dlx.options import REQUIRED, Options, RunOptions, component, option
from dlx.protocols import (
    GREEDY_SELECTION,
    Dialogues,
    Encoder,
    ExperienceSource,
    Learner,
    MetricLearner,
    Policy,
    Progress,
    Renderable,
    Replay,
    Sample,
    Selector,
    Simulator,
    Stateful,
    Step,
    Turn,
    UpdateCounter,
    best_legal,
)
from dlx.registry import list_components
from dlx.schedules import interpolate_linear
from dlx.spaces import DOMAIN_INDEPENDENT, Action, ActionSpace, Layout, get_action_space
from dlx.spec.loader import Spec, load_spec
from dlx.spec.merge import RawSpec, flatten_mapping, format_diff, read_raw_spec
from dlx.spec.shipped import find_shipped_run
from dlx.spec.validation import structure_options
from dlx.training.batch_runner import BatchJob, run_batch
from dlx.training.batching import BatchOptions, LearnerBatch, compute_batch_key
from dlx.training.collector import replay_actions
from dlx.training.components import build_task_context
from dlx.training.evaluation import evaluate
from dlx.training.intervals import compute_wilson_interval
from dlx.training.metrics import TASK_SEPARATOR, TERMINATION_PREFIX
from dlx.training.observers import Observer
from dlx.training.results import EvaluationResult, IterationResult, MetricSummary, RunResult
from dlx.training.runner import run

__all__ = [
    "DOMAIN_INDEPENDENT",
    "GREEDY_SELECTION",
    "NON_STANDARD_KEY",
    "REQUIRED",
    "TASK_SEPARATOR",
    "TERMINATION_PREFIX",
    "Action",
    "ActionSpace",
    "AgentIdentity",
    "BatchJob",
    "BatchOptions",
    "Bools",
    "Context",
    "Dialogues",
    "DivergenceError",
    "Encoder",
    "EvaluationResult",
    "ExperienceSource",
    "Floats",
    "InputError",
    "Ints",
    "IterationResult",
    "Layout",
    "Learner",
    "LearnerBatch",
    "MetricLearner",
    "MetricSummary",
    "NewerFormatError",
    "Observer",
    "Options",
    "Policy",
    "Problem",
    "Progress",
    "RawSpec",
    "RecordableSimulator",
    "RecordedDialogues",
    "Renderable",
    "Replay",
    "Rollout",
    "RunError",
    "RunIdentity",
    "RunOptions",
    "RunResult",
    "Sample",
    "Seeds",
    "Selector",
    "Simulator",
    "Spec",
    "SpecError",
    "StateDict",
    "Stateful",
    "Step",
    "TaskIdentity",
    "TrainedPolicy",
    "TransitionRing",
    "Transitions",
    "Turn",
    "UpdateCounter",
    "best_legal",
    "build_task_context",
    "cached",
    "check_trained_run",
    "component",
    "compute_batch_key",
    "compute_discounted_returns",
    "compute_identity",
    "compute_wilson_interval",
    "evaluate",
    "find_shipped_run",
    "flatten_mapping",
    "format_diff",
    "format_suggestion",
    "format_value",
    "get_action_space",
    "hookimpl",
    "interpolate_linear",
    "is_task_key",
    "list_components",
    "load_policy",
    "load_spec",
    "option",
    "read_raw_spec",
    "replay_actions",
    "require_extra",
    "require_plugin",
    "run",
    "run_batch",
    "storage",
    "structure_options",
    "validate_policy_fit",
]
