"""Replay buffers, whole and damaged, through a set to an export."""

import json
import shutil

import numpy as np
import pytest
import zarr

from robo_assets.samples.zarr import arm_episode, write_replay_buffer
from robo_assets_tests.accounted import printed, refusal
from robo_assets_tests.exported import export
from robo_assets_tests.videos import numbered_video

STEPS = 8
EPISODES = [arm_episode(STEPS, seed) for seed in range(3)]
GIVEN = 'recorded_fps = 10\ntask = "Push."\n'


def write(lab, episodes=EPISODES, name="push.zarr", **options):
    return write_replay_buffer(lab.raw / "zarr" / name, episodes, **options)


def exported(lab, settings=""):
    return export(lab, GIVEN + settings, ["lerobot_v3"])[0]


def zipped(store, *, with_folder=False):
    base = store.name if with_folder else "."
    shutil.make_archive(store, "zip", store.parent if with_folder else store, base)
    shutil.rmtree(store)
    return store.with_name(f"{store.name}.zip")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("form", ["folder", "zip", "zip of the folder"])
def test_each_version_is_read_from_a_folder_and_a_zip(lab, version, form):
    store = write(lab, version=version, rows_per_chunk=5)
    if form != "folder":
        zipped(store, with_folder=form != "zip")
    dataset = exported(lab)
    np.testing.assert_equal(dataset.column("action", 2), EPISODES[2]["action"])
    assert dataset.shown(1, "img") == list(range(STEPS))


def test_the_rate_and_the_task_are_asked_for_unless_attributes_state_them(lab):
    store = write(lab)
    assert "There is no task" in refusal(lab) and 'files."push.zarr".fps = …' in refusal(lab)
    group = zarr.open_group(store, mode="a")
    group.attrs.update(fps=15, task="Sweep.")
    group.create_array("meta/success", data=np.array([True, False, True]))
    [dataset] = export(lab, formats=["lerobot_v3"])
    assert (dataset.info["fps"], dataset.texts(), len(dataset.entries)) == (15, {0: "Sweep."}, 2)


@pytest.mark.parametrize(
    ("version", "chunk", "as_zip"),
    [(2, "action/1.0", False), (2, "img/1.0.0.0", True), (3, "state/c/1/0", False)],
)
def test_a_lost_chunk_costs_its_episode_and_is_never_zeros(lab, version, chunk, as_zip):
    store = write(lab, version=version)
    (store / "data" / chunk).unlink()
    name = zipped(store).name if as_zip else store.name
    assert exported(lab).sources == [f"zarr/{name}#0", f"zarr/{name}#2"]
    assert f"data/{chunk} is missing" in lab.built.found("chunk_missing")[0].cause


@pytest.mark.parametrize("shards", [None, (24, 6)])
def test_a_chunk_that_its_writer_left_out_is_zeros_only_if_the_user_says_so(lab, shards):
    episodes = [EPISODES[0], EPISODES[1] | {"action": np.zeros((STEPS, 6), "f4")}, EPISODES[2]]
    write(lab, episodes, version=3, options={"action": {"config": {}, "shards": shards}})
    assert len(exported(lab).entries) == 2
    dataset = exported(lab, '[zarr.files."*"]\nzeros_recorded = true')
    assert not np.any(dataset.column("action", 1)) and len(dataset.entries) == 3


def test_a_damaged_chunk_of_a_further_array_costs_only_that_column(lab):
    store = write(lab, [episode | {"force": episode["state"] * 2} for episode in EPISODES])
    (store / "data/force/1.0").write_bytes(b"nothing like Blosc")
    dataset = exported(lab)
    assert len(dataset.entries) == 3 and "extra.force" not in dataset.info["features"]
    assert [one.severity for one in lab.built.found("zarr_damaged")] == ["warning"]


_BLOSC_3 = {"compressors": zarr.codecs.BloscCodec(cname="lz4")}
_SHARDS = zarr.codecs.ShardingCodec(
    chunk_shape=(4, 64),
    codecs=[zarr.codecs.BytesCodec(), zarr.codecs.BloscCodec(cname="lz4")],
    index_location="start",
)


@pytest.mark.parametrize(
    ("version", "chunk", "options"),
    [
        (2, "1.0", {}),
        (3, "c/1/0", _BLOSC_3),
        (3, "c/1/0", {"serializer": _SHARDS, "compressors": None}),
    ],
)
def test_a_chunk_that_is_cut_off_is_never_read_past_its_end(lab, version, chunk, options):
    """Blosc stores noise as it is, and would copy whatever follows in memory."""
    noise = np.random.default_rng(0).integers(2**31, size=(3, STEPS, 64), dtype="i4")
    episodes = [episode | {"state": own} for episode, own in zip(EPISODES, noise, strict=True)]
    path = write(lab, episodes, version=version, options={"state": options}) / "data/state" / chunk
    path.write_bytes(path.read_bytes()[:-20])
    assert exported(lab).sources == ["zarr/push.zarr#0", "zarr/push.zarr#2"]
    assert f"{chunk} is cut off" in lab.built.found("zarr_damaged")[0].cause


