"""Functions that run a sweep as a subprocess, and read its output."""

import csv
import json

from support import spawn_cli, wait_for_process


def run_sweep(spec, env, *flags, directory_name="out"):
    """Return the exit status and output of a sweep, with one worker unless `flags` differ."""
    flags = flags if "--cluster" in flags else ("--jobs", 1, *flags)
    return wait_for_process(
        spawn_cli("sweep", spec, "--out", spec.parent / directory_name, *flags, env=env)
    )


def read_result_rows(directory):
    with (directory / "results.csv").open(newline="") as file:
        return [row | {"seconds": None} for row in csv.DictReader(file)]


def read_result_labels(directory, *columns):
    """Return the values of `columns` for each trial in `results.csv`."""
    rows = (row for row in read_result_rows(directory) if row["iteration"] == "1")
    return [tuple(row[column] for column in columns) for row in rows]


def read_manifest(directory):
    return json.loads((directory / "sweep.json").read_text())


def read_trial_files(directory):
    return {file: file.read_bytes() for file in (directory / "cells").rglob("*") if file.is_file()}
