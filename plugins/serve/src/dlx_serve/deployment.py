"""The served agent, which is reloaded when its table changes."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import dlx
import dlx_chat
from dlx_dialogue import DOMAIN_FILES

logger = logging.getLogger(__name__)


class Deployment:
    """The current agent of a source.

    Args:
        source: a run, a domain directory or a table file.
        overrides: as for `dlx_chat.load`. A domain in `simulator.domain` is also watched.

    Attributes:
        agent: the agent for the next turn. A reload replaces it.
        watched_files: the files whose change causes a reload. A run has none of its own.
    """

    def __init__(self, source: Path, overrides: Mapping[str, Any]) -> None:
        self.source, self.overrides = source, overrides
        paths = [source, Path(str(overrides.get("simulator.domain", source)))]
        candidates = [file for p in paths for file in (p, *(p / name for name in DOMAIN_FILES))]
        self.watched_files = [file for file in dict.fromkeys(candidates) if file.is_file()]
        self._hooks: list[Callable[[dlx_chat.Agent], None]] = []
        self._loaded_signature = self._polled_signature = self._read_signature()
        self.agent = dlx_chat.load(source, overrides)

    def add_agent_hook(self, hook: Callable[[dlx_chat.Agent], None]) -> None:
        """Configure the current agent, and each reloaded one before its first turn.

        Args:
            hook: receives the agent. If it raises `dlx.RunError`, the reload is rejected.
        """
        self._hooks.append(hook)
        hook(self.agent)

    def reload_if_changed(self) -> None:
        """Load the changed files, once two consecutive calls have found them the same.

        The second call avoids reading a file that is still being written. If the files are
        invalid, the current agent stays.
        """
        signature = self._read_signature()
        is_stable, self._polled_signature = signature == self._polled_signature, signature
        if not is_stable or signature == self._loaded_signature:
            return
        self._loaded_signature = signature
        try:
            agent = dlx_chat.load(self.source, self.overrides)
            for hook in self._hooks:
                hook(agent)
        except (dlx.RunError, OSError) as error:
            logger.warning("warning: the previous table stays in use: %s", error)
        else:
            self.agent = agent
            logger.info("reloaded the table: %s rows", f"{agent.domain.row_count:,}")

    def _read_signature(self) -> list[tuple[int, int, int] | None]:
        return [*map(_read_file_signature, self.watched_files)]


def _read_file_signature(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