def test_an_episode_that_replaces_an_exported_one_is_neither_mistaken_for_it_nor_lost(lab):
    write(lab)
    lab.configure(f'[sets.s]\nexport = ["zarr"]\n{GIVEN}')
    lab.build()
    store = zarr.open_group(lab.out / "zarr/s", mode="a")
    store["data/action"][-STEPS:] = arm_episode(STEPS, 9)["action"]
    shutil.copytree(lab.out / "zarr/s", lab.raw / "zarr/copy")
    lab.build("zarr_episodes")
    tasks = lab.sql("SELECT task FROM episodes WHERE dataset = 'copy' ORDER BY episode_id")
    assert tasks == [("Push.",), ("Push.",), ("copy",)]
    store["meta/episode_ends"].append(np.array([30]))
    assert lab.build("zarr").found("export_only_copy") and store["meta/episode_ends"][3] == 30


def rewrite(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("harm", "told"),
    [
        (lambda store: (store / "data/img/.zarray").unlink(), "data/img has no .zarray"),
        (lambda store: (store / "meta/episode_ends/0").unlink(), "episode_ends/0 is missing"),
        (lambda store: (store / "data/wrist").mkdir(), "data/wrist has no .zarray"),
        (
            lambda store: (store / "data/img").rename(store / "data/a.part"),
            "copy that is under way",
        ),
        (lambda store: shutil.rmtree(store / "meta"), "no meta/episode_ends"),
        (lambda store: rewrite(store / "data/state/.zarray", shape=[23, 6]), "has 23 rows"),
        (
            lambda store: rewrite(store / "data/state/.zarray", filters=[{"id": "pickle"}]),
            "pickled objects",
        ),
        (
            lambda store: zarr.open_array(store / "meta/episode_ends").__setitem__(1, 2),
            "must be cumulative",
        ),
    ],
)
def test_a_store_whose_episodes_cannot_be_trusted_is_refused_by_its_cause(lab, harm, told):
    harm(write(lab))
    built = lab.build()
    assert lab.sql("SELECT episode_id, status FROM episodes") == [("zarr/push.zarr", "quarantined")]
    assert any(told in finding.cause for finding in built.findings)


def test_an_appended_episode_checks_only_itself(lab):
    write(lab, EPISODES[:2])
    lab.build()
    write(lab, EPISODES)
    assert lab.build().units_run == 1


@pytest.mark.parametrize("form", [lambda img: img.astype("f4"), lambda img: img / 255])
def test_pictures_of_floats_keep_their_values(lab, form):
    write(lab, [EPISODES[0] | {"img": np.moveaxis(form(EPISODES[0]["img"]), -1, 1)}])
    lab.configure(f'[sets.s]\nexport = ["zarr"]\n{GIVEN}')
    lab.build()
    np.testing.assert_equal(zarr.open_array(lab.out / "zarr/s/data/img")[:], EPISODES[0]["img"])


def test_umis_action_is_its_next_pose(lab):
    state = EPISODES[0]["state"]
    parts = {
        "eef_pos": state[:, :3],
        "eef_rot_axis_angle": state[:, 3:],
        "gripper_width": state[:, :1],
    }
    write(lab, [{f"robot0_{name}": parts[name] for name in parts} | {"rgb": EPISODES[0]["img"]}])
    dataset = exported(lab)
    np.testing.assert_equal(dataset.column("action"), np.hstack(list(parts.values()))[1:])
    assert "UMI records no action" in printed(lab) and dataset.shown(0, "rgb") == list(range(7))


def with_videos(lab, frames):
    """As Diffusion Policy records: steps at 10 Hz in Unix time, and videos at 30."""
    stamps = [1.7e9 + 100 * number + np.arange(STEPS) / 10 for number in range(len(frames))]
    episodes = [
        {"action": own["action"], "robot_eef_pose": own["state"], "timestamp": times}
        for own, times in zip(EPISODES, stamps, strict=False)
    ]
    store = write(lab, episodes, "real/replay_buffer.zarr")
    for number, count in enumerate(frames):
        (folder := store.with_name("videos") / str(number)).mkdir(parents=True)
        if count:
            numbered_video(folder / "1.mp4", range(count))
    return store


def test_each_step_shows_the_frame_of_its_time_in_the_video_beside_it(lab):
    with_videos(lab, [30, 22])
    [dataset] = export(lab, 'task = "Push."', ["lerobot_v3"])
    assert dataset.info["fps"] == 10
    assert dataset.shown(0, "camera_1") == dataset.shown(1, "camera_1") == list(range(0, 24, 3))
    query = """
        SELECT source_path, source_frame FROM frame_lineage
        WHERE output_path LIKE '%.mp4' AND output_frame = 10
    """
    assert lab.sql(query) == [("raw/zarr/real/videos/1/1.mp4", 6)]


def test_a_video_that_is_absent_or_short_costs_its_episode(lab):
    with_videos(lab, [24, 0, STEPS])
    assert exported(lab).sources == ["zarr/real/replay_buffer.zarr#0"]
    errors = {one.rule for one in lab.built.findings if one.severity == "error"}
    assert errors == {"file_missing", "frames_mismatch"}
