"""What a bucket and the Hub each do for `publish`."""

from abc import ABC, abstractmethod

from robo_assets.build.execution.progress import ProgressListener
from robo_assets.core.errors import RoboAssetsError
from robo_assets.publishing.changes import Changes, Found
from robo_assets.publishing.record import OWN_PREFIX, RECORD_FILE, decode_record
from robo_assets.storage.remote import Remote, RemoteEntry


class ChangedMeanwhile(RoboAssetsError):
    def __init__(self, path: str) -> None:
        cause = "Another publish, or someone else, wrote there at the same time."
        super().__init__(f"{path}: {cause} Publish again.")


class Destination(ABC):
    tag: str | None = None  # that the dataset's readers load

    def __init__(self, path: str, progress: ProgressListener) -> None:
        self.path, self._progress = path, progress

    @abstractmethod
    def look(self) -> Found:
        """It changes nothing."""

    @abstractmethod
    def apply(self, found: Found, changes: Changes) -> None:
        """It is also called with nothing to change, to finish what a killed publish left."""


def found_in(storage: Remote, root: str) -> tuple[Found, RemoteEntry | None]:
    """Also gives the record's own entry."""
    entries = storage.list(root, recursive=True)
    files = {one.path.removeprefix(f"{root}/"): one for one in entries if one.is_file()}
    record = None
    if entry := files.get(RECORD_FILE):
        content = storage.read(entry, 0, entry.size) if entry.size else b""
        record = decode_record(entry.path, content)
    listed = {name: file for name, file in files.items() if not name.startswith(OWN_PREFIX)}
    return Found.of(listed, record), entry
