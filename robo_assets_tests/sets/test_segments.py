"""A recording that edits, subtasks or pauses split, and subtasks in every output."""

import json
import shutil
import warnings

import numpy as np
import pytest

import robo_assets
from robo_assets import RobotDataset, SO100Dataset
from robo_assets.checks.near_duplicates import Copy
from robo_assets.core.edit import Subtask
from robo_assets.core.manifest import EpisodeRow
from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Locator, Stream
from robo_assets.episode.wording import with_wording
from robo_assets.samples import rlds
from robo_assets.samples.scene import read_number
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.draws import Draws
from robo_assets.sets.exported_parts import Part
from robo_assets.sets.recorded_subtasks import read_recorded_subtasks
from robo_assets_tests.accounted import add_column
from robo_assets_tests.contracts.export_readers import EXPORTS
from robo_assets_tests.exported import FORMATS, export
from robo_assets_tests.exports.test_language import subtask_of_each_row, with_language
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import Written, set_column
from robo_assets_tests.sets.test_idle import CUTS, reach

ID = "lerobot/ada/blocks#0"
SUBTASK = "annotation.human.subtask"
ALL_FORMATS = [*FORMATS, "rlds", "zarr"]
RANGES = "--keep", "0:6", "--keep", "10:14"
MARKS = "--subtask", "2:5", "reach; slowly", "--subtask", "5:12", "grasp"
KEPT = [list(range(6)), list(range(10, 14))]


def edit(lab, *flags, episode=ID):
    lab.build(f"{episode.partition('/')[0]}_episodes")
    done = lab.cli("edit", episode, *flags)
    assert done.exit_code == 0, done.output


def loader(lab, **options):
    return RobotDataset.open(lab.out / "sets/s", episode_ends=True, uint8=True, **options)


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    """Its first recording has two ranges and two subtasks, and its second has no edit."""
    lab = Lab.create(tmp_path_factory.mktemp("split") / "home")
    lab.written = Written(lab, lengths=(16, 3))
    edit(lab, *RANGES, *MARKS)
    lab.configure(f'[sets.s]\nexport = {json.dumps(ALL_FORMATS)}\ncache = "lossless"')
    assert set(lab.build().outcomes.values()) <= {"built", "fresh"}
    return lab


@pytest.mark.parametrize("to", ALL_FORMATS)
def test_each_range_is_an_episode_whose_frames_are_traced(split, to):
    folder = split.out / to / "s"
    *parts, other = EXPORTS[to](folder)
    assert [part.id for part in parts] == [ID, ID] and other.id.endswith("#1")
    for number, (part, steps) in enumerate(zip(parts, KEPT, strict=True)):
        assert list(map(read_number, part.streams["observation.images.image"])) == steps
        np.testing.assert_equal(part.streams["action"], split.written.sample.action(0)[steps])
        asked = split.cli("why", folder, "--episode", number, "--frame", 2, "--format", "json")
        assert {row["source_frame"] for row in json.loads(asked.stdout)} == {steps[2]}


def test_no_action_chunk_crosses_a_cut_and_the_cache_serves_each_part(split):
    with warnings.catch_warnings(action="error"):
        dataset = loader(split, chunk_size=4)
        before_cut, after_cut = dataset[4], dataset[6]
    assert before_cut["action_is_pad"].tolist() == [False, False, True, True]
    np.testing.assert_equal(after_cut["action"].numpy(), split.written.sample.action(0)[10:14])
    assert read_number(after_cut["observation.images.image"].permute(1, 2, 0).numpy()) == 10
    assert split.sql(CUTS) == [(0, 6, 0, 0), (10, 4, 0, 0), (0, 3, 0, 0)]


def test_subtasks_reach_the_language_the_annotation_rlds_and_the_loader(split, tmp_path):
    texts = ["", "", *["reach; slowly"] * 3, *["grasp"] * 3, "", "", "", "", ""]
    assert [sample[SUBTASK] for sample in loader(split, chunk_size=1)] == texts
    for dataset in export(split.copy_to(Lab(tmp_path / "home"))):
        assert [dataset.texts()[number] for number in dataset.column(SUBTASK)] == texts
        second = dataset.column("language_persistent", 1)[0]
        entries = second if dataset.is_v3 else json.loads(second)
        assert [(one["content"], one["timestamp"]) for one in entries] == [
            ("grasp", 0),
            ("", np.float32(2 / 30)),
        ]
    assert dataset.json("meta/modality.json")["annotation"]["human.subtask"] == {
        "original_key": SUBTASK
    }
    for to, source in {"rlds": "rlds", "zarr": "zarr", "lerobot_v3": "lerobot"}.items():
        again = Lab.create(tmp_path / to)
        (again.raw / source).symlink_to(split.out / to)
        again.configure("[sets.s]\n[sets.parts]\nsplit_subtasks = true")
        again.build("training_set")
        assert [sample[SUBTASK] for sample in loader(again, chunk_size=1)] == texts
        index = json.loads((again.out / "sets/s/index.json").read_text())
        assert index["features"][SUBTASK]["text_list"] == "tasks"  # so that GR00T gets numbers
        parts = RobotDataset.open(again.out / "sets/parts", episode_ends=True, chunk_size=1)
        assert [sample["task"] for sample in parts][:6] == texts[2:8]
        assert len(parts) == 9  # with the recording that has no subtask


