"""Parts outputs from the snapshots of 1.0.0 and 1.1.0, which were hard links to them."""

import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from robo_assets.catalog import snapshot_records
from robo_assets.core.home import Home
from robo_assets.core.names import counted, human_bytes
from robo_assets.records import atomic_io, journal, manifests
from robo_assets.records.disk_space import files_below
from robo_assets.records.integrity import owned_files

_SMALL_BYTES = 1 << 20  # cards and metadata, which are copied however full the disk is
_KEPT_FREE = 0.1  # of the disk


def unlink_outputs(home: Home, note: Callable[[str], None]) -> None:
    """Gives each such output bytes of its own, and makes it writable again."""
    done = home.records / "snapshots-unlinked"
    if done.exists() or not (records := snapshot_records.paths(home)):
        return
    frozen = {_identity(Path(file)) for record in records for file in files_below(record.parent)}
    frozen.discard(None)
    left = 0
    for asset in manifests.assets(home) if frozen else ():
        with journal.commit_lock(home, asset):
            files = (
                file for one in manifests.all_current(home, asset) for file in owned_files(one)
            )
            sizes = {home.absolute(file.path): file.bytes for file in files}
            linked = {path: size for path, size in sizes.items() if _identity(path) in frozen}
            if linked:
                size = human_bytes(sum(linked.values()))
                note(f"copying {size} of {asset}, so that a change to it cannot reach a snapshot")
            left += sum(not _copy_in_place(path) for path in sorted(linked, key=linked.__getitem__))
    if left:
        note(
            f"{counted(left, 'output')} could not be copied, and writing to one would change a "
            "snapshot too. Free some space or check the permissions, and build again"
        )
    else:
        done.touch()


def _identity(path: Path) -> tuple[int, int] | None:
    """None for a file that is gone, or has no other name."""
    try:
        status = path.lstat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_nlink > 1 else None


def _copy_in_place(path: Path) -> bool:
    draft = atomic_io.draft_of(path)
    try:
        status, disk = path.stat(), shutil.disk_usage(path)
        if status.st_size > max(_SMALL_BYTES, disk.free - disk.total * _KEPT_FREE):
            return False
        atomic_io.copy(path, draft)
        draft.chmod(stat.S_IMODE(status.st_mode) | draft.stat().st_mode & 0o222)
        atomic_io.move(draft, path)
    except OSError:
        return False
    return True
