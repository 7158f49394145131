"""Raw files in a bucket are read as those on the disk are."""

import json
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pytest
from imagecodecs import png_encode

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.episode.record import Episode, relocated
from robo_assets.episode.stream import Locator, Stream, camera_stream
from robo_assets.formats.pt.tensors import write_pt
from robo_assets.formats.rlds.features import Feature
from robo_assets.formats.text import read_text
from robo_assets.readers import READERS
from robo_assets.readers.computed import computed_locator
from robo_assets.readers.cropped_camera import cropped
from robo_assets.readers.csv import CsvColumns
from robo_assets.readers.episode_reader import EpisodeReader, files_of
from robo_assets.readers.hdf5 import Hdf5Datasets, Hdf5Pictures
from robo_assets.readers.parquet import ParquetColumns, ParquetPictures
from robo_assets.readers.png import PngFiles
from robo_assets.readers.pt import PtShards, PtTensor
from robo_assets.readers.replay.options import ReplayCamera
from robo_assets.readers.rlds import RldsSteps
from robo_assets.readers.video_file import VideoFile
from robo_assets.readers.zarr import ZarrArrays
from robo_assets.records.hashing import Hasher, cache_paths
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.rlds import write_rlds
from robo_assets.samples.scene import draw
from robo_assets.samples.zarr import write_replay_buffer
from robo_assets.storage.downloads import downloads_folder
from robo_assets_tests import bag_recordings
from robo_assets_tests.tiny_model import simulate, write_mesh
from robo_assets_tests.videos import numbered_video

STEPS = 3
PREFIX = "take #1? 100%20 ü[a]+&"
CONTAINERS = sorted(name for name, place in READERS.items() if place.startswith("robo_assets."))


@pytest.fixture(scope="module")
def raw(tmp_path_factory):
    folder = tmp_path_factory.mktemp("raw")
    joints = np.arange(2.0 * STEPS).reshape(STEPS, 2)
    pictures = np.stack([draw(step, 48, 64) for step in range(STEPS)])
    np.savetxt(folder / "a.csv", joints, delimiter=",", header="x,y", comments="")
    with h5py.File(folder / "a.h5", "w") as file:
        file["joints"], file["eye"] = joints, pictures
    simulate(folder / "a.h5", "demo_0")
    bag_recordings.TimedBag().arm(STEPS).write(folder / "take", "SQLITE3")
    write_mesh(folder / "meshes")
    write_pt(folder / "a.pt", {"joints": joints, "eye": pictures.transpose(0, 3, 1, 2)})
    numbered_video(folder / "a.mp4", range(STEPS))
    for step, picture in enumerate(pictures):
        (folder / f"{step}.png").write_bytes(png_encode(picture))
    SampleDataset(version="v3.0", lengths=(STEPS,), storage="image").write(folder / "dataset")
    steps = {"steps/joints": joints, "steps/eye": pictures}
    write_rlds(folder / "rlds", {"train": [[steps]]}, template="shard")
    write_replay_buffer(folder / "a.zarr", [{"joints": joints, "eye": pictures}])
    return folder


def uploaded(container, raw, bucket, content=Path.read_bytes):
    """The container's episode in the bucket. `content` gives each of its files, or None."""
    local = episode_of(container, raw, raw / "meshes")
    is_zarr = container == "zarr"
    own = {path for stream in local.streams for path in files_of(stream, range(STEPS))}
    for path in (raw / "a.zarr").rglob("*") if is_zarr else map(Path, own):
        if path.is_file() and (stored := content(path)) is not None:
            bucket.put(f"{PREFIX}/{path.relative_to(raw)}", stored)
    return episode_of(container, f"{bucket.path}/{PREFIX}", raw / "meshes")


