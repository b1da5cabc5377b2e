"""The specs and the trained runs that are installed with dlx."""

import os
from pathlib import Path

lazy from dlx.storage.manifest import RunManifest

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel has them in the package. An editable installation reads them from its checkout.
_IS_EDITABLE = not (_PACKAGE_DIRECTORY / "specs").is_dir()
SPECS_DIRECTORY = (_PACKAGE_DIRECTORY.parents[2] if _IS_EDITABLE else _PACKAGE_DIRECTORY) / "specs"


def list_shipped_specs() -> list[str]:
    files = (file for file in SPECS_DIRECTORY.rglob("*.toml") if not _is_run(file.parent))
    return sorted(file.relative_to(SPECS_DIRECTORY).with_suffix("").as_posix() for file in files)


def find_shipped_spec(name: Path) -> Path | None:
    """Return the file of the shipped spec `name`, unless `name` is itself a file."""
    if name.suffix or name.as_posix() not in list_shipped_specs() or name.is_file():
        return None
    return SPECS_DIRECTORY / f"{name}.toml"


def find_shipped_run(name: str | os.PathLike[str]) -> Path | None:
    """Return the directory of the shipped run `name`, such as "pretrained", or else None."""
    runs = {path.name: path for path in SPECS_DIRECTORY.iterdir() if _is_run(path)}
    return runs.get(os.fspath(name))


def _is_run(directory: Path) -> bool:
    return (directory / RunManifest.FILE_NAME).is_file()
