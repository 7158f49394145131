"""Records the names of running workers' episodes before MimicGen merges and deletes them."""

import codecs
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from robo_assets.core.errors import BadInput
from robo_assets.core.names import printable
from robo_assets.labs.mimicgen.campaign import MERGED_FILE, TIMES_FILE, run_folder
from robo_assets.labs.mimicgen.times_file import SUCCESS_NAME, read_times_file
from robo_assets.records.atomic_io import sync
from robo_assets.storage.files import check_file
from robo_assets.storage.listing import list_folder


@dataclass(frozen=True)
class Worker:
    state: Literal["running", "finished", "unreadable"]  # a crashed worker looks as if running
    successes: int


class Poller:
    """It lists folders and reads mtimes, but opens no worker's file: HDF5 would lock it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.file = root / TIMES_FILE
        self._unsaved: dict[tuple[str, str], str] = {}  # lines, by worker and name
        self._known: dict[str, set[str]] = {}
        if os.path.lexists(self.file):
            self._check_appendable()
            successes = read_times_file(self.file).successes
            self._known = {worker: set(names) for worker, names in successes.items()}
        self.save()  # a file that cannot be written must stop us now, not at the first success

    def poll(self) -> dict[str, Worker]:
        """Notes new names, whatever their workers are called: a name not noted is lost for good."""
        workers = {}
        for folder in list_folder(self.root).folders:
            run, name = run_folder(self.root, folder), printable(folder)
            known = self._known.get(name, set())
            try:
                for file in sorted(set(os.listdir(run / "tmp")) - known):
                    if SUCCESS_NAME.fullmatch(file):
                        self._unsaved.setdefault((name, file), _line(run / "tmp", file))
                        known.add(file)
            except (FileNotFoundError, NotADirectoryError):
                if os.path.exists(run / MERGED_FILE):
                    workers[name] = Worker("finished", len(known))
            except OSError:
                if os.path.isdir(run):
                    workers[name] = Worker("unreadable", len(known))
            else:
                self._known[name] = known
                workers[name] = Worker("running", len(known))
        return workers

    def save(self) -> None:
        """Appends what was noted. After an OSError, the next call tries those lines again."""
        if not self.file.exists():
            self._known.clear()  # it was deleted or moved: the next poll notes every name again
        elif not self._unsaved:
            return
        with open(self.file, "a+b") as file:
            if file.seek(0, os.SEEK_END) and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
                file.write(b"\n")  # a crash cut the last line
            file.write("".join(self._unsaved.values()).encode())
        sync(self.file)
        self._unsaved.clear()

    def _check_appendable(self) -> None:
        head = check_file(self.file, allow_empty=True)
        if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in head[:4]:
            cause = "It is saved as UTF-16 or UTF-32, so appended lines would be unreadable."
            raise BadInput("times_unreadable", self.file, cause, "Save it as UTF-8.")


def _line(folder: Path, name: str) -> str:
    mtime = ""
    with suppress(OSError):  # merged and deleted just now: the name alone still orders it
        mtime = str(int(os.stat(folder / name).st_mtime))
    one_cell = re.sub(r"[\t\r\n]", " ", printable(str(folder)))
    return f"{one_cell}\t{name}\t{mtime}\n"
