"""The four probe policies of ConvLab-3's recorded outcomes, and the comparison with those."""

import math

import numpy as np

import dlx
from dlx_multiwoz.plugin import Multiwoz
from dlx_multiwoz.policies import ScriptPolicy
from dlx_multiwoz.rules import ontology as o
from dlx_multiwoz.rules.actions import END_TURN, RULE_TURN, SYSTEM_ACTS

PROBES = ("rule", "script", "noisy", "random")
BATCH_SIZE = 2000
ACTION_DOMAINS = np.array([o.DOMAINS.index(act.domain) for act in SYSTEM_ACTS])
METRICS_BY_RECORDED_NAME = {
    "complete": "complete",
    "success": "lenient_success",
    "strict": "success",
    "book_rate": "book_rate",
    "recall": "recall",
    "user_satisfied": "ended_user_satisfied",
    "turns": "turns",
    "return": "return",
}


def choose_action_sets(probe, dialogues, active, rng):
    """Return the [D, 208] sets of actions of a probe other than `rule`."""
    state, legal = dialogues.state(active), dialogues.legal(active)
    domains = state.records["domain"][active]
    if probe == "random":
        is_relevant = (domains[:, None] == ACTION_DOMAINS) | (ACTION_DOMAINS == o.GENERAL)
        is_candidate = legal[:, :END_TURN] & is_relevant
        is_candidate[is_candidate] = rng.random(is_candidate.sum()) < 0.2
        return is_candidate
    progress = dlx.Progress(total_dialogues=0)
    turn = dlx.Turn(state=state, legal=legal, exploring=False, progress=progress, encoder=None)
    chosen = ScriptPolicy(unmasked=True).scores(turn)[:, :END_TURN] == 1
    if probe == "noisy":
        chosen[chosen] = rng.random(chosen.sum()) < 0.85
        extra_counts = rng.integers(1, 4, len(active)) * (rng.random(len(active)) < 0.5)
        rows = np.repeat(np.arange(len(active)), extra_counts)
        starts, stops = (ACTION_DOMAINS.searchsorted(domains[rows], s) for s in ("left", "right"))
        chosen[rows, rng.integers(starts, stops)] = True
        rows = np.flatnonzero(rng.random(len(active)) < 0.1)
        chosen[rows, rng.integers(END_TURN, size=len(rows))] = True
    return chosen


def run_batch(simulator, probe, seeds, rng):
    dialogues = simulator.start(seeds)
    active = all_indices = np.arange(len(seeds))
    while active.size:
        if probe != "rule":
            rows, actions = choose_action_sets(probe, dialogues, active, rng).nonzero()
            ranks = np.arange(len(rows)) - rows.searchsorted(rows)  # within each dialogue's set
            for rank in np.unique(ranks):
                dialogues.step(active[rows[ranks == rank]], actions[ranks == rank])
        last_actions = np.full(len(active), RULE_TURN if probe == "rule" else END_TURN)
        active = active[~dialogues.step(active, last_actions).ended]
    return dialogues.measures(all_indices)


def run_probe(probe, dialogue_count, data=None, seed=0):
    """Return each metric's values over `dialogue_count` dialogues."""
    simulator = Multiwoz(data=data, reference=probe == "noisy").build(dlx.Context())
    rng = np.random.default_rng(seed)
    seeds = rng.integers(2**64, size=dialogue_count, dtype=np.uint64)
    batches = np.array_split(seeds, math.ceil(dialogue_count / BATCH_SIZE))
    results = [run_batch(simulator, probe, batch, rng) for batch in batches]
    return {name: np.concatenate([each[name] for each in results]) for name in results[0]}


def compare_outcomes(metrics, recorded):
    """Return our mean, and its distance from the recorded one in standard errors, by metric."""
    comparison = {}
    for name, expected in recorded.items():
        values = metrics[METRICS_BY_RECORDED_NAME[name]]
        values = values[~np.isnan(values)]
        variance = values.var(ddof=1) / len(values) + expected["sd"] ** 2 / expected["n"]
        comparison[name] = values.mean(), (values.mean() - expected["mean"]) / math.sqrt(variance)
    return comparison