def test_marks_are_laid_over_the_recorded_subtasks(lab):
    with_language(lab)
    edit(lab, "--subtask", "4:9", "pinch")
    [dataset] = export(lab, formats=["lerobot_v3"])
    expected = ["reach"] * 2 + ["grasp"] * 2 + ["pinch"] * 5 + ["lift"] * 2 + ["drop"]
    assert subtask_of_each_row(dataset) == expected
    assert [dataset.texts()[number] for number in dataset.column(SUBTASK)] == expected

    [dataset] = export(lab, "split_subtasks = true", ["lerobot_v3"])
    assert [dataset.texts()[number] for number in dataset.column("task_index")] == expected
    assert dataset.column("episode_index") == [0, 0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4]
    # lerobot would train on a rephrasing of the whole task in place of the subtask.
    styles = {one["style"] for row in dataset.column("language_persistent") for one in row}
    assert styles == {"subtask"}


@pytest.mark.parametrize("ends", [[4, 9], [3, 8]])
def test_subtasks_in_the_list_of_episodes_may_include_their_end(ends):
    lists = {"names": ["reach", "lift"], "start_frames": [0, 4], "end_frames": ends}
    fields = {f"sparse_subtask_{name}": values for name, values in lists.items()}
    episode = Episode(num_steps=9, metadata=fields)
    candidate = Candidate(EpisodeRow("a", "lerobot", "", "", 9, None), None, "", episode)
    read_recorded_subtasks([candidate], {})
    assert candidate.all_subtasks == [Subtask(0, 4, "reach"), Subtask(4, 9, "lift")]


def test_a_new_wording_leaves_out_the_embedding_of_the_old_one():
    data = Locator("", "rlds")
    streams = [Stream(name=name, data=data) for name in ("extra.language_embedding", "action")]
    fields = {"language_instruction": "Old.", "language": "English"}
    episode = with_wording(Episode(task="Old.", streams=streams, metadata=fields), "New.")
    assert (list(episode.signals), list(episode.left_out)) == (["action"], [streams[0].name])
    assert episode.metadata == fields | {"language_instruction": "New."}


def test_a_set_makes_an_episode_of_each_subtask_within_the_kept_ranges(split, lab):
    [dataset] = export(split.copy_to(lab), "split_subtasks = true", ["lerobot_v3"])
    steps = [dataset.column("source.step", number) for number in range(4)]
    assert steps == [[2, 3, 4], [5], [10, 11], [0, 1, 2]]
    tasks = [dataset.texts()[dataset.column("task_index", number)[0]] for number in range(3)]
    assert tasks == ["reach; slowly", "grasp", "grasp"]
    assert "#1" in lab.built.found("subtasks_unmarked")[0].cause


def test_all_parts_of_a_recording_are_on_one_side_of_the_split(lab, tmp_path):
    Written(lab, lengths=(16,) * 8)
    lab.build("lerobot_episodes")
    assert lab.cli("edit", "--query", "FROM episodes", "--all", *RANGES).exit_code == 0
    lab.configure("[sets.s]\nvalidation_share = 0.5")
    lab.build("training_set")
    sides = lab.sql("SELECT list(split) FROM set_episodes WHERE set_name = 's' GROUP BY episode_id")
    assert {tuple(own) for (own,) in sides} == {("train",) * 2, ("validation",) * 2}

    export(lab, formats=["lerobot_v3"])
    last = lab.out / "lerobot_v3"
    for number, settings in enumerate(('export = ["lerobot_v3"]', "validation_share = 0.5")):
        again = Lab.create(tmp_path / f"again-{number}")
        (again.raw / "lerobot").symlink_to(last)
        again.configure(f"[sets.s]\n{settings}\n[sets.variants.x]\nvalidation_share = 0.5")
        again.build()
        query = "SELECT split FROM set_episodes WHERE set_name LIKE 'x%' ORDER BY position"
        sides, last = again.sql(query), again.out / "lerobot_v3"
        assert sides[::2] == sides[1::2] and len(set(sides)) == 2


