import json
import os
import re
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from robo_assets.sets.index import read_set
from robo_assets.sets.where import condition_columns
from robo_assets.sources.lerobot.arms import JOINTS
from robo_assets_tests import recordings
from robo_assets_tests.lerobot_datasets import Written, set_column

ENTRIES = """
    SELECT episode_id, position, num_steps, reason FROM set_episodes WHERE set_name = 's' ORDER BY 1
"""


def build(lab, settings=""):
    lab.configure(f"[sets.s]\n{settings}")
    return lab.build("training_set")


def index(lab, key="s"):
    return read_set(lab.home, lab.manifest("training_set", key))


def with_joints(dataset, count=6, names=None):
    for episode in range(len(dataset.sample.lengths)):
        for column in ("action", "observation.state"):
            set_column(
                dataset.data(episode), column, lambda old: [(row * 2)[:count] for row in old]
            )
    vector = {"dtype": "float32", "shape": [count], "names": names}
    features = dict.fromkeys(("action", "observation.state"), vector)
    dataset.edit_info(features=dataset.info()["features"] | features)
    return dataset


def test_any_robot_with_any_cameras_gets_exact_statistics(lab):
    dataset = with_joints(Written(lab, cameras=("top",), robot_type="panda", fps=15), 7)
    assert build(lab).outcomes["training_set/s"] == "built"
    built = index(lab)
    assert (built.robot_type, built.fps, built.cameras) == ("panda", 15, {"top": (48, 64)})
    actions = np.concatenate([dataset.sample.action(episode) for episode in (0, 1)])
    actions = np.hstack([actions, actions[:, :1]]).astype(np.float64)
    stats = json.loads((lab.out / "sets/s/stats.json").read_text())["action"]
    np.testing.assert_allclose(stats["q90"], np.quantile(actions, 0.9, axis=0), rtol=1e-12)


def test_where_has_the_catalogs_columns(lab):
    described = lab.sql("SELECT column_name FROM (DESCRIBE episodes)")
    assert sorted(name for (name,) in described) == sorted(condition_columns())


def test_the_catalog_says_of_every_episode_why_it_is_in_or_out(lab):
    dataset = Written(lab, lengths=(6, 7, 8, 9))
    dataset.data(1).write_bytes(b"")
    recordings.png_episode(lab, "grip/a", 1)
    lab.home.exclusions_file.write_text("episode_id,reason\nlerobot/ada/blocks#2,dark\n")
    lab.configure('[clips]\nsize = 8\nnum_frames = 2\n[sets.s]\nwhere = "duration_s > 0.21"')
    lab.build()
    assert lab.sql(ENTRIES) == [
        ("keygrip/grip/a", None, None, "its source cannot be in a set"),
        ("lerobot/ada/blocks#0", None, None, "not chosen by `where`"),
        ("lerobot/ada/blocks#1", None, None, "quarantined"),
        ("lerobot/ada/blocks#2", None, None, "excluded"),
        ("lerobot/ada/blocks#3", 0, 9, None),
    ]


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_bytes(b"x")])
def test_a_fault_costs_an_episode_only_in_sets_that_use_its_camera(lab, spoil):
    dataset = Written(lab, cameras=("front", "side", "wrist"))
    spoil(dataset.video(1, "side"))
    dataset.film(0, list(dataset.sample.pictures(0, "side"))[:5], "side")
    lab.configure('[sets.s]\ncameras = { a = "front", b = "wr*" }\n[sets.every]')
    lab.build()
    assert [member.num_steps for member in index(lab).episodes] == [6, 8]
    assert [member.num_steps for member in index(lab, "every").episodes] == [5]
    assert lab.manifest("so100_index", "all").summary["frames"] == 14


