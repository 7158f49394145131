"""Files and folders among the raw recordings that no source reads."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from robo_assets.build.planning.inventory import Inventory
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.catalog.assets import SOURCES
from robo_assets.core.findings import Finding, info, warning
from robo_assets.pipelines import PIPELINES
from robo_assets.records.summaries import outline
from robo_assets.storage import exists, is_folder
from robo_assets.storage.listing import list_folder, walk

_RECORDING_SUFFIXES = tuple(
    f".{suffix}"
    for suffix in (
        *("mp4", "mkv", "mov", "avi", "webm", "png", "jpg", "jpeg", "hdf5", "h5", "parquet"),
        *("csv", "pt", "npz", "npy", "pkl", "bag", "db3", "mcap", "zip", "tar", "gz", "tgz"),
    )
)
_FOLDERS_SEARCHED = 200  # for a sign of what an unknown folder holds


def unrecognised(inventory: Inventory, statuses: Sequence[PartitionStatus]) -> Iterator[Finding]:
    """Names the topmost of each. It lists only the folders above what is recognised."""
    home, config = inventory.home, inventory.config
    sources = [pipeline for pipeline in PIPELINES if pipeline.source]
    folders = ", ".join(f"{pipeline.source}/" for pipeline in sources)
    layouts = {} if home.embedded else {home.root / "raw": f"raw/ is read in {folders}"}
    known = {
        home.config_file,
        home.catalog_file,
        home.exclusions_file,
        home.edits_file,
        home.snapshots,
    }
    narrowed: list[Path] = []
    for pipeline in sources:
        for scope in config.scopes(pipeline).values():
            if scope.settings.raw or not home.embedded:
                roots = scope.read_roots
                layouts |= dict.fromkeys(roots, f"This folder takes {pipeline.description}")
                narrowed += [] if roots == [scope.raw] else [scope.raw]
                for asset in SOURCES.keys() & pipeline.assets:
                    known.update(SOURCES[asset].recognised(scope))
    for manifest in filter(None, (status.manifest for status in statuses)):
        folder = home.absolute(manifest.fingerprint.folder)
        if any(folder.is_relative_to(root) for root in layouts):
            known.update(home.absolute(file.path) for file in outline(manifest).outputs)
    above = {*layouts, *narrowed}
    layouts = dict.fromkeys(narrowed, "") | layouts
    for folder in {path.parent for path in (*known, *layouts)}:
        above.update((folder, *folder.parents))
    for folder in sorted(above - known):
        roots = [root for root in (folder, *folder.parents) if root in layouts or root in known]
        if roots and roots[0] not in known and layouts[roots[0]]:
            listing = list_folder(folder)
            visible = (name for name in listing.temporary if not name.startswith("."))
            for name in (*listing.folders, *listing.files, *listing.broken, *visible):
                if (path := folder / name) not in known and path not in above:
                    shown = home.relative(path)
                    yield from _finding(path, shown, layouts[roots[0]], name in listing.temporary)


def _finding(path: Path, shown: str, layout: str, is_temporary: bool) -> Iterator[Finding]:
    names = [path.name]
    if is_folder(path):
        listings = [listing for _, listing in islice(walk(path), _FOLDERS_SEARCHED)]
        names = [name for listing in listings for name in (*listing.files, *listing.broken)]
        if not names and len(listings) < _FOLDERS_SEARCHED:
            return
    if is_temporary:
        cause = "It is named as an unfinished copy or download is, so it is not read."
        yield warning("unrecognised", shown, cause, "If it is complete, rename it.")
    elif not exists(path) or any(n.lower().endswith(_RECORDING_SUFFIXES) for n in names):
        remedy = f"{layout.rstrip('.')}. Lay it out so, move it away, or start its name with a dot."
        yield warning("unrecognised", shown, "No source reads it.", remedy)
    else:
        yield info("unrecognised", shown, "No source reads it.")
