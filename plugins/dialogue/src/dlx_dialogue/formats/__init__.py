"""The file formats of a domain: dlx's domain directory and PyDial's ontology files."""

from pathlib import Path

lazy from dlx_dialogue.domain import Domain
lazy from dlx_dialogue.formats.domain_directory import read_domain_directory
lazy from dlx_dialogue.formats.pydial import read_pydial_domain


def read_domain(path: Path) -> Domain:
    """Read a domain in either format.

    Args:
        path: a domain directory, or a PyDial `*-rules.json` file.

    Raises:
        dlx.InputError: a file is missing or invalid.
    """
    return read_domain_directory(path) if path.is_dir() else read_pydial_domain(path)
