"""The lines that `dlx eval --show` prints."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from dlx_multiwoz.rules.agenda import TERMINATION_REASONS
from dlx_multiwoz.vocabulary import Vocabulary


def format_turn(simulation: Any, state: Any, vocabulary: Vocabulary) -> list[str]:
    """Return the lines of the latest complete turn.

    Args:
        simulation: The dialogue's `Simulation` record.
        state: Its `SystemState` record.
        vocabulary: Decodes their values.
    """
    user, evaluator = simulation.user, simulation.evaluator
    if user.turn_count == 1:
        lines = [f"goal    {_format_subgoal(each)}" for each in vocabulary.decode_goal(user.goal)]
    else:
        lines = [f"system  {_format_act(vocabulary.decode_items(state.system_act))}"]
    act, observed_act = map(vocabulary.decode_items, (user.act, state.user_act))
    lines.append(f"user    {_format_act(act)}")
    if observed_act != act:
        lines.append(f"        misheard as {_format_act(observed_act)}")
    if simulation.ended:
        failed_verdicts = [
            (evaluator.is_complete, "failure: a request or a booking is missing"),
            (evaluator.is_success, "failure: an answer or a booked row does not fit the goal"),
            (evaluator.is_strict_success, "failure: a booking has other values than the goal"),
        ]
        result = next((text for passed, text in failed_verdicts if not passed), "success")
        reason = TERMINATION_REASONS[user.termination_reason].replace("_", " ")
        lines.append(f"end     {result}, reward {simulation.total_reward:g} ({reason})")
    return lines


def _format_pairs(pairs: Iterable[tuple[str, str]]) -> str:
    return ", ".join(slot if value in ("", "?") else f"{slot}={value}" for slot, value in pairs)


def _format_act(items: list[list[str]]) -> str:
    groups = []
    for (intent, domain), group in itertools.groupby(items, key=lambda item: item[:2]):
        pairs = [(slot, value) for _, _, slot, value in group if slot]
        groups.append(f"{domain}-{intent}({_format_pairs(pairs)})")
    return " ".join(groups)


def _format_subgoal(subgoal: Mapping[str, Any]) -> str:
    parts = [f"{subgoal['domain']}({_format_pairs(subgoal['constraints'].items())})"]
    if first_try := subgoal["first_try"]:
        parts.append(
            f"first tries {_format_pairs(first_try.items() - subgoal['constraints'].items())}"
        )
    if requests := subgoal["requests"]:
        parts.append(f"wants to know {', '.join(requests)}")
    if booking := subgoal["booking"]:
        parts.append(f"wants {_format_pairs(booking.items())}")
    return "; ".join(parts)
