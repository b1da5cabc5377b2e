"""Transitions, rollouts, their sources and their storage."""
