"""A frame cache's cache.json: what `frame_cache` writes, and what `RobotDataset` reads."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.episode.stream import Stream
from robo_assets.episode.version_1 import hashed_form
from robo_assets.sets.index import Member

if TYPE_CHECKING:  # it loads numpy, which most commands do without
    from robo_assets.sets.contents import Entry

FORMAT_VERSION = 1
FOLDER = "frame_cache"
CACHE_FILE = "cache.json"
FRAMES_SUFFIX, ROWS_SUFFIX = ".frames", ".rows"


class Place(Struct, frozen=True, array_like=True, gc=False):
    """Where one camera's frames, or one episode's rows, are cached."""

    key: str  # the file's name, without its suffix
    first: int  # of frames: the position that record 0 shows. Of rows: their record
    count: int  # of records
    seal: str  # hash of the three above, and of the content that they stand for

    @classmethod
    def sealed(cls, key: str, first: int, count: int, content: object) -> "Place":
        return cls(key, first, count, digest(key, first, count, content))

    def holds(self, content: object) -> bool:
        """False for other content, and for an entry that was damaged."""
        return self == self.sealed(self.key, self.first, self.count, content)


class CachedEpisode(Struct, frozen=True, array_like=True, gc=False):
    rows: Place | None = None
    cameras: tuple[Place | None, ...] = ()  # in the set's order


class Psnr(Struct, frozen=True):
    """In dB, over whole RGB pictures. None where there is no error at all."""

    overall: float | None
    worst_frame: float | None


class CacheIndex(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    codec: Literal["lossless", "jpeg"]
    psnr_db: Psnr | None  # of jpeg
    sizes: list[tuple[int, int]]  # each camera's height and width
    episodes: dict[str, CachedEpisode]  # by id, or by `segment_key` where an id has several

    def of(self, entry: "Entry") -> CachedEpisode:
        whole = self.episodes.get(entry.episode.id, CachedEpisode())
        return self.episodes.get(segment_key(entry), whole)


def segment_key(entry: "Entry") -> str:
    return f"{entry.episode.id} from {entry.raw_step(0)}"


def frames_content(
    camera: Stream, size: tuple[int, int], hash_of: Callable[[str], object]
) -> object:
    """All that decides the picture at a position, as either kind of index has it."""
    bare = replace(camera, name="", count=None, first=0, positions=None, own_frames=None)
    if not bare.is_rendered:  # the size of a rendered camera decides what is drawn
        bare = replace(bare, shape=None, content_hash=None)
    return hashed_form(bare), *map(hash_of, camera.paths), size


def rows_content(member: Member, hash_of: Callable[[str], object]) -> object:
    """All that decides an episode's rows."""
    signals = member.episode.signals
    bare = {name: (hashed_form(one), *map(hash_of, one.paths)) for name, one in signals.items()}
    content = bare, member.steps or member.first_step, member.num_steps
    return *content, *filter(None, (member.span, member.language))
