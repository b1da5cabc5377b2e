"""Typed columns: the parsers of cells, type inference, and the parsed column."""
