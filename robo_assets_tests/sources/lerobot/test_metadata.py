import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robo_assets.formats.lerobot.info import read_info
from robo_assets.samples.scene import draw
from robo_assets.sources.lerobot.arms import JOINTS
from robo_assets_tests.lerobot_datasets import (
    EPISODE_LIST,
    Written,
    numbers_shown,
    read_index,
    set_column,
)

FROM, TO = (f"videos/observation.images.image/{side}_timestamp" for side in ("from", "to"))


def assert_rows_and_frames_are_right(lab, dataset):
    lab.build()
    index = read_index(lab)
    assert len(index.episodes) == len(dataset.sample.lengths)
    for episode in index.episodes:
        numbers = list(dataset.sample.numbers(episode.episode_index))
        table = pq.read_table(lab.raw / "lerobot" / index.files[episode.data_file].path)
        assert table["index"].slice(episode.first_row, episode.num_frames).to_pylist() == numbers
        assert numbers_shown(lab, index, episode) == numbers


@pytest.mark.parametrize(
    "settings",
    [
        {"version": "v2.0", "chunks_size": 2},
        {"version": "v3.0", "episodes_per_file": 2, "chunks_size": 1, "gop": 250, "b_frames": 2},
        {"version": "v3.0", "codec": "av1"},
    ],
)
def test_the_index_names_each_rows_own_frame(lab, settings):
    assert_rows_and_frames_are_right(lab, Written(lab, lengths=(5, 7, 4), **settings))


@pytest.mark.parametrize("error", [-2e-4, 2e-4])
def test_a_from_timestamp_that_is_a_little_off_changes_nothing(lab, error):
    dataset = Written(lab, version="v3.0")
    set_column(dataset.folder / EPISODE_LIST, FROM, lambda old: [one + error for one in old])
    dataset.check()
    assert not dataset.built.findings
    assert_rows_and_frames_are_right(lab, dataset)


@pytest.mark.parametrize("first_ends_at", [5 / 30, 6 / 30, None])
def test_a_row_without_a_frame_never_takes_the_next_episodes_first(lab, first_ends_at):
    dataset = Written(lab, version="v3.0")
    dataset.film(0, (draw(number, 48, 64) for number in range(14) if number != 5))
    set_column(dataset.folder / EPISODE_LIST, FROM, [0, 5 / 30])
    set_column(dataset.folder / EPISODE_LIST, TO, [first_ends_at, 13 / 30])
    [cut] = lab.build().found("rows_without_frame")
    assert cut.cause.startswith("Episode 0: ")
    index = read_index(lab)
    shown = [numbers_shown(lab, index, episode) for episode in index.episodes]
    assert shown == [[0, 1, 2, 3, 4], list(range(6, 14))]


def test_rows_that_were_dropped_skip_their_frames(lab):
    dataset = Written(lab, lengths=(8,))
    pq.write_table(pq.read_table(dataset.data(0)).take([0, 1, 2, 5, 6, 7]), dataset.data(0))
    dataset.check()
    assert dataset.rules(0) == {"frames_uneven", "length_differs", "dropped_frames"}
    lab.build()
    index = read_index(lab)
    assert numbers_shown(lab, index, index.episodes[0]) == [0, 1, 2, 5, 6, 7]


def test_an_episode_listed_in_the_wrong_file_is_found(lab):
    dataset = Written(lab, version="v3.0", lengths=(4, 5, 6), episodes_per_file=2)
    set_column(dataset.folder / EPISODE_LIST, "data/file_index", [0, 1, 1])
    dataset.check()
    assert [dataset.rules(episode) for episode in range(3)] == [set(), {"wrong_data_file"}, set()]
    assert_rows_and_frames_are_right(lab, dataset)


def test_indices_that_are_not_cumulative_are_told_and_not_believed(lab):
    dataset = Written(lab, version="v3.0")
    set_column(dataset.folder / EPISODE_LIST, "dataset_from_index", [0, 0])
    set_column(dataset.folder / EPISODE_LIST, "dataset_to_index", [6, 8])
    dataset.check()
    assert dataset.rules(None) == {"row_indices"}
    assert_rows_and_frames_are_right(lab, dataset)


