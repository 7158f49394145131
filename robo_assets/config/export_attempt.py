"""Takes back what a failed `export` did to its folder."""

import os
import shutil
from contextlib import suppress

from robo_assets.config.stored_conversions import store_conversions, stored_conversions
from robo_assets.core.home import Home
from robo_assets.records import journal, manifests
from robo_assets.records.locks import lock


class ExportAttempt:
    """Make it before the command stores anything."""

    def __init__(self, home: Home, asset: str) -> None:
        self._home, self._asset = home, asset
        self._builds = len(list(manifests.entries(home, asset)))
        self.is_first = not home.exists
        self._settings = stored_conversions(home)
        folders = (home.root, *home.root.parents)
        self._new_folders = [folder for folder in folders if not os.path.lexists(folder)]

    @property
    def has_committed(self) -> bool:
        """The dataset has then changed, or will at the next command, and there is no way back."""
        builds = len(list(manifests.entries(self._home, self._asset)))
        return builds > self._builds or bool(journal.pending(self._home))

    def restore_settings(self) -> None:
        """So that `build` means the last export that worked."""
        if self.is_first or self.has_committed:
            return
        if stored_conversions(self._home) != self._settings:
            with lock(self._home, "conversions"):
                store_conversions(self._home, self._settings)

    def remove_records(self) -> None:
        if self.is_first and self._home.embedded and not self.has_committed:
            shutil.rmtree(self._home.records)
            with suppress(OSError):  # someone has put a file there since
                for folder in self._new_folders:
                    folder.rmdir()
