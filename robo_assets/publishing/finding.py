"""Which build has written a folder."""

import os
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from robo_assets.build.execution.progress import ProgressListener
from robo_assets.build.planning.inventory import Partition, group_name
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest, OutputFile
from robo_assets.exports.base import Export
from robo_assets.pipelines import registered_exports
from robo_assets.records import journal, manifests
from robo_assets.records.locks import lock
from robo_assets.sets.settings import VALIDATION_SUFFIX


@dataclass(frozen=True)
class BuiltExport:
    """One share of an export."""

    home: Home
    manifest: Manifest
    is_held_out: bool

    @property
    def format(self) -> Export:
        return registered_exports()[self.manifest.asset]

    @property
    def split(self) -> str:
        return "validation" if self.is_held_out else "train"

    @property
    def root(self) -> Path:
        return self.home.absolute(self.manifest.roots[self.is_held_out])

    @cached_property
    def outputs(self) -> dict[str, OutputFile]:
        """By their names below `root`."""
        prefix = os.path.join(self.root, "")
        paths = ((self.home.absolute_text(one.file.path), one) for one in self.manifest.files)
        return {path.removeprefix(prefix): one for path, one in paths if path.startswith(prefix)}

    @property
    def held_out_folder(self) -> Path | None:
        """That of the other share, if this is the training share and there is another."""
        other = BuiltExport(self.home, self.manifest, is_held_out=True)
        return other.root if not self.is_held_out and other.outputs else None

    @property
    def build_command(self) -> str:
        words = [self.manifest.asset, "--partition", self.manifest.partition_key]
        words = [*([] if self.home.embedded else words), "--home", str(self.home.root)]
        return f"`robo-assets build {shlex.join(words)}`"


@contextmanager
def held_export(
    folder: Path, home: Path | None, progress: ProgressListener
) -> Iterator[BuiltExport]:
    """Builds of that one export wait until the block ends."""
    found = _find(folder, home)
    partition = Partition(found.manifest.asset, found.manifest.partition_key)

    @cache  # so that it is said once
    def waiting() -> None:
        progress.note(f"waiting for a build or a publish of {partition}")

    with ExitStack() as held:
        # In a home that we may only read, the hashes still stop a mix of two builds.
        with suppress(OSError):
            held.enter_context(lock(found.home, group_name(partition), waiting))
            journal.require_finished(found.home, partition.asset, [partition.key])
        export = _find(folder, found.home.root)
        if not export.outputs:
            raise UsageError(f"{folder}: Its last build gave it no episode, so it is no dataset.")
        yield export


def _find(folder: Path, named_home: Path | None) -> BuiltExport:
    real = folder.resolve()
    if any(Home(above).is_snapshot for above in (real, *real.parents)):
        raise UsageError(f"{folder} is of a snapshot. Name the export's own folder.")
    roots = []
    for home in [Home.find(named_home)] if named_home else _homes_around(folder):
        for export in _exports(home):
            if export.root.resolve() == real:
                return export
            roots += [] if export.is_held_out else [str(export.root)]
    remedy = "Name the --out-dir of an export, or a set's folder such as out/lerobot_v3/<set>."
    raise UsageError(
        f"{folder}: No record says that robo-assets has exported a dataset to this folder. "
        + (f"Those known here are: {', '.join(roots)}." if roots else remedy)
        + (" If its home lies elsewhere, give --home." * (not named_home))
    )


def _homes_around(folder: Path) -> Iterator[Home]:
    """The folder of an `export` is a home too, also to the held-out share beside it."""
    paths = (Path(os.path.abspath(folder)), folder.resolve())  # `out` may be a link
    places = [Path(str(path).removesuffix(VALIDATION_SUFFIX)) for path in paths]
    places = [*paths, *places, *(above for path in paths for above in path.parents)]
    homes = dict.fromkeys(Home(place.resolve()) for place in places)
    yield from (home for home in homes if os.path.isdir(home.records))
    if (usual := Home.at()) not in homes:
        yield usual


def _exports(home: Home) -> Iterator[BuiltExport]:
    """The newest first, as a set that was renamed may have left its folder to another."""
    built = [one for asset in registered_exports() for one in manifests.all_current(home, asset)]
    for manifest in sorted(built, key=lambda one: one.finished_at, reverse=True):
        for position in range(len(manifest.roots)):
            yield BuiltExport(home, manifest, is_held_out=bool(position))
