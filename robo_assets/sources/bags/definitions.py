"""The user's .msg files. A ROS 2 bag in sqlite3 from before Iron defines none of its types."""

from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.recipe import Scope
from robo_assets.sources.bags.settings import BagSettings
from robo_assets.storage import open_file
from robo_assets.storage.files import reading
from robo_assets.storage.listing import walk


def definitions(scope: Scope[BagSettings]) -> dict[str, str]:
    """The text of each `<package>/msg/<Type>.msg` below `msg_folders`, by its type."""

    def read_all() -> dict[str, str]:
        folders = map(scope.path, scope.settings.msg_folders)
        return {_type_of(file): _text(file) for folder in folders for file in _msg_files(folder)}

    return scope.once("msg files", read_all)


def _msg_files(root: Path) -> list[Path]:
    files = [
        folder / name
        for folder, listing in walk(root)
        for name in listing.files
        if name.endswith(".msg") and folder.name == "msg"
    ]
    if not files:
        cause = "`msg_folders` names it, but it holds no file like <package>/msg/<Type>.msg."
        raise BadInput("bag_type_unknown", root, cause, "Name a ROS package, or a folder above it.")
    return files


def _type_of(file: Path) -> str:
    return f"{file.parent.parent.name}/msg/{file.stem}"


def _text(path: Path) -> str:
    with reading(path), open_file(path) as file:
        return file.read().decode("utf-8-sig", "replace")
