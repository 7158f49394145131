import json

import h5py
import numpy as np
import pytest

from robo_assets.episode.left_out import DAMAGED
from robo_assets.samples import hdf5 as samples
from robo_assets.samples.mimicgen import write_campaign
from robo_assets_tests.episode_tables import signals, table_episodes
from robo_assets_tests.sources.hdf5.test_bad_files import ASSET, errors

TAIL, HOLE = np.r_[:8], np.r_[:4, 8:12]
WAYS = {  # the rows that are written, those of a chunk, and further options
    "tail": (TAIL, 4, {}),
    "hole": (HOLE, 4, {}),
    "part of a chunk": (np.r_[:10], 4, {"compression": "gzip"}),
    "contiguous, never": (np.r_[:0], None, {}),
    "contiguous, tail": (TAIL, None, {}),
    "contiguous, hole": (HOLE, None, {}),
    "fill value": (TAIL, None, {"fillvalue": 9}),
}


def write_partly(file, name, rows, chunk_rows, options):
    values = file[name][()]
    file.move(name, "/spare")  # if it were deleted, the new one would inherit its bytes
    chunks = chunk_rows and (chunk_rows, *values.shape[1:])
    dataset = file.create_dataset(name, values.shape, values.dtype, chunks=chunks, **options)
    for row in rows:
        dataset[row] = values[row]
    del file["/spare"]


def aloha(lab, name):
    path = lab.raw / f"hdf5/x/{name}.h5"
    return h5py.File(samples.write_aloha(path, cameras=["top"], size=(48, 64)), "a")


@pytest.mark.parametrize("name", ["action", "observations/qpos", "observations/images/top"])
def test_rows_that_were_never_written_cost_the_episode(lab, name):
    for way, how in WAYS.items():
        with aloha(lab, way) as file:
            write_partly(file, name, *how)
    found = errors(lab.build())
    assert [one.rule for one in found] == ["rows_unwritten"] * len(WAYS)
    assert all(name in one.cause and "never written" in one.cause for one in found)
    assert not any(episode.cameras for episode in table_episodes(lab, ASSET).values())


def test_in_a_further_column_they_cost_only_that(lab):
    ways = [way for way in WAYS if way != "contiguous, hole"]  # that could be a rest
    for way in ways:
        with aloha(lab, way) as file:
            write_partly(file, "observations/qvel", *WAYS[way])
    assert not errors(lab.build())
    unread = [episode.left_out for episode in table_episodes(lab, ASSET).values()]
    assert unread == [{"observations/qvel": DAMAGED}] * len(ways)


@pytest.mark.parametrize(
    ("name", "way"),
    [
        ("actions", "tail"),
        ("obs/robot0_eef_quat", "part of a chunk"),
        ("obs/agentview_image", "contiguous, tail"),
    ],
)
def test_they_cost_a_robomimic_or_a_mimicgen_demo(lab, name, way):
    write_campaign(lab.raw / "mimicgen", workers=1, demos=2, frames=12)
    [merged] = (lab.raw / "mimicgen").rglob("demo.hdf5")
    for path in (merged, samples.write_robomimic(lab.raw / "hdf5/lift.hdf5")):
        with h5py.File(path, "a") as file:
            demo = file["data/demo_1"]
            if name not in demo:
                demo[name] = np.full((12, 8, 8, 3), 90, np.uint8)
            write_partly(demo, name, *WAYS[way])
    found = errors(lab.build(ASSET, "episode_times"))
    assert [(one.rule, one.episode_id[-6:]) for one in found] == [("rows_unwritten", "demo_1")] * 2


def test_a_virtual_dataset_without_its_source_is_refused(lab):
    with aloha(lab, "virtual") as file:
        layout = h5py.VirtualLayout(file.pop("action").shape, "f4")
        layout[:] = h5py.VirtualSource("gone.h5", "action", layout.shape)
        file.create_virtual_dataset("action", layout)
    assert [one.rule for one in errors(lab.build())] == ["hdf5_not_contained"]


def test_zeros_that_were_recorded_pass(lab):
    with h5py.File(samples.write_robomimic(lab.raw / "hdf5/lift.hdf5"), "a") as file:
        file["data/demo_0/actions"][8:] = file["data/demo_1/actions"][:] = 0
    with aloha(lab, "from home and back") as file:
        file["action"][:] = file["observations/qpos"][:] = np.r_[:6, 5:-1:-1][:, None] / 10
    with aloha(lab, "a whole chunk") as file:
        write_partly(file, "action", *WAYS["tail"])
        file["action"][8:] = file["observations/images/top"][8:] = 0
    with aloha(lab, "after the last action") as file:
        file["action"] = file.pop("action")[:8]
        write_partly(file, "observations/qpos", *WAYS["tail"])
    with aloha(lab, "vouched") as file:
        file["action"][8:] = 0
    lab.configure('[hdf5.files."x/vouched.h5"]\nzeros_recorded = true')
    assert not errors(lab.build())
    assert not signals(table_episodes(lab, ASSET)["hdf5/lift.hdf5#demo_1"])["action"].any()


@pytest.mark.parametrize(
    ("name", "shape", "rule"),
    [
        ("action", (10**7, 14), "hdf5_too_large"),
        ("action", (12, 10**6), "hdf5_too_large"),
        ("observations/qpos", (12, 10**9), "hdf5_too_large"),
        ("observations/images/top", (12, 9000, 9000, 3), "camera_unusable"),
        ("observations/images/top", (10**9, 8000, 8000, 3), "rows_unwritten"),
    ],
)
def test_an_absurd_shape_is_refused_unread(lab, name, shape, rule):
    with aloha(lab, "0") as file:
        file.create_dataset(name, shape, file.pop(name).dtype, chunks=True)
    assert [one.rule for one in errors(lab.build())] == [rule]


def test_an_absurd_rate_is_refused_until_the_config_gives_one(lab):
    rates = [1e-9, 1e9, float("nan"), float("inf"), 0, "fast"]
    for number, rate in enumerate(rates):
        with aloha(lab, number) as file:
            file.attrs["fps"] = rate
        path = samples.write_robomimic(lab.raw / f"hdf5/{number}.h5", demos=[0], cameras=[])
        with h5py.File(path, "a") as file:
            file["data"].attrs["env_args"] = json.dumps({"env_kwargs": {"control_freq": rate}})
    assert [one.rule for one in errors(lab.build())] == ["hdf5_rate"] * 2 * len(rates)
    lab.configure('[hdf5.files."*"]\nfps = 25')
    assert not errors(lab.build())
