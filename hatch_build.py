"""Gives the bundle the metadata of the core and all plugins, so that each is declared once."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class BundleMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        root = Path(self.root)
        core = read_project(root / "core/pyproject.toml")
        plugins = [read_project(file) for file in sorted(root.glob("plugins/*/pyproject.toml"))]
        dependencies = set(core["dependencies"])
        extras: dict[str, list[str]] = core["optional-dependencies"]
        entry_points: dict[str, str] = {}
        for plugin in plugins:
            dependencies.update(plugin["dependencies"])
            entry_points |= plugin["entry-points"]["dlx"]
            for extra, requirements in plugin.get("optional-dependencies", {}).items():
                extras.setdefault(extra, []).extend(requirements)
                extras["test"].extend(requirements)  # The tests cover every optional feature.
        metadata["version"] = f"{core['version']}+all"
        metadata["dependencies"] = sorted(dependencies - {core["name"]})
        metadata["optional-dependencies"] = extras
        metadata["scripts"] = core["scripts"]
        metadata["entry-points"] = {"dlx": entry_points}


def read_project(file: Path) -> dict[str, Any]:
    return tomllib.loads(file.read_text(encoding="utf-8"))["project"]