def test_the_first_matching_camera_counts_and_a_dataset_without_one_is_named(lab):
    Written(lab, "a", cameras=("front", "top"))
    Written(lab, "b", cameras=("top",), seed=5)
    Written(lab, "c", cameras=("side",), seed=9)
    [unmatched] = build(lab, 'cameras = { scene = ["front", "top"] }').found("camera_unmatched")
    assert "2 episodes of c: no camera for scene" in unmatched.cause and "side" in unmatched.remedy
    paths = [member.episode.cameras[0].path for member in index(lab).episodes]
    assert [re.search(r"images\.(\w+)", path)[1] for path in paths] == ["front"] * 2 + ["top"] * 2


@pytest.mark.parametrize(
    ("fault", "write", "episodes"),
    [
        ("several shapes", lambda lab: with_joints(Written(lab, "b", lengths=(5,)), 7), 2),
        ("several rates", lambda lab: Written(lab, "b", lengths=(5,), fps=15), 3),
        ("several sizes", lambda lab: Written(lab, "b", lengths=(5,), width=96), 3),
        ("no camera in common", lambda lab: Written(lab, "b", lengths=(5,), cameras=("x",)), 3),
        (
            "in another order",
            lambda lab: with_joints(Written(lab, "b", lengths=(5,)), 6, sorted(JOINTS)),
            2,
        ),
    ],
)
def test_a_mixed_set_fails_with_its_groups_and_the_line_that_settles_it(
    lab, fault, write, episodes
):
    Written(lab, "a")
    write(lab)
    [mixed] = build(lab).found("set_mixed")
    assert fault in mixed.cause
    assert "2 episodes of a." in mixed.cause and "1 episode of b." in mixed.cause
    line = mixed.remedy.partition("under [sets.s], ")[2].removesuffix(".")
    assert build(lab, line).outcomes["training_set/s"] == "built"
    assert len(index(lab).episodes) == episodes


def test_other_robot_names_and_numbered_joints_are_warnings(lab):
    Written(lab, "a")
    with_joints(Written(lab, "b", robot_type="so101", seed=5), 6, [f"motor_{n}" for n in range(6)])
    rules = {found.rule for found in build(lab).findings if found.severity == "warning"}
    assert rules == {"set_robots", "set_joint_names"}
    assert index(lab).features["action"].names[0] == "shoulder_pan.pos"


@pytest.mark.parametrize(("robot", "noted"), [("so100", False), ("panda", True)])
def test_a_lower_rate_takes_the_nearest_steps(lab, robot, noted):
    Written(lab, lengths=(9,), robot_type=robot)
    assert bool(build(lab, "fps = 20").found("set_rate")) == noted
    assert index(lab).episodes[0].steps == [0, 2, 3, 5, 6, 8]
    assert "a lower rate than 60 fps" in build(lab, "fps = 60").found("set_mixed")[0].cause


def test_a_variant_reads_the_sources_default_and_a_broken_source_blocks_no_other(lab):
    Written(lab)
    recordings.campaign(lab, workers=1)
    (lab.raw / "mimicgen/source.hdf5").unlink()
    build(lab, "[sets.s.variants.slow]\nfps = 15\n[sets.variants.small]\nsize = [24, 32]")
    assert [index(lab, key).fps for key in ("s", "slow:s", "small:s")] == [30, 15, 30]
    assert index(lab, "small:s").cameras["image"] == (24, 32)
    Written(lab, "more", seed=5)
    assert lab.status()["training_set/slow:s"] == "stale"
    lab.build("training_set", keys=["slow:s"])
    assert len(index(lab, "slow:s").episodes) == 4


def test_a_lost_dataset_does_not_shrink_a_set(lab):
    Written(lab, "a")
    lost = Written(lab, "b", seed=5).folder
    build(lab)
    shutil.rmtree(lost)
    assert build(lab).outcomes["training_set/s"] == "failed"
    assert len(index(lab).episodes) == 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[sets]\nwhere = "true"', "Put it under [sets.<name>]"),
        ("[sets.a]\nsizes = [1, 2]", "Did you mean 'size'"),
        ('[sets.a]\nexport = ["lerobot"]', "[sets.a]"),
        ('[sets."a/b"]', "Name the set 'a/b'"),
        ('[sets.a]\ncameras = { "../x" = "front" }', "Name the camera"),
        ("[sets.a]\n[sets.a_validation]", "another name"),
    ],
)
def test_a_wrong_table_is_refused_by_name(lab, text, words):
    lab.configure(text)
    done = lab.cli("status")
    assert (done.exit_code, words in done.stderr) == (2, True), done.stderr


