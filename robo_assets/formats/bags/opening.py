"""Opens one file of a bag, by its suffix. A container's library is loaded when it is needed."""

from pkgutil import resolve_name

from robo_assets.core.errors import BadInput
from robo_assets.formats.bags.bag_file import BagFile

_CONTAINERS = {
    ".mcap": "mcap_file:McapFile",
    ".db3": "sqlite_file:SqliteFile",
    ".bag": "ros1_file:Ros1File",
    ".bag.active": "ros1_file:Ros1File",  # as ROS 1 names the one that it is writing
}
_COMPRESSED = (".mcap.zstd", ".db3.zstd")
SUFFIXES = (*_CONTAINERS, *_COMPRESSED)


def open_bag_file(path: str) -> BagFile:
    for suffix, container in _CONTAINERS.items():
        if path.lower().endswith(suffix):
            opened: BagFile = resolve_name(f"robo_assets.formats.bags.{container}")(path)
            return opened
    cause = "It is compressed as a whole, so no message of it can be read by itself."
    remedy = "Unpack a copy of the bag with `zstd -d --rm *.zstd`, and read that."
    raise BadInput("bag_compressed", path, cause, remedy)