@pytest.mark.parametrize(
    ("file", "column", "values", "rules"),
    [
        (
            None,
            "episode_index",
            [0, 0, 0, 1, 1, 0, 2, 2, 2],
            ["rows_scattered", "frames_without_row", None],
        ),
        (None, "episode_index", [0, 0, 0, 9, 9, 9, 2, 2, 2], [None, "rows_absent", None]),
        (EPISODE_LIST, FROM, [0, 0, 0.2], ["lerobot_metadata", "lerobot_metadata", "video_ranges"]),
        (EPISODE_LIST, FROM, [0, None, 0.2], [None, "lerobot_metadata", None]),
    ],
)
def test_a_shared_file_spoils_only_the_episodes_at_fault(lab, file, column, values, rules):
    dataset = Written(lab, version="v3.0", lengths=(3, 3, 3))
    lab.configure("[lerobot]\nframe_tolerance = 0")
    set_column(dataset.folder / file if file else dataset.data(0), column, values)
    dataset.check()
    assert [dataset.rules(episode) - {"length_differs"} for episode in range(3)] == [
        {rule} - {None} for rule in rules
    ]


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_data_that_the_list_lacks_is_a_warning(lab, version):
    dataset = Written(lab, version=version)
    if version == "v3.0":
        path = dataset.folder / EPISODE_LIST
        pq.write_table(pq.read_table(path)[:1], path)
    else:
        path = dataset.folder / "meta/episodes.jsonl"
        path.write_text(path.read_text().splitlines()[0])
    assert len(dataset.check()) == 1
    assert dataset.rules(None) == {"data_unlisted"}


def test_an_episode_listed_twice_is_taken_once_unless_the_entries_differ(lab):
    dataset = Written(lab)
    path = dataset.folder / "meta/episodes.jsonl"
    path.write_text(path.read_text() + path.read_text().replace('"length": 8', '"length": 9'))
    assert [row["status"] for row in dataset.check()] == ["ok", "quarantined"]
    assert dataset.rules(None) == {"episode_repeated"}


def test_task_texts_may_be_a_pandas_index_and_change_within_an_episode(lab):
    dataset = Written(lab, version="v3.0", lengths=(6,))
    tasks = pa.table({"task_index": [0, 1], "__index_level_0__": ["Reach.", "Lift."]})
    pq.write_table(tasks, dataset.folder / "meta/tasks.parquet")
    set_column(dataset.folder / EPISODE_LIST, "tasks", [["Reach.", "Lift."]])
    set_column(dataset.data(0), "task_index", [1, 1, 0, 0, 0, 1])
    assert not lab.build().findings
    index = read_index(lab)
    assert (index.tasks, index.episodes[0].task_changes) == (["Lift.", "Reach."], ((2, 1), (5, 0)))


def test_json_as_windows_saves_it_reads_the_same(lab):
    dataset = Written(lab, tasks=("Hebe den Würfel.",))
    clean = dataset.check()
    for path in dataset.folder.glob("meta/*.json*"):
        path.write_text(path.read_text() + "\n\n", encoding="utf-8-sig", newline="\r\n")
    assert dataset.check() == clean


@pytest.mark.parametrize(
    ("values", "rule"),
    [
        ({"codebase_version": "v1.6"}, "lerobot_version"),
        ({"fps": 0}, "lerobot_metadata"),
        ({"fps": "fast"}, "lerobot_metadata"),
        ({"features": []}, "lerobot_metadata"),
        ({"chunks_size": -1}, "lerobot_metadata"),
        ({"video_path": None}, "lerobot_metadata"),
        ({"data_path": "data/one.parquet"}, "lerobot_metadata"),
        ({"data_path": "{episode_index.real}"}, "lerobot_metadata"),
        ({"data_path": "{episode_index:0999999999d}"}, "lerobot_metadata"),
        ({"data_path": "{episode_index"}, "lerobot_metadata"),
        ({"data_path": "data/../../other/{episode_index}"}, "path_outside_dataset"),
        ({"data_path": "/other/{episode_index}"}, "path_outside_dataset"),
        ({"features": {"../../../x": {"dtype": "video"}}}, "path_outside_dataset"),
    ],
)
def test_an_unusable_info_json_fails_its_dataset(lab, values, rule):
    dataset = Written(lab, lengths=(2,), cameras=("image",))
    dataset.edit_info(**values)
    built = lab.build("lerobot_episodes")
    assert built.outcomes == {"lerobot_episodes/ada/blocks": "failed"}
    assert built.found(rule)[0].path.endswith("meta/info.json")


def test_one_broken_dataset_does_not_stop_the_others(lab):
    Written(lab)
    (Written(lab, "bad/json", cameras=()).folder / "meta/info.json").write_text('{"fps": 3')
    shutil.rmtree(Written(lab, "bad/no_meta").folder / "meta")
    (lab.raw / "lerobot/bad/link").symlink_to("nowhere")
    result = lab.cli("build", "so100_index", "--workers", "1")
    assert result.exit_code == 1 and "Traceback" not in result.stderr
    assert "bad/json/meta/info.json: It ends in the middle of a value" in result.stderr
    assert "bad/no_meta/meta/info.json: It does not exist" in result.stderr
    assert (
        json.loads((lab.out / "so100_index/all/index.json").read_text())["summary"]["episodes"] == 2
    )
    left_out = lab.sql("SELECT path FROM findings WHERE rule = 'dataset_left_out' ORDER BY 1")
    assert left_out == [(f"raw/lerobot/bad/{name}",) for name in ("json", "link", "no_meta")]