def episode_of(container, root, meshes):
    def signal(name, options):
        return Stream(name="joints", data=Locator.of(f"{root}/{name}", options))

    def camera(name, options):
        return camera_stream("eye", Locator.of(f"{root}/{name}", options), count=STEPS)

    if container == "bag":
        [checked] = bag_recordings.read(meshes.parent / "take/take.db3")
        return relocated(checked.episode, lambda path: f"{root}/take/take.db3")
    table = "dataset/data/chunk-000/file-000.parquet"
    recorded = signal(table, ParquetColumns(["action"]))
    streams = {
        "computed": [
            Stream(name="joints", data=computed_locator(recorded.path, "action", STEPS, recorded))
        ],
        "csv": [signal("a.csv", CsvColumns(["x", "y"]))],
        "cropped": [
            cropped(camera("a.h5", Hdf5Pictures("eye")).sized((48, 64)), (0, 0, 48, 64), 0)
        ],
        "hdf5": [signal("a.h5", Hdf5Datasets(["joints"])), camera("a.h5", Hdf5Pictures("eye"))],
        "parquet": [
            signal(table, ParquetColumns(["action"])),
            camera(table, ParquetPictures("observation.images.image")),
        ],
        "png": [camera("", PngFiles([f"{step}.png" for step in range(STEPS)]))],
        "pt": [
            signal("a.pt", PtTensor("joints")),
            camera("a.pt", PtShards("eye", [(f"{root}/a.pt", 0, STEPS)])),
        ],
        "replay": [camera("a.h5", ReplayCamera("demo_0", "agentview", [str(meshes)]))],
        "rlds": [
            signal("rlds/shard", RldsSteps(0, STEPS, [Feature("steps/joints", "float64", (2,))])),
            camera("rlds/shard", RldsSteps(0, STEPS, [Feature("steps/eye", "uint8", (48, 64, 3))])),
        ],
        "zarr": [
            signal("a.zarr/data/joints/.zarray", ZarrArrays(["data/joints"])),
            camera("a.zarr/data/eye/.zarray", ZarrArrays(["data/eye"])),
        ],
        "video": [camera("a.mp4", VideoFile())],
    }
    return Episode(num_steps=STEPS, streams=streams[container])


def samples(episode):
    """Each signal, and each camera's pictures both in order and backwards."""
    with closing(EpisodeReader()) as reader:
        found = list(reader.signals(episode).values())
        for camera in episode.cameras:
            found.append([picture for _, picture in reader.pictures(camera, range(STEPS), [])])
            found.append([reader.picture(camera, step) for step in reversed(range(STEPS))])
    return found


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_container_gives_the_same_samples_from_a_bucket(container, raw, bucket):
    from_disk = samples(episode_of(container, raw, raw / "meshes"))
    assert {len(stream) for stream in from_disk} == {STEPS}
    np.testing.assert_equal(samples(uploaded(container, raw, bucket)), from_disk)


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("content", [None, b"\xff" * 100], ids=["absent", "damaged"])
def test_a_bad_file_is_named_by_its_uri_and_never_by_its_copy(container, content, raw, bucket):
    episode = uploaded(container, raw, bucket, lambda path: content)
    with pytest.raises(BadInput) as raised:
        samples(episode)
    assert {raised.value.finding.path} == set(files_of(episode.streams[0], [0]))
    assert (raised.value.finding.rule == "file_missing") == (content is None)
    assert str(raised.value).startswith(f"{bucket.uri}/{PREFIX}/")
    assert str(downloads_folder()) not in str(raised.value)


@pytest.mark.parametrize("container", CONTAINERS)
def test_no_reader_takes_a_refused_download_for_a_damaged_file(container, raw, bucket):
    episode = uploaded(container, raw, bucket)
    bucket.fault = lambda request: 403 if request.is_download else None
    with pytest.raises(TransientError) as raised:
        samples(episode)
    assert raised.value.finding.rule == "access_refused"


def test_a_hash_cache_as_releases_have_stored_it_spares_the_reading(lab):
    (path := lab.raw / "a").write_bytes(b"1")
    status, cache = path.stat(), cache_paths(lab.home, "clip_cache", "task")[0]
    entry = [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, "stored"]
    cache.parent.mkdir(parents=True)
    cache.write_text(json.dumps({"raw/a": entry}))
    hashed = Hasher(lab.home, "clip_cache", "task", "raw").files([str(path)])
    assert hashed[str(path)].hash == "stored"


@pytest.mark.parametrize("name", ["12:30.txt", "a?b#c%20d.txt", "toy:/a.txt", "./toy://a.txt"])
def test_a_path_that_only_resembles_a_uri_stays_a_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "toy:").mkdir()
    (tmp_path / name).write_text("here")
    assert read_text(name) == read_text(f"{tmp_path}/{name}") == "here"
