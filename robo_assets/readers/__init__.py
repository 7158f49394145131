"""One reader for each container. Nothing else knows how a container holds its samples."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from robo_assets.core.errors import RoboAssetsError

if TYPE_CHECKING:
    from robo_assets.readers.base import Reader

# They are named, not imported, so that a format's library is loaded only when it is needed.
READERS = {
    "bag": "robo_assets.readers.bag:BagReader",
    "computed": "robo_assets.readers.computed:ComputedReader",
    "cropped": "robo_assets.readers.cropped:CroppedReader",
    "csv": "robo_assets.readers.csv:CsvReader",
    "hdf5": "robo_assets.readers.hdf5:Hdf5Reader",
    "parquet": "robo_assets.readers.parquet:ParquetReader",
    "png": "robo_assets.readers.png:PngReader",
    "pt": "robo_assets.readers.pt:PtReader",
    "replay": "robo_assets.readers.replay.renderer:ReplayReader",
    "rlds": "robo_assets.readers.rlds:RldsReader",
    "video": "robo_assets.readers.video:VideoReader",
    "zarr": "robo_assets.readers.zarr:ZarrReader",
}


@cache
def reader_class(name: str) -> "type[Reader]":
    if name not in READERS:
        raise RoboAssetsError(
            f"A stream needs the reader {name!r}, which this robo-assets does not have. "
            "Upgrade robo-assets in this environment."
        )
    found: type[Reader] = resolve_name(READERS[name])
    return found
