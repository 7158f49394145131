import json
import os
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from robo_assets.build.planning.inventory import Inventory
from robo_assets.pipelines import LEROBOT
from robo_assets.samples.scene import draw, read_number
from robo_assets.sources.lerobot.arms import is_so_arm, likely_units
from robo_assets_tests.lab import tree
from robo_assets_tests.lerobot_datasets import Written, read_index, set_column

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n"


@pytest.mark.parametrize("storage", ["video", "image"])
@pytest.mark.parametrize("version", ["v2.0", "v2.1", "v3.0"])
def test_every_version_gives_the_same_facts(lab, version, storage):
    dataset = Written(lab, version=version, storage=storage, gop=3, tasks=("Lift.", "Drop."))
    first, second = dataset.check()
    expected = {
        "episode_id": "lerobot/ada/blocks#1",
        "path": f"raw/lerobot/ada/blocks/{dataset.sample.data_file(1)}",
        "dataset": "ada/blocks",
        "episode_index": 1,
        "status": "ok",
        "task": "Drop.",
        "num_frames": 8,
        "format_version": version,
        "robot_type": "so100",
        "fps": 30,
        "cameras": ["image", "image2"],
        "num_cameras": 2,
        "width": 64,
        "height": 48,
        "codec": "h264" if storage == "video" else "png",
        "keyframe_interval": 3 if storage == "video" else 1,
        "joint_units": "normalized_or_degrees",
        "black_share": 0,
        "dropped_frames": 0,
    }
    assert {name: second[name] for name in expected} == expected
    assert first["task"] == "Lift."
    assert not dataset.built.findings


def test_the_table_and_the_catalog_have_the_same_columns_and_values(lab):
    [row] = Written(lab, lengths=(12,)).check()
    for name in ("episode", "streams", "topics", "signature", "recorded_success"):
        del row[name]
    assert lab.sql(f"SELECT {', '.join(row)} FROM episodes") == [tuple(row.values())]
    assert lab.manifest("lerobot_episodes", "ada/blocks").episodes[0].facts.keys() <= row.keys()


def _change(column, change):
    return lambda dataset: set_column(dataset.data(1), column, change)


def _film(count):
    return lambda dataset: dataset.film(1, (draw(n, 48, 64) for n in range(count)))


def _cut(path, count):
    path.write_bytes(path.read_bytes()[:-count])


SPOILED = [
    ("file_missing", lambda dataset: dataset.video(1).unlink()),
    ("file_missing", lambda dataset: dataset.data(1).unlink()),
    ("broken_link", lambda d: (d.video(1).unlink(), d.video(1).symlink_to("nowhere"))),
    ("lfs_pointer", lambda dataset: dataset.video(1).write_bytes(LFS_POINTER)),
    ("lfs_pointer", lambda dataset: dataset.data(1).write_bytes(LFS_POINTER)),
    ("parquet_unreadable", lambda dataset: _cut(dataset.data(1), 100)),
    ("video_cut_off", lambda dataset: _cut(dataset.video(1), 400)),
    ("video_too_short", _film(5)),
    ("column_absent", _change("action", None)),
    ("column_invalid", _change("action", lambda rows: [rows[0][:5], *rows[1:]])),
    ("not_finite", _change("observation.state", lambda rows: [*rows[:-1], [np.nan] * 6])),
    ("not_finite", _change("timestamp", lambda stamps: [*stamps[:-1], None])),
    ("timestamps_reset", _change("timestamp", lambda stamps: stamps[:4] * 2)),
    ("timestamps_reset", _change("timestamp", [0.0] * 8)),
    ("episode_too_short", lambda d: pq.write_table(pq.read_table(d.data(1))[:1], d.data(1))),
]


@pytest.mark.parametrize(("rule", "spoil"), SPOILED, ids=[rule for rule, _ in SPOILED])
def test_a_bad_episode_is_quarantined_with_its_reason_and_the_other_is_kept(lab, rule, spoil):
    dataset = Written(lab, cameras=("image",))
    spoil(dataset)
    good, bad = dataset.check()
    assert (good["status"], bad["status"], bad["episode"]) == ("ok", "quarantined", None)
    assert (dataset.rules(0), dataset.rules(1)) == (set(), {rule})
    assert bad["reason"].endswith(dataset.built.found(rule)[0].cause)
    assert "episode_000001" in bad["reason"] and str(lab.root) not in bad["reason"]


ODD = [
    ("rows_without_frame", _film(7)),
    ("frames_without_row", _film(9)),
    ("frames_without_row", _film(30)),
    ("timestamps_offset", _change("timestamp", lambda stamps: [s + 1.7e9 for s in stamps])),
    ("episode_index_differs", _change("episode_index", [0] * 8)),
    ("dimensions_differ", _change("action", lambda rows: [[*row, 0.0] for row in rows])),
    ("task_from_entry", _change("task_index", [7] * 8)),
    ("task_from_entry", _change("task_index", None)),
    ("task_differs", _change("task_index", [0] * 8)),
    ("black_camera", lambda dataset: dataset.film(1, np.zeros((8, 48, 64, 3), np.uint8))),
]


