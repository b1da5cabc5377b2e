"""Outcomes of conversations that start with a customer's request, judged by an oracle."""

import collections
import importlib
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import click
from scipy import stats

import dlx
import dlx_chat
from dlx_dialogue import compute_row_mask

from .common import ROOT, SPECS, print_table
from .request_sets.oracle import find_acceptable_rows, find_matching_rows, read_requests
from .request_sets.tables import generate_rows, write_table

sys.path.append(str(ROOT / "tests"))
from support import invoke_cli

SET_NAMES = ("development", "report")
MAX_TURNS = 12
RESULT_ACT_TYPES = ("offer", "answer", "no_match", "no_more")
OUTCOME_HEADER = ("Requests", "Right", "Wrong", "Neither", "Right, with the exact match set")


class Outcome(NamedTuple):
    """The result of one conversation.

    Attributes:
        verdict: "right", "wrong" or "neither".
        is_exact: whether the constraints in force match the same rows as the request. An offer
            can be right by chance without that.
        transcript: the request, the acts parsed from it, and the final reply.
    """

    verdict: str
    is_exact: bool
    transcript: str


def benchmark_requests():
    outcomes = {name: collect_outcomes(name) for name in SET_NAMES}
    for outcome in outcomes["development"]:  # The rules are tuned on this set alone.
        if outcome.verdict != "right" or not outcome.is_exact:
            label = "inexact" if outcome.verdict == "right" else outcome.verdict
            click.echo(f"- {label}: {outcome.transcript}")
    rows = ((name, *summarize_outcomes(each)) for name, each in outcomes.items())
    print_table(("Set", *OUTCOME_HEADER), rows)


def collect_outcomes(set_name, overrides=None, select_requests=list):
    """Return the outcomes of a request set.

    Args:
        set_name: a package under `request_sets`.
        overrides: for `dlx_chat.load`.
        select_requests: returns those of a table's requests that are to be run.
    """
    package = importlib.import_module(f".request_sets.{set_name}", __package__)
    outcomes = []
    with tempfile.TemporaryDirectory() as directory:
        for entity, columns in package.TABLES.items():
            rows, table_file = generate_rows(entity, columns), Path(directory, f"{entity}.csv")
            write_table(table_file, columns, rows)
            agent = dlx_chat.load(create_run(table_file), overrides)
            assert [*agent.domain.columns["name"]] == [row["name"] for row in rows]
            requests = read_requests(Path(package.__file__).with_name(f"{entity}.txt"))
            outcomes += [run_conversation(agent, rows, r) for r in select_requests(requests)]
    return outcomes


def create_run(table_file):
    """Import `table_file` with inferred types and roles, and return a handcrafted policy's run."""
    domain_directory, run_directory = table_file.with_suffix(""), table_file.with_suffix(".run")
    # The importer asks for the decimal mark if no cell of the table determines it.
    options = ("--out", domain_directory, "--entity", table_file.stem, "--decimal", ".")
    result = invoke_cli("domain", "new", table_file, *options)
    assert result.exit_code == 0, result.output
    overrides = {"simulator.domain": str(domain_directory), "run.test_dialogues": 1}
    dlx.run(dlx.load_spec(SPECS / "handcrafted_lap.toml", overrides), out=run_directory)
    return run_directory


def run_conversation(agent, rows, request):
    """State `request`, answer questions until the first result, and judge that result."""
    conversation = agent.start()
    replies = [conversation.say(request.text)]
    while replies[-1].move.act.type not in RESULT_ACT_TYPES and len(replies) < MAX_TURNS:
        if replies[-1].error:  # The customer could only repeat the utterance that failed.
            break
        answer = generate_answer(agent.domain, rows, request, replies[-1].move)
        replies.append(conversation.say(answer))
    matching_rows = find_row_indices(agent.domain, conversation.get_constraints())
    return Outcome(
        judge_replies(replies, find_acceptable_rows(rows, request.clauses)),
        matching_rows == find_matching_rows(rows, request.clauses),
        f"{request.text} -> {replies[0].heard[0].act} -> {replies[-1].text}",
    )


def find_row_indices(domain, constraints):
    return set(compute_row_mask(domain, constraints).nonzero()[0].tolist())


def generate_answer(domain, rows, request, move):
    """Return the scripted customer's response to `move`. It has no wording but the request's."""
    clauses = [clause for clause in request.clauses if clause.column.lower() == move.asked]
    if move.asked and not clauses:
        return "I don't mind"
    if move.act.type == "confirm":
        confirmed_rows = find_row_indices(domain, [item.to_constraint() for item in move.act.items])
        return "yes" if confirmed_rows == find_matching_rows(rows, clauses) else "no"
    return request.text


def judge_replies(replies, acceptable_rows):
    """Return the verdict on the last of `replies`, given the rows that satisfy the request."""
    move = replies[-1].move
    if move.act.type == "no_match":
        return "wrong" if acceptable_rows else "right"
    if move.act.type not in ("offer", "answer"):
        return "neither"
    if move.row in acceptable_rows:
        return "right"
    is_disclosed = any(reply.move.unapplied or reply.move.note == "sorry" for reply in replies)
    return "neither" if is_disclosed else "wrong"


def summarize_outcomes(outcomes):
    """Return the cells under `OUTCOME_HEADER`: percentages with 95% Wilson intervals."""
    verdict_counts = collections.Counter(outcome.verdict for outcome in outcomes)
    counts = [verdict_counts[verdict] for verdict in ("right", "wrong", "neither")]
    counts.append(sum(outcome.verdict == "right" and outcome.is_exact for outcome in outcomes))
    return len(outcomes), *(format_proportion(count, len(outcomes)) for count in counts)


def format_proportion(count, total):
    low, high = stats.binomtest(count, total).proportion_ci(method="wilson")
    return f"{count / total:.1%} ({100 * low:.1f} to {100 * high:.1f})"
