"""An episode's pictures and signals, read as a trainer's loader reads them."""

import base64
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property
from typing import Any

import msgspec
from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.catalog.queries import ask
from robo_assets.core.digest import digest
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home
from robo_assets.core.inputs import Stamp
from robo_assets.episode.camera_roles import is_on_the_arm
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.readers.episode_reader import EpisodeReader, files_of
from robo_assets.records import manifests
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets.review.opening import (
    EPISODE_COLUMNS,
    READ_FAILURES,
    CatalogEpisode,
    failure_note,
    joint_names,
    open_episode,
)
from robo_assets.review.thumbnails import as_jpeg, as_uri
from robo_assets.review.timeline import idle_spans, motion_span
from robo_assets.storage import forget_remote_files, stamp_of

MOST_FRAMES = 60  # in one request
_OPEN_EPISODES = 6
_FRAME_SIZE = 720, 1280
_THUMBNAIL_SIZE = 240, 360


class NotFound(UsageError):
    """The catalog does not list it."""


class Recording:
    """One episode, with a reader for each camera, so that playing it seeks only once."""

    def __init__(self, home: Home, listed: CatalogEpisode, build: str) -> None:
        self._home, self.listed, self.build = home, listed, build
        self.episode, self.notes = Episode(), list[str]()
        try:
            self.episode = open_episode(home, listed)
        except READ_FAILURES as failure:
            self.notes.append(failure_note(home, failure))
        self._stamps = _stamps(self.episode)
        self.version = digest(self.episode, self._stamps)
        self._readers = [(EpisodeReader(), threading.Lock()) for _ in self.episode.cameras]

    @property
    def is_as_opened(self) -> bool:
        return _stamps(self.episode) == self._stamps

    @cached_property
    def positions(self) -> list[Sequence[int]]:
        """Of each camera: the frame that each step shows."""
        found: list[Sequence[int]] = []
        for camera, (reader, turn) in zip(self.episode.cameras, self._readers, strict=True):
            if camera.count is None and self.episode.num_steps:
                found.append(())  # nothing tells which of its frames a step has
                continue
            try:
                with turn:
                    found.append(reader.positions(camera))
            except READ_FAILURES as failure:
                found.append(())
                self.notes.append(failure_note(self._home, failure))
        return found

    @property
    def num_steps(self) -> int:
        return self.episode.num_steps or max(map(len, self.positions), default=0)

    def describe(self) -> dict[str, Any]:
        episode, positions, notes = self.episode, self.positions, [*self.notes]
        unmatched = (stream.name for stream in episode.cameras if stream.count is None)
        shown = "none is shown" if episode.num_steps else "they are shown by their own numbers"
        notes += [f"{name}: Its frames fit no steps, so {shown}." for name in unmatched]
        notes += [f"{camera}: {fault}" for camera, fault in episode.broken_cameras.items()]
        values: dict[str, NDArray[Any]] = {}
        for name in sorted(episode.signals.keys() & {STATE, ACTION}, reverse=True):
            try:
                values |= EpisodeReader().signals(episode, name)
            except READ_FAILURES as failure:
                notes.append(failure_note(self._home, failure))
        return {
            "version": self.version,
            "content_hash": self.listed.content_hash,
            "num_steps": self.num_steps,
            "has_steps": bool(episode.num_steps) or all(one.count for one in episode.cameras),
            "fps": episode.fps,
            "cameras": [
                {"name": stream.name, "steps": len(own)}
                for stream, own in zip(episode.cameras, positions, strict=True)
            ],
            "signals": {
                name: {
                    "names": joint_names(name, episode.signals[name].names, rows.shape[1]),
                    "control": episode.signals[name].control,
                    "parts": episode.signals[name].parts,
                    "float32": base64.b64encode(rows.T.astype("<f4").tobytes()).decode(),
                }
                for name, rows in values.items()
            },
            "topics": msgspec.to_builtins(episode.topics),
            "idle": idle_spans(episode, values),
            "motion": motion_span(episode, values),
            "notes": list(dict.fromkeys(notes)),
        }

    def frames(self, camera: int, start: int, count: int) -> list[dict[str, str]]:
        """For each step its `picture`, or a `note` or a `failure`: no other frame stands in."""
        stream, positions = self.episode.cameras[camera], self.positions[camera]
        reader, turn = self._readers[camera]
        frames = []
        with turn:
            for step in range(start, min(start + count, self.num_steps)):
                if step >= len(positions):
                    frames.append({"note": "This camera has no picture for this step."})
                    continue
                try:
                    jpeg = as_jpeg(reader.picture(stream, positions[step]), *_FRAME_SIZE, 88)
                    frames.append({"picture": as_uri(jpeg)})
                except READ_FAILURES as failure:
                    frames.append({"failure": failure_note(self._home, failure)})
        return frames


class Footage:
    def __init__(self, catalog: LiveCatalog) -> None:
        self._catalog, self._home = catalog, catalog.home
        self._open: LRUCache[str, Recording] = LRUCache(_OPEN_EPISODES)
        self._turn = threading.Lock()

    def recording(self, episode_id: str) -> Recording:
        """It does not wait for the catalog to take in a decision, which changes no picture."""
        with self._turn:
            kept = self._open.get(episode_id)
        if kept and kept.build == self._build(kept.listed) and kept.is_as_opened:
            return kept
        listed = self._listed(episode_id)
        recording = Recording(self._home, listed, self._build(listed))
        with self._turn:
            self._open[episode_id] = recording
        return recording

    def thumbnail(self, episode_id: str, share: float, camera: str, step: int | None) -> bytes:
        """At `step`, else `share` of the way through. Without a `camera`, one shows the scene."""
        listed = self._listed(episode_id)
        with suppress(*READ_FAILURES):
            cameras = open_episode(self._home, listed).cameras
            wanted = (stream for stream in cameras if camera in ("", stream.name))
            for stream in sorted(wanted, key=lambda stream: is_on_the_arm(stream.name)):
                with suppress(*READ_FAILURES), closing(EpisodeReader()) as reader:
                    positions = reader.positions(stream)
                    at = round(share * (len(positions) - 1)) if step is None else step
                    picture = reader.picture(stream, positions[at])
                    return as_jpeg(picture, *_THUMBNAIL_SIZE)
        raise NotFound(f"{episode_id} has no picture that can be read.")

    def _build(self, listed: CatalogEpisode) -> str:
        history = manifests.history(self._home, listed.asset, listed.partition_key)
        return history[-1].materialization_id if history else ""

    def _listed(self, episode_id: str) -> CatalogEpisode:
        """The catalog as it was last seen will do, unless the episode has been built since."""
        query = f"""
            SELECT record, {EPISODE_COLUMNS}
            FROM episodes e LEFT JOIN stored.served USING (asset, partition_key)
            WHERE episode_id = $id
        """
        for fresh in (False, True):
            with self._catalog.cursor(fresh=fresh) as catalog:
                for build, *columns in ask(catalog, query, id=episode_id).rows:
                    listed = CatalogEpisode(*columns)
                    if fresh or (build or "") == self._build(listed):
                        return listed
        raise NotFound(
            f"This home has no episode {episode_id}. It may have been renamed, or not been built."
        )


def _stamps(episode: Episode) -> list[Stamp | None]:
    further = (path for camera in episode.cameras for path in files_of(camera, []))
    forget_remote_files()
    stamps: list[Stamp | None] = []
    for path in dict.fromkeys([*episode.paths, *further]):
        try:
            stamps.append(stamp_of(path))
        except OSError:
            stamps.append(None)
    return stamps