@pytest.mark.parametrize(("rule", "spoil"), ODD, ids=[rule for rule, _ in ODD])
def test_an_odd_episode_is_kept_with_a_warning(lab, rule, spoil):
    dataset = Written(lab, cameras=("image",), tasks=("Lift.", "Drop."))
    spoil(dataset)
    assert [row["status"] for row in dataset.check()] == ["ok", "ok"]
    assert (dataset.rules(0), dataset.rules(1)) == (set(), {rule})


def test_a_state_that_is_dead_while_the_action_moves_is_a_warning(lab):
    dataset = Written(lab, lengths=(40, 40), cameras=())
    set_column(dataset.data(0), "observation.state", [[0.0] * 6] * 40)
    dataset.check()
    assert (dataset.rules(0), dataset.rules(1)) == ({"state_dead"}, set())


def test_a_frozen_camera_is_seen_in_its_keyframes(lab):
    dataset = Written(lab, lengths=(20,))
    dataset.film(0, [draw(3, 240, 320, noise=0.01)] * 20, "image2")
    assert dataset.check()[0]["frozen_share"] == 1
    assert dataset.built.found("frozen_camera")[0].path.endswith("image2/episode_000000.mp4")


def test_the_timestamps_outrank_the_declared_rate(lab):
    dataset = Written(lab, fps=15)
    dataset.edit_info(fps=30)
    assert [row["fps"] for row in dataset.check()] == [15, 15]
    assert dataset.rules(0) == {"fps_differs"}


def test_frame_tolerance_lets_a_shorter_video_in(lab):
    dataset = Written(lab)
    _film(4)(dataset)
    assert dataset.check()[1]["status"] == "quarantined"
    lab.configure("[lerobot]\nframe_tolerance = 4")
    assert dataset.check()[1]["status"] == "ok"


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda cell: {"bytes": None, "path": "elsewhere.png"}, "only names a file"),
        (lambda cell: {"bytes": cell["bytes"][:-40], "path": ""}, "cut off"),
        (lambda cell: {"bytes": b"GIF89a", "path": ""}, "neither a PNG nor a JPEG"),
    ],
)
def test_every_picture_in_a_parquet_is_looked_at(lab, spoil, words):
    dataset = Written(lab, storage="image", lengths=(20,))
    column = "observation.images.image2"
    set_column(dataset.data(0), column, lambda old: [*old[:17], spoil(old[17]), *old[18:]])
    reason = dataset.check()[0]["reason"]
    assert f"Frame 17 of {column}" in reason and words in reason


def test_a_dataset_with_no_usable_episode_still_publishes_its_table(lab):
    dataset = Written(lab)
    shutil.rmtree(dataset.folder / "videos")
    assert [row["status"] for row in dataset.check()] == ["quarantined"] * 2
    assert dataset.built.outcomes == {"lerobot_episodes/ada/blocks": "built"}
    assert dataset.built.found("no_usable_episode")[0].path == "raw/lerobot/ada/blocks"
    [table, _] = json.loads(lab.cli("status", "--format", "json").stdout)
    assert table["why"] == "no episode is usable"
    assert "ada/blocks: no episode is usable" in lab.cli("build", "lerobot_episodes").stderr


def test_a_camera_that_was_never_recorded_is_left_out(lab):
    dataset = Written(lab, cameras=("front", "side", "wrist"))
    shutil.rmtree(dataset.video(0, "side").parent)
    assert [row["cameras"] for row in dataset.check()] == [["front", "wrist"]] * 2
    assert dataset.rules(None) == {"camera_without_files"}


def test_mending_a_file_lifts_the_quarantine(lab):
    dataset = Written(lab)
    dataset.video(1).write_bytes(b"")
    assert dataset.check()[1]["status"] == "quarantined"
    assert Written(lab).check()[1]["status"] == "ok"


def test_a_new_episode_checks_only_its_own_group(lab):
    Written(lab, lengths=(2,) * 9, cameras=("image",)).check()
    dataset = Written(lab, lengths=(2,) * 10, cameras=("image",))
    assert len(dataset.check()) == 10
    assert [[one.index for one in call.job.episodes] for call in dataset.built.calls] == [[8, 9]]


