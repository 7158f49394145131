"""A strip, shown as an episode. Its pictures come from the shards: a strip decodes only whole."""

from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.episodes.record import (
    ACTION,
    Episode,
    PictureFormat,
    PtSignal,
    ShardTrack,
    Signal,
    episode_facts,
)
from robo_assets.outputs.strips.cutting import FRAME_SIDE
from robo_assets.outputs.strips.shards import SHARD_KEY


def _track(path: str, pieces: list[tuple[str, int, int]]) -> ShardTrack:
    count = sum(rows for _, _, rows in pieces)
    return ShardTrack(camera="image", path=path, count=count, key=SHARD_KEY, pieces=pieces)


STRIP_FACTS = episode_facts(
    Episode(cameras=[_track("", [])]), PictureFormat(FRAME_SIDE, FRAME_SIDE, "png")
)


def read_episode(home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
    pieces: list[tuple[str, int, int]] = []
    first_row = 0  # of the task's labels
    for output in manifest.files if manifest else ():
        for frames in output.frames:
            if frames.episode_id == row.episode_id:
                pieces.append(
                    (str(home.absolute(output.file.path)), frames.output_start, frames.count)
                )
            elif not pieces:
                first_row += frames.count
    path = home.absolute(row.path)
    track, labels = _track(str(path), pieces), path.with_name(f"{row.task}.pt")
    signals: dict[str, Signal] = {}
    if pieces and labels.exists():
        signals[ACTION] = PtSignal(
            path=str(labels), first_row=first_row, dtype="float64", key="action"
        )
    return Episode(num_steps=track.count, signals=signals, cameras=[track])
