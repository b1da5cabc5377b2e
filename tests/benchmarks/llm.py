"""Outcomes of a sample of the report set of requests under the `llm` NLU."""

import os
import random

import click

from .common import print_table
from .request_outcomes import OUTCOME_HEADER, collect_outcomes, summarize_outcomes

DEFAULT_SAMPLE_SIZE = 2  # requests per table
SEED = 1
TIMEOUT_SECONDS = 300


def benchmark_llm():
    url, model = os.environ.get("DLX_LLM_URL"), os.environ.get("DLX_LLM_MODEL")
    if not (url and model):
        click.echo("Skipped. Set DLX_LLM_URL to a server's base URL, and DLX_LLM_MODEL to a model.")
        return
    sample_size = int(os.environ.get("DLX_LLM_SAMPLE_SIZE", DEFAULT_SAMPLE_SIZE))
    rng = random.Random(SEED)
    options = {"use": "llm", "url": url, "model": model, "timeout": TIMEOUT_SECONDS}
    outcomes = collect_outcomes(
        "report",
        {"understanding": options},
        lambda requests: rng.sample(requests, sample_size),
    )
    print_table(("Model", *OUTCOME_HEADER), [(model, *summarize_outcomes(outcomes))])
