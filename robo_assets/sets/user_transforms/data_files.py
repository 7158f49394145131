"""The files besides code on which a transform's results depend, such as a URDF or a calibration.

Those that it opens through Python are seen as it runs, and kept in a list for the set. Compiled
libraries open files unseen, so all that lie in its package or that its code names count too.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from robo_assets.core.digest import digest
from robo_assets.core.home import Home
from robo_assets.core.inputs import RawFile
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.hashing import Hasher
from robo_assets.sets.user_transforms.code import Code, syntax_of
from robo_assets.sets.user_transforms.watching import Opened
from robo_assets.storage.regular_files import read_regular

_NO_DATA = (".py", ".pyc", ".ipynb", ".md", ".log", "~")
_ENDING = re.compile(r"\*?\.\w+")  # as in f"{robot}.urdf"
_FOLDERS_DEEP = 4


@dataclass(frozen=True)
class DataFiles:
    """Of one transform in one set."""

    home: Home
    set_folder: Path
    code: Code

    def hashes(self) -> dict[str, str]:
        """By their paths, which start at the config's folder if they lie in it."""
        base, opened = self.code.config_file.parent, self._opened()
        likely = {*self._in_packages(), *self._named()} - {base / name for name in opened.written}
        paths = {path for path in likely if self._may_be_data(path)}
        paths |= {base / name for name in opened.read}
        hasher = Hasher(self.home, "training_set", self._key, "raw")
        hashed = hasher.files(str(path) for path in paths if os.path.isfile(path))
        # One that it has looked for in vain counts as well, since it may appear.
        return {
            str(path).removeprefix(os.path.join(base, "")): (
                file.hash if isinstance(file := hashed.get(str(path)), RawFile) else "unread"
            )
            for path in sorted(paths)
        }

    def note(self, runs: Iterable[Opened]) -> None:
        known = self._opened()
        if (joined := Opened.joined([known, *runs])) != known:
            write_atomically(self._list_file, msgspec.json.encode(joined))

    @property
    def _key(self) -> str:
        return digest(self.home.relative(self.set_folder), self.code.name)

    @property
    def _list_file(self) -> Path:
        return self.home.records / "opened" / f"{self._key}.json"

    def _opened(self) -> Opened:
        """A lost list makes the set stale, and its next build finds the files again."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(read_regular(self._list_file), type=Opened)
        return Opened()

    def _may_be_data(self, path: Path) -> bool:
        """A home may lie within a package, and builds and decisions change its files."""
        home = self.home
        ours = [home.records, home.out, home.snapshots, home.catalog_file, self.set_folder]
        ours += [home.edits_file, home.exclusions_file, self.code.config_file]
        is_aside = path.name.startswith(".") or path.name.endswith(_NO_DATA)
        return not (is_aside or str(path) in self.code.files or any(map(path.is_relative_to, ours)))

    def _in_packages(self) -> Iterator[Path]:
        for root in self.code.roots.values():
            for folder, folders, names in os.walk(root):
                is_home = Path(folder) == self.home.root or Home(Path(folder)).records.is_dir()
                if is_home and Path(folder) != root:
                    folders.clear()
                    continue
                folders[:] = [name for name in folders if not name.startswith((".", "__"))]
                yield from filter(os.path.isfile, (Path(folder, name) for name in names))

    def _named(self) -> Iterator[Path]:
        """Each text in a source file may be a path, or a piece of one that others complete."""
        for source in map(Path, self.code.files):
            texts = _texts(source)
            endings = tuple(text.lstrip("*") for text in texts if _ENDING.fullmatch(text))
            folders = {source.parent, self.code.config_file.parent}
            folders |= {root.parent for root in self.code.roots.values()}
            seen: set[Path] = set()
            for _ in range(_FOLDERS_DEEP):
                seen |= folders
                paths = {path for folder in folders for path in _below(folder, texts, endings)}
                yield from filter(os.path.isfile, paths)
                folders = set(filter(os.path.isdir, paths)) - seen


def digest_of(hashes: Mapping[str, str]) -> str:
    return digest(hashes) if hashes else ""


def _texts(source: Path) -> set[str]:
    constants = (node.value for node in syntax_of(source) if isinstance(node, ast.Constant))
    texts = {value for value in constants if isinstance(value, str) and value.isprintable()}
    texts = {os.path.expanduser(text) for text in texts if text.strip("./") and len(text) < 1024}
    return texts | {text.lstrip("/") for text in texts}  # as in f"{HERE}/arm.urdf"


def _below(folder: Path, texts: Iterable[str], endings: tuple[str, ...]) -> Iterator[Path]:
    names = list(texts)
    with suppress(OSError):
        names += [name for name in os.listdir(folder) if name.endswith(endings)] if endings else []
    paths = (Path(os.path.normpath(folder / name)) for name in names)
    return (path for path in paths if not path.is_relative_to("/proc"))
