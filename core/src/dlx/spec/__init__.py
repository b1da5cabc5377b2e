"""Specs: which components a run uses, and with which options."""
