"""Reads one episode of a store. Only jobs and `inspect` import it."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.limits import is_rate
from robo_assets.episode.left_out import DUPLICATE
from robo_assets.episode.stream import Locator, Stream, as_depth, camera_stream
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.picture_arrays import picture_form
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.zarr import ZarrArrays, ZarrReader
from robo_assets.sources.zarr.layouts import layout_of
from robo_assets.sources.zarr.replay_buffer import DATA
from robo_assets.sources.zarr.requests import EpisodeRequest
from robo_assets.sources.zarr.videos import video_camera
from robo_assets.table.arrays.checking import check_recording, inspect_recording
from robo_assets.table.arrays.recording import ArrayRecording, StepArray
from robo_assets.table.arrays.roles import roles_of
from robo_assets.table.file_table import Checked
from robo_assets.table.inspection import Inspection

_CLOCK = "timestamp"
_VIDEO = StepArray("uint8", (-1, -1, 3), is_encoded=True)


def check_store_episode(store: Path, request: EpisodeRequest) -> Checked:
    recording = _open(store, request)
    with closing(recording.reader):
        checked = check_recording(recording, str(request.number))
    return replace(checked, facts=checked.facts | {"episode_index": request.number})


def require_fitting_mapping(store: Path, request: EpisodeRequest) -> None:
    """So that one which does not fit is told once, and not for each episode."""
    roles_of(_unread(store, request))


def inspect_store(store: Path, request: EpisodeRequest, found: Inspection) -> Inspection:
    return inspect_recording(found, partial(_open, store, request))


def _unread(store: Path, request: EpisodeRequest) -> "_ZarrRecording":
    arrays = dict.fromkeys(request.videos, _VIDEO)
    arrays |= {name: files.array for name, files in request.arrays.items()}
    known, reader = request.known, ZarrReader()
    if twice := [path for name, path in request.videos.items() if name in request.arrays]:
        known = known.leaving_out(
            [f"videos/*/{os.path.basename(path)}" for path in twice], DUPLICATE
        )
    return _ZarrRecording(
        path=str(store),
        reader=EpisodeReader({ZarrArrays.reader: reader}),
        mapping=request.mapping,
        arrays=dict(sorted(arrays.items())),
        rows=request.stop - request.start,
        first_row=request.start,
        layout=layout_of(arrays),
        description=request.description,
        known=known,
        request=request,
        zarr_reader=reader,
    )


def _open(store: Path, request: EpisodeRequest) -> "_ZarrRecording":
    """Diffusion Policy's recorder, which has the videos, stamps its steps on an even grid."""
    recording = _unread(store, request)
    with suppress(BadInput):  # its cameras tell of a clock that cannot be read
        if request.videos and recording.seconds is not None and recording.rows > 1:
            periods = np.diff(recording.seconds)
            fps = float(f"{1 / periods.mean():.5g}")
            if is_rate(fps) and np.ptp(periods) < periods.mean() / 100:
                said = {"fps": f"As Diffusion Policy records it, {_CLOCK} is in seconds."}
                conventions = {**recording.layout.conventions, **said}
                layout = dataclasses.replace(recording.layout, fps=fps, conventions=conventions)
                recording.layout = layout
    return recording


@dataclass(kw_only=True)
class _ZarrRecording(ArrayRecording):
    source = "zarr"
    about_rate = "A replay buffer has no place for it."

    request: EpisodeRequest
    zarr_reader: ZarrReader

    def locate(self, arrays: Sequence[str]) -> Locator:
        return self._locator(arrays, self._options(arrays))

    def camera(self, array: str, steps: int, depth: DepthFormat | None) -> Stream:
        if array not in self.request.arrays:
            return self._video(array, steps)
        stored = self.request.arrays[array]
        options = replace(self._options([array]), rows_per_file=stored.rows_per_file)
        camera = camera_stream(
            array, self._locator([array], options), first=self.first_row, count=steps
        )
        if depth:
            return as_depth(camera, depth)
        shape = self.rows, *stored.array.shape
        dtype, blocks = np.dtype(stored.array.dtype), self._pictures(camera, steps)
        form = picture_form(camera.path, DATA + array, dtype, shape, blocks)
        return camera.with_options(ZarrArrays, form=form, bgr=self.mapping.is_bgr(array))

    @cached_property
    def seconds(self) -> NDArray[Any] | None:
        """Of each row, from the first."""
        if self.arrays.get(_CLOCK) not in (StepArray("float64"), StepArray("float64", (1,))):
            return None
        stamps: NDArray[Any] = self.values(_CLOCK)[:, 0]
        if not (np.isfinite(stamps).all() and (np.diff(stamps) > 0).all()):
            cause = f"Its {_CLOCK} does not rise from step to step, so no frame can be matched."
            raise BadInput("frames_mismatch", self.path, cause, "Exclude the episode.")
        return np.asarray(stamps - stamps[:1])

    def _video(self, camera: str, steps: int) -> Stream:
        path = os.path.normpath(os.path.join(self.path, self.request.videos[camera]))
        if self.mapping.is_bgr(camera):
            cause = "`bgr` covers it, and the colours of a video are never swapped."
            raise BadInput("camera_unusable", path, cause, "List only arrays in `bgr`.")
        stream = video_camera(self.reader, path, self.seconds, self.rows, self.findings)
        positions = list((stream.positions or ())[:steps])
        return replace(stream, positions=positions, count=len(positions))

    def _pictures(self, camera: Stream, steps: int) -> Iterator[NDArray[Any]]:
        for step in range(steps):
            yield self.zarr_reader.stored(camera, camera.position(step))[None]

    def _options(self, arrays: Sequence[str]) -> ZarrArrays:
        keys = [DATA + name for name in arrays]
        return ZarrArrays(keys, bool(self.request.mapping.zeros_recorded))

    def _locator(self, arrays: Sequence[str], options: ZarrArrays) -> Locator:
        keys = dict.fromkeys(key for name in arrays for key in self.request.arrays[name].keys)
        first, *further = [os.path.join(self.path, key) for key in keys] or [self.path]
        return Locator.of(first, options, further)