def with_slices(dataset, **slices):
    (dataset.folder / "meta/modality.json").write_text(json.dumps({"action": slices}))


def test_slices_or_numbered_joints_in_another_order_are_never_pooled(lab):
    names = [f"motor_{n}" for n in range(6)]
    first = with_joints(Written(lab, "a", robot_type="gr1"), 6, names)
    second = with_joints(Written(lab, "b", robot_type="gr1", seed=5), 6, names[::-1])
    assert "motor_5, motor_4" in build(lab).found("set_mixed")[0].cause
    with_joints(second, 6, names)
    with_slices(first, arm={"start": 0, "end": 5}, grip={"start": 5, "end": 6})
    with_slices(second, arm={"start": 1, "end": 6}, grip={"start": 0, "end": 1})
    assert "grip, arm: 2 episodes of b" in build(lab).found("set_mixed")[0].cause


def test_slices_marked_as_deltas_stay_marked_and_lose_no_step(lab):
    arm, grip = {"start": 0, "end": 5, "absolute": False}, {"start": 5, "end": 6}
    with_slices(Written(lab, robot_type="gr1"), arm=arm, grip=grip)
    assert build(lab, "fps = 15").outcomes["training_set/s"] == "failed"
    lab.configure('[sets.s]\nexport = ["lerobot_v3"]')
    lab.build("lerobot_v3")
    written = json.loads((lab.out / "lerobot_v3/s/meta/modality.json").read_text())["action"]
    assert [written[name].get("absolute") for name in ("arm", "grip")] == [False, None]


def test_the_order_of_the_cameras_counts(lab):
    Written(lab, cameras=("front", "top"))
    build(lab, 'cameras = { a = "*", b = "*" }')
    build(lab, 'cameras = { b = "*", a = "*" }')
    tracks = {track.name: track.path for track in index(lab).episodes[0].episode.cameras}
    assert "front" in tracks["b"]


def test_a_failed_set_says_that_it_still_holds_what_is_excluded(lab):
    Written(lab, "a")
    build(lab)
    Written(lab, "b", fps=15, seed=5)
    lab.cli("exclude", "lerobot/a#1", "--reason", "a face")
    printed = " ".join(lab.cli("build").output.split())
    assert re.search(r"lerobot/a#1 is excluded, but out/\S+ still holds it", printed)


@pytest.mark.parametrize(
    ("change", "said"),
    [(b'"format_version":9', "Upgrade robo-assets"), (b'"format_version";2', "is damaged")],
)
def test_an_upstream_file_that_cannot_be_read_is_named(lab, change, said):
    name = "index.json"
    recordings.yor(lab, "fold/ep_1", 1)
    build(lab)
    (path,) = lab.out.rglob(name)
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(b'"format_version":2', change))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    lab.configure('[sets.s]\nexport = ["lerobot_v3"]')
    done = lab.cli("build", "lerobot_v3")
    assert done.exit_code == 1
    assert f"{name} " in done.output and said in done.output
    path.unlink()
    assert lab.cli("build", "lerobot_v3").exit_code == 0


def test_whole_numbers_that_are_pooled_with_fractions_are_told_of(lab):
    for name, dtype in (("ada/whole", "int64"), ("ada/fractions", "float32")):
        dataset = Written(lab, name, lengths=(4,))
        table = pq.read_table(dataset.data(0)).append_column("clock", [np.arange(4, dtype=dtype)])
        pq.write_table(table, dataset.data(0))
        column = {"clock": {"dtype": dtype, "shape": [1], "names": None}}
        dataset.edit_info(features=dataset.info()["features"] | column)
    (note,) = build(lab).found("column_types_mixed")
    assert note.cause == "clock is float32 and int64, and becomes float64."
