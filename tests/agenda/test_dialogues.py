"""Complete dialogues: action masks, termination, state isolation and uncompiled execution."""

import gc
import types

import numpy as np
import pytest
from agenda.helpers import build_simulator, evaluate_policy, start_dialogues

import dlx
from dlx_agenda.common.jit import Record
from dlx_agenda.system.belief_encoder import BeliefEncoder
from dlx_agenda.system.handcrafted_policy import HandcraftedPolicy
from dlx_agenda.user.state import TERMINATION_REASONS
from support import HANDCRAFTED, format_set_flags, invoke_cli, spawn_cli, wait_for_process

ACTION_NAMES = [action.name for action in build_simulator().actions]


def get_legal_actions(dialogues, indices):
    """Return the action names that are legal in any, and in all, of the dialogues at `indices`."""
    legal, names = dialogues.legal(indices), np.array(ACTION_NAMES)
    return set(names[legal.any(axis=0)]), set(names[legal.all(axis=0)])


def execute_action(dialogues, indices, name):
    return dialogues.step(indices, np.full(len(indices), ACTION_NAMES.index(name)))


@pytest.mark.parametrize("environment", [1, 3, 5, 6])
@pytest.mark.parametrize("early_bye", [True, False])
def test_only_request_actions_are_always_legal_with_masks(environment, early_bye):
    legal_in_any, legal_in_all = get_legal_actions(
        *start_dialogues(300, "cr", environment, early_bye=early_bye)
    )

    assert legal_in_all == {"request_area", "request_food", "request_pricerange"}
    assert not legal_in_any & {"bye", "reqmore", "inform_alternatives", "repeat", "restart"}


@pytest.mark.parametrize("environment", [2, 4])
@pytest.mark.parametrize(("early_bye", "masked"), [(True, set()), (False, {"bye"})])
def test_early_bye_controls_bye_mask_when_masks_are_disabled(environment, early_bye, masked):
    legal_in_any, legal_in_all = get_legal_actions(
        *start_dialogues(300, "cr", environment, early_bye=early_bye)
    )

    assert legal_in_any == legal_in_all == set(ACTION_NAMES) - {"repeat", "restart"} - masked


def test_bye_is_legal_after_user_bye_without_early_bye():
    dialogues, indices = start_dialogues(50, "cr", 2, early_bye=False)
    # The repeat limit is 4 or 5, and the first request is not a repeat (U7, U12).
    for _ in range(5):
        assert "bye" not in get_legal_actions(dialogues, indices)[0]
        execute_action(dialogues, indices, "request_area")

    has_lower_limit = dialogues.simulator_states["user"]["repeat_limit"] == 4
    assert 0 < has_lower_limit.sum() < len(indices)
    assert (dialogues.legal(indices)[:, ACTION_NAMES.index("bye")] == has_lower_limit).all()
    # The turn after the user's `bye()` costs 1 for any action (S14).
    assert (execute_action(dialogues, indices, "request_food").ended == has_lower_limit).all()
    assert (dialogues.measures(indices[has_lower_limit])["reward"] == -6).all()


def test_early_bye_does_not_affect_masked_environments():
    enabled, disabled = (evaluate_policy(200, "random", early_bye=early) for early in (True, False))

    assert enabled == disabled


def test_immediate_bye_terminates_with_one_turn_penalty():
    dialogues, indices = start_dialogues(20, "cr", 2)
    step = execute_action(dialogues, indices, "bye")

    assert step.ended.all()
    assert (step.reward == -1).all()
    assert (
        dialogues.simulator_states["user"]["termination_reason"]
        == TERMINATION_REASONS.index("system_bye")
    ).all()
    with pytest.raises(ValueError, match="must be restarted"):
        execute_action(dialogues, indices, "bye")


def test_turn_limit_terminates_without_truncation():
    dialogues, indices = start_dialogues(20)
    # Alternating requests are not repeats (U12), so the user does not terminate.
    steps = [
        execute_action(dialogues, indices, f"request_{['area', 'food'][turn % 2]}")
        for turn in range(25)
    ]

    assert not any(step.ended.any() for step in steps[:-1])
    assert steps[-1].ended.all()
    assert not steps[-1].cut_off.any()
    assert (dialogues.measures(indices)["reward"] == -25).all()


