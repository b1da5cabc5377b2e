"""Version checks and migrations for stored documents."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from dlx.errors import InputError, NewerFormatError, format_value

type Document = dict[str, Any]


@attrs.frozen
class FileFormat:
    """A stored format, defined by the migrations from version 1 to the current version.

    `migrations[i]` converts a document of version `i + 1` to version `i + 2`. To change a format,
    append a migration.
    """

    migrations: Sequence[Callable[[Document], Document]] = ()

    @property
    def version(self) -> int:
        """The current version."""
        return len(self.migrations) + 1

    def migrate(self, document: Mapping[str, Any], source: object) -> Document:
        """Return a document converted to the current version.

        Args:
            document: a mapping whose key `format` holds its version.
            source: the file or other origin to name in errors.

        Raises:
            InputError: if the version is missing or invalid.
            NewerFormatError: if it is newer than the current one.
        """
        version = document.get("format")
        if type(version) is not int or version < 1:
            problem = "is missing" if version is None else f"cannot be {format_value(version)}"
            raise InputError(f'{source}: "format" {problem}. Set format = {self.version}.')
        if version > self.version:
            raise NewerFormatError(
                f"{source} has format {version}, and this dlx reads format {self.version} "
                "and earlier. Upgrade dlx."
            )
        migrated = dict(document)
        for migration in self.migrations[version - 1 :]:
            migrated = migration(migrated)
        return migrated | {"format": self.version}
