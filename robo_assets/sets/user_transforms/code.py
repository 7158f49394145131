"""Finds and hashes the source files of a transform or of `definitions`, and imports none."""

import ast
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from pathlib import Path

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.storage.file_hash import hash_file

_NEVER_THE_USERS = {*sys.stdlib_module_names, "robo_assets"}
_IMPORTABLE = (".py", ".pyc", ".so")


@dataclass(frozen=True)
class Code:
    name: str  # such as "lab.poses:AddHandPose", or "my_assets.py"
    config_file: Path
    module_file: Path
    roots: Mapping[str, Path]  # the top-level modules and packages that are hashed, by name
    files: Mapping[str, str]  # the hash of each of their source files, by its path
    hash: str
    data_hash: str = ""  # of a transform's other files, once a set is planned and if it has any


def find_code(name: str, config_file: Path) -> Code:
    """A file of definitions by its path. A transform beside the config, or on the Python path."""
    config_file = config_file.parent.resolve() / config_file.name
    if name.endswith(".py"):
        file = Path(os.path.normpath(config_file.parent / os.path.expanduser(name)))
        return _hashed(name, config_file, file, _with_neighbours({file.stem: file}, file.parent))
    top, *inner = name.partition(":")[0].split(".")
    for root in _places(top, config_file.parent):
        if module_file := _module_file(root, inner):
            roots = _with_neighbours({top: root}, config_file.parent)
            return _hashed(name, config_file, module_file, roots)
    path = "/".join([top, *inner])
    cause = (
        f"The transform {name} needs {path}.py, which is neither beside this file nor installed."
    )
    remedy = "Mend the name in `transforms`, or put the file there or on the Python path."
    raise BadInput("transform_missing", config_file, cause, remedy)


def _hashed(name: str, config_file: Path, module_file: Path, roots: Mapping[str, Path]) -> Code:
    owners = {str(file): root for root in roots.values() for file in _source_files(root)}
    files = {file: hash_file(file) for file in owners}
    # Without the folder, so that a moved home stays fresh.
    hashes = {os.path.relpath(file, root.parent): files[file] for file, root in owners.items()}
    return Code(name, config_file, module_file, roots, files, digest(hashes))


def syntax_of(file: Path) -> Iterator[ast.AST]:
    """A file that cannot be parsed has none. The worker reports it, if it is ever imported."""
    with suppress(SyntaxError, ValueError, RecursionError):
        if file.suffix == ".py":
            yield from ast.walk(ast.parse(file.read_bytes()))


def _source_files(root: Path) -> Iterator[Path]:
    """Of a module or a package."""
    if root.is_file():
        yield root
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        seen.add(os.path.realpath(folder))
        folders[:] = [
            name
            for name in sorted(folders)
            if name.isidentifier()
            and name != "__pycache__"  # never read
            and os.path.realpath(os.path.join(folder, name)) not in seen
        ]
        files = (Path(folder, name) for name in sorted(names) if name.endswith(_IMPORTABLE))
        yield from (file for file in files if file.is_file() and not file.name.startswith("."))


def _places(top: str, folder: Path) -> Iterator[Path]:
    if top in _NEVER_THE_USERS:
        return
    if beside := _entry(folder, top):
        yield beside
    if spec := _installed(top):
        yield from map(Path, spec.submodule_search_locations or filter(None, [spec.origin]))


def _installed(top: str) -> ModuleSpec | None:
    """For a name without a dot, `find_spec` imports nothing."""
    try:
        return importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None


def _entry(folder: Path, name: str) -> Path | None:
    """What Python would import from the folder under this name."""
    package, module = folder / name, folder / f"{name}.py"
    if (package / "__init__.py").is_file():
        return package
    if module.is_file():
        return module
    return package if any(_source_files(package)) and package.is_dir() else None


def _module_file(root: Path, inner: list[str]) -> Path | None:
    for name in inner:
        if not (entry := _entry(root, name)):
            return None
        root = entry
    file = root / "__init__.py" if root.is_dir() else root
    return file if file.suffix == ".py" and file.is_file() else None


def _with_neighbours(roots: dict[str, Path], folder: Path) -> dict[str, Path]:
    """Adds what they import from beside the config, and what that imports in turn."""
    unread = list(roots.values())
    while unread:
        imported = {top for file in _source_files(unread.pop()) for top in _imports(file)}
        for top in sorted(imported - roots.keys() - _NEVER_THE_USERS):
            entry = _entry(folder, top)
            if entry and not _yields_to_installed(entry):
                roots[top] = entry
                unread.append(entry)
    return roots


def _yields_to_installed(entry: Path) -> bool:
    """As in Python, a folder without __init__.py, such as a library's clone, hides no package."""
    if entry.is_file() or (entry / "__init__.py").is_file():
        return False
    spec = _installed(entry.name)
    return bool(spec and spec.origin)


def _imports(file: Path) -> Iterator[str]:
    for node in syntax_of(file):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