@pytest.mark.parametrize("action", [-1, len(ACTION_NAMES) + 3])
def test_step_rejects_out_of_range_action(action):
    dialogues, indices = start_dialogues(1)

    with pytest.raises(ValueError, match="from 0 to 18"):
        dialogues.step(indices, np.array([action]))


def find_reachable_arrays(root):
    """Return every array reachable from `root`, except through classes, modules and functions."""
    visited, pending = {}, [root]
    while pending:
        node = pending.pop()
        if id(node) in visited or isinstance(node, type | types.ModuleType | types.FunctionType):
            continue
        visited[id(node)] = node
        is_array = isinstance(node, np.ndarray | np.generic)
        pending += [node.base] if is_array else gc.get_referents(node)
    return [node for node in visited.values() if isinstance(node, np.ndarray)]


def test_belief_state_has_no_reference_to_simulator_states():
    dialogues, indices = start_dialogues(5, "cr", 3)

    def references_simulator_states(root):
        return any(
            np.may_share_memory(a, dialogues.simulator_states) for a in find_reachable_arrays(root)
        )

    assert references_simulator_states(dialogues)
    assert not references_simulator_states(dialogues.state(indices))


def test_identical_user_acts_give_identical_dialogue_states():
    # Many users start with a bare `hello()` for any goal, so a leaked goal would differ here.
    dialogues, indices = start_dialogues(100)
    indices = indices[[dialogues.narrate(row)[-1].endswith(" hello()") for row in indices]]
    assert len({dialogues.narrate(row)[0] for row in indices}) > 10

    # Restart on zeroed records, because unused fields are uninitialized memory.
    state = dialogues.state(indices)
    state.dialogue_states.view(np.uint8)[:] = 0
    dialogues.restart(indices, dialogues.simulator_states["seed"][indices].view(np.uint64))
    assert (
        len(np.unique(state.dialogue_states.view(np.uint8).reshape(100, -1)[indices], axis=0)) == 1
    )


def test_encoder_and_policy_do_not_modify_state():
    dialogues, indices = start_dialogues(20, "lap", 6)
    state, progress = dialogues.state(indices), dlx.Progress(total_dialogues=0)
    before = state.dialogue_states.view(np.uint8).copy()

    BeliefEncoder(state.compiled_domain).encode(state)
    legal = dialogues.legal(indices)
    turn = dlx.Turn(state=state, legal=legal, exploring=False, progress=progress, encoder=None)
    selected = HandcraftedPolicy(unmasked=False).scores(turn).argmax(axis=1)

    assert legal[indices, selected].all()
    assert (state.dialogue_states.view(np.uint8) == before).all()


@pytest.mark.parametrize(
    ("domain", "environment", "policy"), [("lap", 6, "handcrafted"), ("sfr", 4, "random")]
)
def test_uncompiled_rules_give_identical_dialogues(domain, environment, policy, tmp_path):
    task = {"simulator.domain": domain, "simulator.environment": environment}
    flags = format_set_flags(task | {"policy.use": policy, "run.test_dialogues": 20})
    assert invoke_cli("run", HANDCRAFTED, *flags, "--out", tmp_path).exit_code == 0
    command = ("eval", tmp_path, "--show", 20, "--json")

    compiled = invoke_cli(*command).output
    assert "misheard as" in compiled
    status, uncompiled = wait_for_process(spawn_cli(*command, env={"NUMBA_DISABLE_JIT": "1"}))
    assert status == 0, uncompiled
    assert uncompiled == compiled


def test_record_fields_do_not_collide_with_numpy_attributes():
    # Compiled, `record.size` is the field of that name. Uncompiled, it is numpy's attribute.
    fields = [(record, name) for record in Record.__subclasses__() for name in record.dtype.names]

    assert [(record, name) for record, name in fields if hasattr(np.record, name)] == []