def test_a_touch_a_new_task_text_and_a_move_decode_nothing(lab, tmp_path):
    dataset = Written(lab)
    lab.build()
    os.utime(dataset.video(0), (1, 1))
    assert set(lab.build().outcomes.values()) == {"fresh"}
    for path in dataset.folder.glob("meta/*.jsonl"):
        path.write_text(path.read_text().replace("Carry", "Take"))
    assert lab.build().units_run == 0
    assert read_index(lab).tasks == ["Take the block across the table."]
    before = tree(lab.out)
    moved = type(lab)(lab.root.rename(tmp_path / "elsewhere"))
    assert set(moved.build().outcomes.values()) == {"fresh"}
    assert tree(moved.out) == before


def test_the_table_changes_with_a_file_that_no_usable_episode_reads(lab):
    dataset = Written(lab)
    versions = set()
    for content in (b"one", b"two"):
        dataset.video(1).write_bytes(content)
        dataset.check()
        versions.add(lab.manifest("lerobot_episodes", "ada/blocks").data_version)
    assert len(versions) == 2


def test_a_copy_of_an_episode_has_its_content_hash(lab):
    one, other = Written(lab), Written(lab, "copy", version="v3.0", episodes_per_file=1)
    hashes = [row["content_hash"] for row in one.check() + other.rows()]
    assert hashes[:2] == hashes[2:] and hashes[0] != hashes[1]


@pytest.mark.parametrize("name", [".", "a b/it's [1] *{x}/данные"])
def test_any_folder_can_be_the_dataset_and_litter_is_ignored(lab, name):
    dataset = Written(lab, name)
    (dataset.data(0).parent / "._episode_000000.parquet").write_bytes(b"junk")
    (dataset.folder / "videos" / "loop").symlink_to(dataset.folder / "videos")
    assert not lab.build().findings
    index = read_index(lab)
    assert [episode.dataset for episode in index.episodes] == [name, name]
    root = lab.out / "so100_index/all" / index.data_root
    assert [(root / file.path).stat().st_size for file in index.files] == [
        file.bytes for file in index.files
    ]


def test_each_episode_has_its_units_and_takes_its_datasets_degrees(lab):
    dataset = Written(lab, lengths=(4, 4, 4, 4), units="old_degrees", cameras=())
    for episode, scale in ((1, 0.2), (2, 0.01), (3, 10)):
        for column in ("action", "observation.state"):
            set_column(dataset.data(episode), column, (dataset.sample.state(0) * scale).tolist())
    units = [row["joint_units"] for row in dataset.check()]
    assert units == ["old_degrees", "old_degrees", "radians", "ticks"]


def test_degrees_around_a_middle_zero_are_the_new_ones():
    assert likely_units(np.array([[0, -104, 96, 70, -160, 2]], np.float32)) == "new_degrees"


def test_so_arms_are_known_in_every_spelling():
    arms = ["so100", "so-100", "SO_101", "so101_follower", "so_follower", "so-arm100", "so100-blue"]
    others = ["koch_screwdriver_follower", "aloha", "also100", "so1000", "", None]
    assert [name for name in arms + others if is_so_arm(name)] == arms


def test_timestamps_rounded_to_hundredths_keep_their_rate_and_frames(lab):
    dataset = Written(lab, lengths=(31,))
    set_column(dataset.data(0), "timestamp", lambda stamps: [round(one, 2) for one in stamps])
    assert dataset.check()[0]["fps"] == 30
    assert not dataset.built.findings


def test_outputs_inside_the_dataset_are_not_taken_for_its_files(lab):
    Written(lab, ".")
    lab.configure(
        '[so100]\nout = "raw/lerobot/sets"\n[lerobot]\nepisodes_out = "raw/lerobot/checked"'
    )
    lab.build()
    assert set(lab.status().values()) == {"fresh"}


def test_a_dataset_inside_another_is_named(lab):
    outer = Written(lab)
    Written(lab, "ada/blocks/again", cameras=())
    assert len(outer.check()) == 2
    assert outer.rules(None) == {"dataset_nested"}


@pytest.mark.parametrize("storage", ["video", "image"])
def test_both_assets_show_first_frames(lab, storage):
    Written(lab, version="v3.0", storage=storage)
    lab.build()
    for recipe, key in zip(LEROBOT.recipes[:2], ("ada/blocks", "all"), strict=True):
        scope = Inventory.of(lab.home).scope(recipe.asset, "")
        pictures = recipe.pictures(scope, lab.manifest(recipe.asset, key))
        assert [read_number(picture) for picture in pictures] == [0, 0, 6, 6]


@pytest.mark.parametrize(("still", "rules"), [(25, set()), (30, {"frozen_camera"})])
def test_with_one_keyframe_a_wait_at_the_start_is_no_frozen_camera(lab, still, rules):
    dataset = Written(lab, lengths=(30,), fps=10, cameras=("image",), idle_steps={0: 25})
    numbers = [0] * still + list(range(still, 30))
    dataset.film(0, (draw(number, 240, 320) for number in numbers), fps=10, gop=250)
    dataset.check()
    assert dataset.rules(0) == {"mostly_idle", *rules}
