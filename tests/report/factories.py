"""Writes run and sweep directories that hold synthetic metrics."""

import json

import tomli_w

REAL_PROVENANCE = {"data": "real files", "hash": "aa", "rules": "1"}
GENERATED_PROVENANCE = {"data": "generated stand-in", "hash": "bb", "rules": "1"}


def write_run(
    directory,
    rewards,
    *,
    seed=1,
    step=100,
    provenance=REAL_PROVENANCE,
    settings=None,
    plugins=None,
    successes=None,
):
    """Write a format-1 run with one iteration of `step` dialogues per test reward in `rewards`.

    Each training reward is the test reward minus 1. `successes` defaults to `rewards` / 20.
    """
    spec = {"simulator": {"use": "synthetic"}, "policy": {"use": "dqn"}}
    spec["run"] = {"seed": seed, "iterations": len(rewards)}
    for key, value in (settings or {}).items():
        table, _, option = key.partition(".")
        spec[table][option] = value

    def build_metrics(reward, success):
        return {"dialogues": 50, "reward": reward, "success": success, "turns": 20 - reward}

    successes = successes or [reward / 20 for reward in rewards]
    rows = [
        {
            "iteration": iteration,
            "dialogues": iteration * step,
            "seconds": iteration,
            "test": build_metrics(reward, success),
            "train": build_metrics(reward - 1, success) if step else {"dialogues": 0},
        }
        for iteration, (reward, success) in enumerate(zip(rewards, successes, strict=True), start=1)
    ]
    manifest = {"format": 1, "plugins": plugins or {}, "provenance": provenance}
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "spec.toml").write_text(tomli_w.dumps(spec), encoding="utf-8")
    (directory / "run.json").write_text(json.dumps(manifest))
    (directory / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (directory / "summary.json").write_text(json.dumps({"test": rows[-1]["test"]}))
    return directory


def make_trial(variant, domain, seed, *rewards, **options):
    axes = {} if domain is None else {"simulator.domain": domain}
    return {"variant": variant, "axes": axes, "seed": seed, "rewards": rewards, **options}


def write_sweep(directory, trials, name="synthetic"):
    entries = []
    for index, trial in enumerate(trials):
        options = dict(trial)
        entry = {key: options.pop(key) for key in ("variant", "axes")}
        entry |= {"seed": trial["seed"], "folder": f"cells/{index}"}
        entry["done"] = options.pop("is_done", True)
        settings = options.pop("settings", {}) | entry["axes"]
        write_run(directory / entry["folder"], settings=settings, **options)
        entries.append(entry)
    variants = list(dict.fromkeys(entry["variant"] for entry in entries))
    axes = {key: [entry["axes"][key] for entry in entries] for key in entries[0]["axes"]}
    manifest = {"format": 1, "name": name, "variants": variants, "axes": axes, "cells": entries}
    (directory / "sweep.json").write_text(json.dumps(manifest))
    return directory