def test_parts_of_a_recording_in_different_exports_are_on_one_side(lab, tmp_path):
    Written(lab, lengths=(16,) * 8)
    lab.build("lerobot_episodes")
    for name, kept in (("b_early", "0:6"), ("a_late", "10:14")):
        assert lab.cli("edit", "--query", "FROM episodes", "--all", "--keep", kept).exit_code == 0
        export(lab, formats=["lerobot_v3"])
        shutil.copytree(lab.out / "lerobot_v3/s", tmp_path / name)
    robo_assets.export([tmp_path / "a_late"], tmp_path / "a_late_again", to="lerobot_v3")

    again = Lab.create(tmp_path / "again")
    again.configure("[sets.s]\nvalidation_share = 0.5")
    query = "SELECT split FROM set_episodes WHERE set_name = 's' ORDER BY position"
    shutil.copytree(tmp_path / "b_early", again.raw / "lerobot/b_early")
    again.build("training_set")
    sides = again.sql(query)
    shutil.copytree(tmp_path / "a_late_again", again.raw / "lerobot/a_late_again")
    again.build("training_set")
    assert len(set(sides)) == 2 and again.sql(query) == sides * 2


def sides_of_parts(source, copies=()):
    """Of `pick`, an export of ten recordings of `source`, each in ten parts."""
    facts = ({"dataset": "pick", "episode_index": number} for number in range(100))
    rows = [
        EpisodeRow(f"lerobot/pick#{number}", "lerobot", "", "", 9, None, facts=own)
        for number, own in enumerate(facts)
    ]
    draws = Draws()
    draws.parts = {
        row.episode_id: Part(f"lerobot/{source}#{number // 10}", rows[number // 10 * 10])
        for number, row in enumerate(rows)
    }
    pairs = [Copy(rows[copy].episode_id, rows[original].episode_id, 1) for copy, original in copies]
    return list(draws.split(rows, pairs, 0.5).values())


def test_an_export_with_the_name_of_its_source_draws_a_side_for_each_recording():
    assert sides_of_parts("pick") == sides_of_parts("other")
    assert len(set(sides_of_parts("pick"))) == 2


def test_recordings_whose_parts_copy_each_other_are_on_one_side():
    alone = sides_of_parts("other")
    held, trained = alone.index("validation"), alone.index("train")
    third = next(number for number in range(0, 100, 10) if number not in (held, trained))
    for copies in (
        [(held, trained), (trained + 1, held + 1)],
        [(third, held), (third + 1, trained)],
        [(third, held), (held + 1, trained)],
    ):
        sides = sides_of_parts("other", copies)
        assert len({sides[number] for pair in copies for number in pair}) == 1


def test_only_the_part_with_the_end_has_the_last_reward_and_is_not_truncated(lab):
    rlds.write_rlds(lab.raw / "rlds/wipe", {"train": [[rlds.arm_episode(14)]]})
    edit(lab, *RANGES, episode="rlds/wipe/train#0")
    [dataset] = export(lab, "recorded_fps = 10", ["lerobot_v3"])
    assert dataset.column("next.reward") == dataset.column("next.done") == [0] * 9 + [1]
    assert np.flatnonzero(dataset.column("next.truncated")).tolist() == [5]
    assert np.flatnonzero(dataset.column("extra.is_first")).tolist() == [0, 6]


def test_the_so100_index_has_each_range(lab):
    Written(lab, lengths=(16,), cameras=("image", "image2"))
    edit(lab, *RANGES, *MARKS)
    lab.configure('[so100]\nheight = 48\nwidth = 64\nvalidation_share = 0\ncache = "lossless"')
    assert "failed" not in lab.build().outcomes.values()
    with warnings.catch_warnings(action="error"):
        dataset = SO100Dataset.open(lab.out / "so100_index/all", chunk_size=1)
        steps = [dataset.source(number).frame_index for number in range(len(dataset))]
    assert set(steps) <= {*KEPT[0], *KEPT[1]} and {0, 10} <= set(steps)


@pytest.mark.parametrize(
    ("settings", "cuts"),
    [
        ("split_pauses_s = 2", [(0, 140, 0, 0)]),
        ("split_pauses_s = 0.8", [(0, 60, 0, 30), (90, 50, 0, 0)]),
        ("split_pauses_s = 0.8\ntrim_idle = true", [(40, 20, 40, 30), (90, 20, 0, 30)]),
    ],
)
def test_a_long_pause_ends_an_episode_and_loses_no_reward(lab, settings, cuts):
    written, joints = Written(lab, lengths=(140,)), reach().astype("f4")
    for column in ("action", "observation.state"):
        set_column(written.data(0), column, joints.tolist())
    add_column(written, "next.reward", lambda *_: [1.0] * 140, dtype="float32", shape=[1])
    [dataset] = export(lab, f"{settings}\nidle_margin_s = 0.1", ["lerobot_v3"])
    assert lab.sql(CUTS) == cuts
    assert sum(dataset.column("next.reward")) == 140
    stats = json.loads((lab.out / "sets/s/stats.json").read_text())["action"]
    np.testing.assert_allclose(stats["mean"], joints[dataset.column("source.step")].mean(0), 1e-5)
