"""Sweeps: many dlx runs from one spec, on one machine or a Dask cluster."""

lazy from dlx_sweep.runner import SweepResult, run

__all__ = ["SweepResult", "run"]
