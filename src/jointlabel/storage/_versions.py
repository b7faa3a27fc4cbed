"""The format's version, and the steps that bring an older file up to it."""

from collections.abc import Callable
from typing import Any

FORMAT_VERSION = 1

# A file holds class names and attribute names, so renaming either, or adding an attribute that
# prediction needs, changes the format. Moving a class to another module does not. To change the
# format, raise FORMAT_VERSION and add a step under the old number that edits the manifest in place.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], None]] = {}


def migrate(manifest: dict[str, Any]) -> None:
    """Rewrite the manifest of an older file as today's."""
    for version in range(manifest["format_version"], FORMAT_VERSION):
        MIGRATIONS[version](manifest)
