"""What the loaders of GR00T N1.5, N1.6 and openpi read of a v2.1 folder, as their source shows.

None of them is packaged. GR00T's own demo dataset must pass too, which tests these facts.
"""

import json

import av
import numpy as np
import pandas as pd
import pytest

from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import read_number
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import set_column

COLUMNS = {"state": "observation.state", "action": "action"}
PACKED = SampleDataset(version="v3.0", lengths=(7, 9, 8, 6), gop=5, b_frames=2, tasks=("A.", "B."))
CONFIG = """
[sets.plain]
where = "dataset = 'packed'"
export = ["lerobot_v21"]

[sets.mixed]
validation_share = 0.5
codec = "h264"
export = ["lerobot_v21"]
"""


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("v21") / "home")
    raw = PACKED.write(lab.raw / "lerobot/packed")
    set_column(raw / PACKED.data_file(0), "next.reward", [0.25] * sum(PACKED.lengths))
    info = read(raw, "info.json")
    info["features"]["next.reward"] = {"dtype": "float64", "shape": [1], "names": None}
    (raw / "meta/info.json").write_text(json.dumps(info))
    SampleDataset(codec="av1", lengths=(5, 6), seed=9).write(lab.raw / "lerobot/av1")
    lab.configure(CONFIG)
    assert set(lab.build("lerobot_v21").outcomes.values()) == {"built"}
    return lab.out / "lerobot_v21"


@pytest.fixture(params=["plain", "mixed", "mixed_validation", "GR00T's demo"])
def folder(request, exports):
    if request.param == "GR00T's demo":
        return request.getfixturevalue("shared") / "real/odd/lerobot/nvidia/robot_sim.PickNPlace"
    return exports / request.param


def read(folder, name):
    text = (folder / "meta" / name).read_text()
    return list(map(json.loads, text.splitlines())) if name.endswith("l") else json.loads(text)


def file_of(folder, template, episode, **more):
    info, number = read(folder, "info.json"), episode["episode_index"]
    chunk = number // info["chunks_size"]
    return folder / info[template].format(episode_chunk=chunk, episode_index=number, **more)


def rows_of(folder, episode):
    return pd.read_parquet(file_of(folder, "data_path", episode))


def test_slices_cover_each_vector_once(folder):
    modality, rows = read(folder, "modality.json"), rows_of(folder, {"episode_index": 0})
    for kind, column in COLUMNS.items():
        parts = modality[kind].values()
        assert {part.get("original_key", column) for part in parts} == {column}
        covered = sorted(place for part in parts for place in range(part["start"], part["end"]))
        assert covered == list(range(np.stack(rows[column]).shape[1]))


def test_statistics_are_taken_as_they_are(folder):
    """If one is missing, GR00T computes its own and writes them over the file."""
    stats, features = read(folder, "stats.json"), read(folder, "info.json")["features"]
    assert stats.keys() >= {key for key, one in features.items() if "float" in one["dtype"]}
    for key, values in stats.items():
        assert values.keys() == {"mean", "std", "min", "max", "q01", "q99"}, key
        assert np.isfinite(list(values.values())).all(), key
    for column in COLUMNS.values():
        assert {len(value) for value in stats[column].values()} == {*features[column]["shape"]}


def test_annotation_is_a_column_of_task_numbers(folder):
    tasks = {task["task_index"]: task["task"] for task in read(folder, "tasks.jsonl")}
    annotations = read(folder, "modality.json")["annotation"]
    assert any(name.endswith("task_description") for name in annotations)
    for episode in read(folder, "episodes.jsonl"):
        for name, source in annotations.items():
            numbers = rows_of(folder, episode)[source.get("original_key", f"annotation.{name}")]
            assert {tasks[number] for number in numbers} <= set(episode["tasks"])


def test_each_video_is_described_and_has_a_frame_for_each_row(folder):
    info = read(folder, "info.json")
    for camera in read(folder, "modality.json")["video"].values():
        feature = info["features"][camera["original_key"]]
        sides = dict(zip(feature["names"], feature["shape"], strict=True))
        if "channel" in sides and "video_info" in feature:
            channels, fps = sides["channel"], feature["video_info"]["video.fps"]
        else:
            channels, fps = feature["info"]["video.channels"], feature["info"]["video.fps"]
        assert (channels, fps) == (3, info["fps"])
        for episode in read(folder, "episodes.jsonl"):
            path = file_of(folder, "video_path", episode, video_key=camera["original_key"])
            with av.open(path) as video:
                stream = video.streams.video[0]
                assert stream.codec_context.name == "h264"  # its decoder may lack AV1
                assert (stream.height, stream.width) == (sides["height"], sides["width"])
                # decord counts packets, those that an edit list hides too.
                packets = sum(packet.size > 0 for packet in video.demux(stream))
            assert packets == episode["length"] == len(rows_of(folder, episode))


def test_frame_is_the_rows_own_by_position_and_by_time(exports):
    """N1.6 takes frame i for row i, and N1.5 the frame nearest to the row's timestamp."""
    folder = exports / "plain"
    for episode in read(folder, "episodes.jsonl"):
        path = file_of(folder, "video_path", episode, video_key="observation.images.image")
        with av.open(path) as video:
            frames = list(video.decode())
        numbers = [read_number(frame.to_ndarray(format="rgb24")) for frame in frames]
        assert numbers == list(PACKED.numbers(episode["episode_index"]))
        seconds = rows_of(folder, episode)["timestamp"]
        assert np.allclose([frame.time for frame in frames], seconds, atol=1e-4)


def test_openpi_finds_the_statistics_of_state_and_actions(exports):
    [path] = (exports / "plain").rglob("norm_stats.json")
    stats = json.loads(path.read_text())["norm_stats"]
    assert stats.keys() == {"state", "actions"}
    for key, of_episode in (("state", PACKED.state), ("actions", PACKED.action)):
        values = np.concatenate([of_episode(episode) for episode in range(len(PACKED.lengths))])
        q01, q99 = np.quantile(values, [0.01, 0.99], axis=0)
        wanted = {"mean": values.mean(axis=0), "std": values.std(axis=0), "q01": q01, "q99": q99}
        assert stats[key].keys() == wanted.keys()
        assert all(np.allclose(stats[key][name], wanted[name], atol=1e-3) for name in wanted)
