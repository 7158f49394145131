"""A home: the folder that holds a lab's raw data, outputs and records."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.errors import UsageError
from robo_assets.core.findings import AnyPath, Finding
from robo_assets.core.named_paths import named_path, require_path
from robo_assets.core.names import printable
from robo_assets.core.uris import as_path, as_uri, with_uris

HOME_VARIABLE = "ROBO_ASSETS_HOME"
# In a snapshot's folder: its record, and the raw files that it took along.
SNAPSHOT_FILE, RECORDINGS_FOLDER = "snapshot.json", "recordings"


@dataclass(frozen=True)
class Home:
    root: Path  # absolute

    @classmethod
    def _named(cls, folder: AnyPath | None) -> "Home":
        chosen = folder or os.environ.get(HOME_VARIABLE) or "data"
        require_path(os.fspath(chosen))
        root = os.path.realpath(os.path.expanduser(chosen))
        if printable(root) != root:
            raise UsageError(f"{printable(root)}: Its path is not UTF-8. Rename the folder.")
        return cls(Path(root))

    @classmethod
    def at(cls, folder: AnyPath | None = None) -> "Home":
        """`folder`, else $ROBO_ASSETS_HOME, else ./data, whether or not it is a home yet."""
        home = cls._named(folder)
        if home.is_snapshot:
            raise UsageError(
                f"{home.root} is a snapshot, which never changes. Name a home, or read it with "
                "`why`, `impact`, `findings`, `sql` or `verify`."
            )
        return home

    @classmethod
    def find_to_read(cls, folder: AnyPath | None = None) -> "Home":
        """As `find`, but a snapshot's folder will do."""
        home = cls._named(folder)
        return home if home.is_snapshot else cls.find(folder)

    @classmethod
    def find(cls, folder: AnyPath | None = None) -> "Home":
        """As `at`, but refuses a folder that is not a home."""
        home = cls.at(folder)
        if not home.exists:
            raise UsageError(
                f"{home.root} is not a home: it has neither raw/ nor robo_assets.toml. "
                "Name one with --home, or make one with `robo-assets init` or `robo-assets demo`."
            )
        return home

    @property
    def exists(self) -> bool:
        return any(map(os.path.lexists, (self.root / "raw", self.config_file, self.records)))

    @property
    def is_snapshot(self) -> bool:
        """Whether this is a snapshot's folder, read as a home that holds nothing else."""
        return os.path.lexists(self.root / SNAPSHOT_FILE) and not self.exists

    @property
    def records(self) -> Path:
        """Manifests, journals, locks and caches."""
        return self.root / ".robo-assets"

    @property
    def embedded(self) -> bool:
        """Whether this is the folder of a `convert` or an `export`, and shows only outputs."""
        return (self.records / "embedded").exists()

    @property
    def _user_folder(self) -> Path:
        return self.records if self.embedded else self.root

    @property
    def config_file(self) -> Path:
        return self._user_folder / "robo_assets.toml"

    @property
    def catalog_file(self) -> Path:
        return self._user_folder / "catalog.duckdb"

    @property
    def exclusions_file(self) -> Path:
        return self._user_folder / "exclusions.csv"

    @property
    def edits_file(self) -> Path:
        return self._user_folder / "edits.csv"

    @property
    def out(self) -> Path:
        """Where outputs go unless the config says otherwise."""
        return self._user_folder / "out"

    @property
    def snapshots(self) -> Path:
        return self._user_folder / "snapshots"

    @cached_property
    def _prefix(self) -> str:
        return os.path.join(self.root, "")

    def relative(self, path: AnyPath) -> str:
        """A path as records hold it: relative inside the home, else absolute or a URI."""
        text = as_uri(os.fspath(path))
        return "." if text + os.sep == self._prefix else printable(text.removeprefix(self._prefix))

    def configured(self, path: str) -> Path:
        """A path from the config, where relative ones start at the home."""
        require_path(path)
        return self.configured_input(path)

    def configured_input(self, path: str) -> Path:
        """The same for what is only read, which may be a URI."""
        return Path(os.path.normpath(self.root / named_path(path)))

    def absolute(self, recorded: str) -> Path:
        return self.root / as_path(recorded)

    def absolute_text(self, recorded: str) -> str:
        """For the paths of many streams, where making each a Path would be most of the work."""
        path = as_path(recorded)
        return path if path.startswith("/") else self._prefix + path


def relative_findings(home: Home, findings: Iterable[Finding]) -> list[Finding]:
    """As records hold them, and once each: units that share a step report the same thing."""
    moved = (
        replace(
            finding,
            path=home.relative(finding.path),
            cause=with_uris(printable(finding.cause)),
            remedy=with_uris(finding.remedy),
        )
        for finding in findings
    )
    return list(dict.fromkeys(moved))
