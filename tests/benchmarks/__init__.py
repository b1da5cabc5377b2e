"""Benchmarks that produce the figures in the docs. Run them with `python -m tests.benchmarks`."""