def test_a_camera_with_a_mistyped_dtype_is_not_lost_in_silence(lab):
    dataset = Written(lab)
    mistyped = {"observation.images.image": {"dtype": "vidoe"}}
    dataset.edit_info(features=dataset.info()["features"] | mistyped)
    assert dataset.check()[0]["cameras"] == ["image2"]
    assert dataset.rules(None) == {"camera_dtype"}


@pytest.mark.parametrize(
    ("names", "rules"),
    [
        ([f"main_{joint}" for joint in JOINTS[::-1]], {"joint_order"}),
        ({"motors": sorted(JOINTS)}, {"joint_order"}),
        ({joint: JOINTS.index(joint) for joint in sorted(JOINTS)}, set()),
        ([sorted(JOINTS)], {"joint_order"}),
    ],
)
def test_joints_in_another_order_are_not_pooled_in_silence(lab, names, rules):
    dataset = Written(lab, lengths=(2,), cameras=())
    dataset.edit_info(features=dataset.info()["features"] | {"action": {"names": names}})
    dataset.check()
    assert dataset.rules(None) == rules


@pytest.mark.parametrize(
    ("version", "values"),
    [
        ("v2.1", {"codebase_version": "2.1"}),
        ("v3.0", {"codebase_version": "V3"}),
        ("v2.1", {"fps": "30"}),
        ("v2.1", {"chunks_size": None}),
        ("v2.1", {"data_path": "data/chunk-{chunk_index:03d}/episode_{episode_index:06d}.parquet"}),
        ("v3.0", {"data_path": "data/chunk-{episode_chunk:03d}/file-{episode_file:03d}.parquet"}),
        ("v3.0", {"video_path": "videos/{image_key}/chunk-000/file-{file_index:03d}.mp4"}),
    ],
)
def test_metadata_that_leaves_no_doubt_is_read_with_a_note(lab, version, values):
    dataset = Written(lab, version=version)
    dataset.edit_info(**values)
    dataset.check()
    assert [found.rule for found in dataset.built.findings] == ["metadata_off_spec"]
    assert_rows_and_frames_are_right(lab, dataset)


@pytest.mark.parametrize(
    ("names", "shape", "read"),
    [
        ([["a", "b", "c"]], [3], "abc"),
        ([["a", "b"], "c"], [3], "abc"),
        ([{"motors": ["a", "b", "c"]}], [3], "abc"),
        ({"arm": {"b": 1, "a": 0}, "hand": [["c"]]}, [3], "abc"),
        ([["a", "b"]], [3], ""),
        ([["a", "b"], ["x", "y"]], [2, 2], ""),  # the names of rows and of columns
        ([{"name": "a"}, {"name": "b"}], [2], ""),
    ],
)
def test_nested_names_count_if_each_number_gets_its_own(lab, names, shape, read):
    dataset = Written(lab, lengths=(2,), cameras=())
    dataset.edit_info(features={"action": {"names": names, "shape": shape}})
    findings = []
    assert read_info(dataset.folder, findings).vectors["action"].names == tuple(read)
    assert [one.rule for one in findings] == ["metadata_off_spec" if read else "names_unusable"]


def test_an_unfinished_list_costs_only_its_own_episodes(lab):
    dataset = Written(lab, version="v3.0", lengths=(4, 5, 6), episodes_per_file=2)
    first = dataset.folder / EPISODE_LIST
    entries, last = pq.read_table(first), first.with_name("file-001.parquet")
    pq.write_table(entries[:2], first)
    pq.write_table(entries[2:], last)
    for unfinished in (last, dataset.data(2)):
        unfinished.write_bytes(unfinished.read_bytes()[:-60])
    assert [row["status"] for row in dataset.check()] == ["ok", "ok"]
    unreadable = {lab.root / found.path for found in dataset.built.found("parquet_unreadable")}
    assert unreadable == {last, dataset.data(2)}


def test_a_bad_entry_and_an_unreadable_list_of_tasks_cost_no_other_episode(lab):
    dataset = Written(lab, tasks=("Lift.", "Drop."))
    (dataset.folder / "meta/tasks.jsonl").write_text("<html>")
    path = dataset.folder / "meta/episodes.jsonl"
    path.write_text('{"length": 3}\n' + path.read_text())
    assert [row["task"] for row in dataset.check()] == ["Lift.", "Drop."]
    assert dataset.rules(None) == {"json_invalid", "lerobot_metadata"}
