"""dataset_info.json: a dataset's name, and the shards of each of its splits."""

import posixpath
import re
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta, Struct

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.formats.json_files import read_json

INFO_FILE = "dataset_info.json"
METADATA_FILE = "metadata.json"  # free for the dataset's author; it is `builder.info.metadata`
USUAL_SHARD_NAMES = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"

_MAX_EPISODES_PER_SHARD = 1_000_000
_SHARD_DIGITS = 5


class Split(Struct, frozen=True, rename="camel"):
    name: Annotated[str, Meta(pattern=r"\A[\w.-]+\Z")]
    shard_lengths: list[Annotated[int, Meta(ge=0, le=_MAX_EPISODES_PER_SHARD)]] = []  # episodes
    num_bytes: int = 0
    filepath_template: str = USUAL_SHARD_NAMES


class License(Struct, frozen=True):
    license: str = ""


class Shard(NamedTuple):
    file: str  # below the dataset's folder
    split: str
    episodes: range  # their numbers in the split


class DatasetInfo(Struct, frozen=True, rename="camel"):
    name: str
    version: str = ""
    description: str = ""
    file_format: str = "tfrecord"
    splits: list[Split] = []
    redistribution_info: License = License()

    def shards(self) -> Iterator[Shard]:
        for split in self.splits:
            first = 0
            for number, length in enumerate(split.shard_lengths):
                yield Shard(self._file(split, number), split.name, range(first, first + length))
                first += length

    def _file(self, split: Split, number: int) -> str:
        total = f"{len(split.shard_lengths):0{_SHARD_DIGITS}}"
        index = f"{number:0{len(total)}}"
        values = {
            "DATASET": self.name,
            "SPLIT": split.name,
            "FILEFORMAT": self.file_format,
            "SHARD_INDEX": index,
            "NUM_SHARDS": total,
            "SHARD_X_OF_Y": f"{index}-of-{total}",
        }
        name = re.sub(r"\{(\w+)\}", lambda key: values.get(key[1], key[0]), split.filepath_template)
        return posixpath.normpath(name)


def read_info(path: AnyPath) -> DatasetInfo:
    def invalid(cause: str, remedy: str = "Copy the file again.") -> BadInput:
        return BadInput("rlds_metadata", path, cause, remedy)

    try:
        info = msgspec.convert(read_json(path), DatasetInfo, strict=False)
    except msgspec.ValidationError as failure:
        raise invalid(f"{failure}.") from None
    if info.file_format != "tfrecord":
        cause = f"Its shards are in the format {info.file_format!r}, and only tfrecord is read."
        raise invalid(cause, "Convert them with `tfds convert_format`.")
    if empty := [split.name for split in info.splits if not split.shard_lengths]:
        raise invalid(f"The split {empty[0]} has no `shardLengths`, so its shards are not known.")
    files = [shard.file for shard in info.shards()]
    if not files:
        raise invalid("It lists no split, as before a dataset has been written.")
    if len(set(files)) < len(files) or len({one.name for one in info.splits}) < len(info.splits):
        raise invalid("It gives one name to several shards or splits.")
    if outside := [file for file in files if file.startswith(("/", "..")) or "\0" in file]:
        raise invalid(f"It names the shard {outside[0]!r}, which is not in its folder.")
    return info
