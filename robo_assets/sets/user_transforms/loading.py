"""Imports the user's code from the very files that were hashed.

A Dask worker outlives edits to the code, and serves homes whose packages have the same name. So
each version of a transform has modules of its own, which are in `sys.modules` only while it runs.
"""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path
from threading import Lock
from types import CodeType, ModuleType

from cachetools import LRUCache

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.sets.user_transforms.code import Code, find_code
from robo_assets.sets.user_transforms.watching import Opened, Watch, watched


@dataclass
class _Loaded:
    modules: dict[str, ModuleType] = field(default_factory=dict)
    # Of all its runs, since a module may keep what it has read.
    watch: Watch = field(default_factory=Watch)


_TURN = Lock()  # a Dask worker may have several threads
_LOADED: LRUCache[tuple[str, str, Path], _Loaded] = LRUCache(8)


class _FromSource(SourceFileLoader):
    """It neither reads nor writes __pycache__, which misses an edit within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _Finder:
    def __init__(self, code: Code) -> None:
        self._roots = code.roots

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        top, *inner = fullname.split(".")
        if top not in self._roots:
            return None
        package = self._roots[top].with_suffix("").joinpath(*inner)
        for file in (package / "__init__.py", package.with_suffix(".py")):
            if file.is_file():
                loader = _FromSource(fullname, str(file))
                return spec_from_file_location(fullname, file, loader=loader)
        if not package.is_dir():
            return None  # Python's own finder still takes a compiled extension
        spec = ModuleSpec(fullname, None, is_package=True)
        spec.submodule_search_locations = [str(package)]
        return spec


class _Lasting(_Finder):
    pass


def serve_for_good(code: Code) -> None:
    """For `definitions`. With their folder on the Python path, any new file in it might run."""
    others = [finder for finder in sys.meta_path if not isinstance(finder, _Lasting)]
    sys.meta_path[:] = [_Lasting(code), *others]


def require_as_planned(code: Code) -> None:
    """Results are stored under the code's hash. Each worker checks it before its first import."""
    if _version(code) in _LOADED:
        return
    try:
        is_same = find_code(code.name, code.config_file).hash == code.hash
    except BadInput:
        is_same = False
    if not is_same:
        cause = f"The code of {code.name} has changed during the build, or a worker lacks it."
        remedy = "Build again. Each Dask worker needs the same code at the same path."
        raise TransientError("input_changed", code.module_file, cause, remedy)


@contextmanager
def imported(code: Code, opened: list[Opened]) -> Iterator[ModuleType]:
    """The transform's module. Its methods may import more of the user's code within the block.

    The files that the code has opened are added to `opened`.
    """
    finder = _Finder(code)
    with _TURN:
        displaced = _take_modules(code)
        loaded = _LOADED.get(_version(code)) or _Loaded()
        sys.modules.update(loaded.modules)
        sys.meta_path.insert(0, finder)
        is_imported = False
        try:
            with watched(loaded.watch):
                module = import_module(code.name.partition(":")[0])
                is_imported = True
                yield module
            opened.append(loaded.watch.opened(code.config_file.parent))
        finally:
            sys.meta_path.remove(finder)
            loaded.modules = _take_modules(code)
            sys.modules.update(displaced)
            if is_imported:
                _LOADED[_version(code)] = loaded


def _version(code: Code) -> tuple[str, str, Path]:
    return code.hash, code.data_hash, code.module_file


def _take_modules(code: Code) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in code.roots]
    return {name: sys.modules.pop(name) for name in names}
