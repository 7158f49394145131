"""A strip, shown as an episode. Its pictures come from the shards: a strip decodes only whole."""

from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.episode.record import ACTION, Episode, PictureFormat, episode_facts
from robo_assets.episode.stream import Locator, Stream, camera_stream
from robo_assets.labs.strips.cutting import FRAME_SIDE
from robo_assets.labs.strips.shards import SHARD_KEY
from robo_assets.readers.pt import PtShards, PtTensor
from robo_assets.storage import exists


def _camera(path: str, pieces: list[tuple[str, int, int]]) -> Stream:
    count = sum(rows for _, _, rows in pieces)
    return camera_stream("image", Locator.of(path, PtShards(SHARD_KEY, pieces)), count=count)


STRIP_FACTS = episode_facts(
    Episode(streams=[_camera("", [])]), PictureFormat(FRAME_SIDE, FRAME_SIDE, "png")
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
    camera, labels = _camera(str(path), pieces), path.with_name(f"{row.task}.pt")
    signals = []
    if pieces and exists(labels):
        data = Locator.of(labels, PtTensor("action"))
        signals.append(Stream(name=ACTION, data=data, dtype="float64", first=first_row))
    return Episode(num_steps=camera.count, streams=[*signals, camera])
