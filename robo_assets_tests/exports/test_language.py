"""Language, annotations, subtasks and labels stay true through merges, trims and renames."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from robo_assets import RobotDataset
from robo_assets.episode import left_out
from robo_assets_tests.accounted import STEPS, add_column, add_fields, encoded, printed, refusal
from robo_assets_tests.exported import export, keep
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import Written

DESCRIPTION = "annotation.human.action.task_description"
CALL = '{"type": "function", "function": {"name": "say"}}'


def entry(content, style, camera=None, **more):
    camera = camera and f"observation.images.{camera}"
    fields = {"role": "user", "content": content, "style": style, "camera": camera}
    return fields | {"tool_calls": None} | more


def at(step):
    return float(np.float32(step / 30))


PERSISTENT = [
    entry("reach", "subtask", timestamp=at(0)),
    entry("tidy up", "task_aug", timestamp=at(0)),
    entry("clear it", "task_aug", timestamp=at(0)),
    entry("grasp", "subtask", timestamp=at(2)),
    entry("lift", "subtask", timestamp=at(7)),
    entry("drop", "subtask", timestamp=at(11)),
]
EVENTS = {
    1: [entry("go", "interjection", tool_calls=[CALL])],
    5: [entry("where?", "vqa", "image"), entry("and here?", "vqa", "image2")],
}


def with_language(lab, name="ada/blocks", **options):
    written = Written(lab, name, lengths=(STEPS,), version="v3.0", **options)
    add_column(written, "language_persistent", lambda *_: [PERSISTENT] * STEPS, dtype="language")
    events = [EVENTS.get(step, []) for step in range(STEPS)]
    add_column(written, "language_events", lambda *_: events, dtype="language")
    written.edit_info(tools=[{"name": "say"}])
    return written


def language(exported, name, episode=0):
    cells = exported.column(f"language_{name}", episode)
    return cells if exported.is_v3 else list(map(json.loads, cells))


def subtask_of_each_row(exported):
    """As lerobot finds it."""
    entries = [one for one in language(exported, "persistent")[0] if one["style"] == "subtask"]
    assert len({one["timestamp"] for one in entries}) == len(entries)
    return [
        max((one for one in entries if one["timestamp"] <= time), key=lambda one: one["timestamp"])[
            "content"
        ]
        for time in exported.column("timestamp", 0)
    ]


def test_it_survives_both_formats_and_a_merge_with_a_dataset_that_has_none(lab, tmp_path):
    with_language(lab)
    Written(lab, "bob/plain", lengths=(6,), seed=3)
    v3, v21 = export(lab)
    again = Lab.create(tmp_path / "again")
    shutil.copytree(v21.root, again.raw / "lerobot/copy")
    for exported in (v3, v21, *export(again, formats=["lerobot_v3"])):
        assert language(exported, "persistent") == [PERSISTENT] * STEPS
        assert language(exported, "events") == [EVENTS.get(step, []) for step in range(STEPS)]
        assert language(exported, "persistent", 1) == language(exported, "events", 1) == [[]] * 6
        assert exported.info["tools"] == [{"name": "say"}]
    dataset = RobotDataset.open(lab.out / "sets/s", chunk_size=1, episode_ends=True)
    assert json.loads(dataset[1]["language_events"]) == EVENTS[1]
    assert dataset[STEPS]["language_events"] == "[]"


def test_a_trim_carries_in_what_holds_and_a_camera_is_renamed(lab):
    with_language(lab)
    keep(lab, {0: "4,10"})
    for exported in export(lab, 'cameras = { image2 = "image" }\ncache = "lossless"'):
        assert subtask_of_each_row(exported) == ["grasp"] * 3 + ["lift"] * 3
        contents = [one["content"] for one in language(exported, "persistent")[0]]
        assert contents == ["tidy up", "clear it", "grasp", "lift"]
        assert language(exported, "events") == [[], [entry("where?", "vqa", "image2")], *[[]] * 4]
        assert "the language about observation.images.image2" in exported.card
    lab.build("frame_cache")
    for cache in (True, False):
        sample = RobotDataset.open(lab.out / "sets/s", chunk_size=1, cache=cache)[0]
        assert json.loads(sample["language_persistent"]) == language(exported, "persistent")[0]


def test_a_lower_rate_loses_no_event_and_brings_none_forward(lab):
    with_language(lab)
    [exported] = export(lab, "fps = 10", ["lerobot_v3"])
    assert exported.column("source.step") == [0, 3, 6, 9]
    assert subtask_of_each_row(exported) == ["reach", "grasp", "grasp", "lift"]
    assert language(exported, "events") == [[], EVENTS[1], EVENTS[5], []]


def test_subtask_numbers_are_given_anew_in_a_merge(lab):
    for seed, texts in enumerate((["reach", "grasp"], ["pour", "reach"])):
        written = Written(lab, f"set{seed}", lengths=(4,), seed=seed, version="v3.0")
        add_column(written, "subtask_index", lambda *_: [0, 0, 1, -1])
        listed = pd.DataFrame({"subtask_index": [0, 1]}, index=pd.Index(texts, name="subtask"))
        listed.to_parquet(written.folder / "meta/subtasks.parquet")
    for exported in export(lab):
        texts = list(map(exported.texts("subtask").get, exported.column("subtask_index")))
        assert texts == ["reach", "reach", "grasp", None, "pour", "pour", "reach", None]
    assert RobotDataset.open(lab.out / "sets/s", chunk_size=1)[2]["subtask"] == "grasp"


STALE = {
    "keyed": [{"start_frame": 0, "end_frame": 12, "key_frame": 7}],
    "grasp_index": 7,
    "attempts": [[0, 6], [6, 12]],
    "phase_names": ["a", "b"],
    "phase_start_frames": [0, 3],
    "phase_end_frames": [2, 11],
    "phase_key_frames": [1, 7],
}


def test_ranges_in_the_list_of_episodes_follow_a_trim(lab):
    empty = {f"sparse_subtask_{key}": [] for key in ("names", "start_frames", "end_frames")}
    add_fields(Written(lab, "bob/none", lengths=(STEPS,), seed=1), **empty)
    add_fields(
        Written(lab, lengths=(STEPS,), version="v3.0"),
        sparse_subtask_names=["reach", "grab", "lift"],
        sparse_subtask_start_frames=[0, 3, 8],
        sparse_subtask_end_frames=[2, 7, 11],
        sparse_subtask_start_times=[0.0, 0.1, 8 / 30],
        skills=[
            {"start_frame": 0, "end_frame": 6, "text": "a"},
            {"start_frame": 6, "end_frame": 12, "text": "b"},
        ],
        timed=[{"start_frame": 6, "end_frame": 12, "start_time": 0.2, "end_time": 0.4}],
        interventions=[0] * 6 + [1] * 6,
        scene_index=3,
        **STALE,
        grasp_frame=7,
        remarks="fine",
    )
    keep(lab, {0: "4,10"})
    with open(lab.home.edits_file, "a") as edits:
        edits.write("lerobot/bob/none#0,4,10,,\n")
    for exported in export(lab):
        fields, without = exported.entries
        assert without.items() >= empty.items()
        [timed] = fields["timed"]
        assert (timed["start_time"], timed["end_time"]) == pytest.approx((2 / 30, 6 / 30))
        assert (fields["interventions"], fields["scene_index"]) == ([0, 0, 1, 1, 1, 1], 3)
        assert {name: fields[f"source.{name}"] for name in STALE} == STALE
        assert not fields.keys() & STALE.keys()
        assert fields["sparse_subtask_names"] == ["grab", "lift"]
        assert fields["sparse_subtask_start_frames"] == [0, 4]
        assert fields["sparse_subtask_end_frames"] == [3, 5]
        assert fields["sparse_subtask_start_times"] == pytest.approx([0, 4 / 30])
        assert [(one["start_frame"], one["end_frame"]) for one in fields["skills"]] == [
            (0, 2),
            (2, 6),
        ]
        assert (fields["source.grasp_frame"], fields["remarks"]) == (7, "fine")
        assert "grasp_frame" not in fields and "source.grasp_frame" in exported.card


def test_a_field_with_the_number_of_a_task_is_named_as_its_sources(lab):
    add_fields(Written(lab, lengths=(6,)), task_index=4, **{"source.subtask_index": 2})
    for exported in export(lab):
        [fields] = exported.entries
        assert (fields["source.task_index"], fields["source.subtask_index"]) == (4, 2)
        assert "task_index" not in fields and "task_index is source.task_index" in exported.card


def test_labels_reach_the_export_and_a_new_one_rebuilds_it(lab):
    add_fields(Written(lab, lengths=(6,)), success=False)
    lab.build("lerobot_episodes")
    for grade in "AB":
        labels = ["--label", "success=true", "--label", f"grade={grade}", "--label", "length=long"]
        assert lab.cli("edit", "lerobot/ada/blocks#0", *labels).exit_code == 0
        for exported in export(lab):
            wanted = {"success": True, "source.success": False, "grade": grade, "length": 6}
            assert exported.entries[0].items() >= (wanted | {"extra.length": "long"}).items()


def with_modality(lab, name, text, seed=0, rotation="axis_angle"):
    written = Written(lab, name, lengths=(6,), seed=seed)
    add_column(written, DESCRIPTION, lambda *_: [7] * 6, dtype="int64", shape=[1])
    add_column(written, "observation.hand", lambda *_: [[0.5, 1.5]] * 6, dtype="float64", shape=[2])
    with open(written.folder / "meta/tasks.jsonl", "a") as tasks:
        tasks.write(json.dumps({"task_index": 7, "task": text}) + "\n")
    parts = {
        "position": {"start": 0, "end": 3, "range": [-1, 1]},
        "turn": {"start": 3, "end": 6, "rotation_type": rotation},
    }
    modality = {
        "state": parts | {"hand": {"start": 0, "end": 2, "original_key": "observation.hand"}},
        "action": parts,
        "video": {"ego_view": {"original_key": "observation.images.image"}},
        "annotation": {DESCRIPTION.removeprefix("annotation."): {}},
        "reward": {"dense": {"original_key": "next.reward"}},
    }
    (written.folder / "meta/modality.json").write_text(json.dumps(modality))


def annotations(exported):
    key = exported.json("meta/modality.json")["annotation"]["human.action.task_description"]
    return list(dict.fromkeys(map(exported.texts().get, exported.column(key["original_key"]))))


def test_gr00ts_files_mean_the_same_after_a_merge_and_a_renamed_camera(lab):
    with_modality(lab, "a", "put the red one on top")
    with_modality(lab, "b", "pour", seed=1)
    for exported in export(lab, 'cameras = { scene = "image" }'):
        modality = exported.json("meta/modality.json")
        assert annotations(exported) == ["put the red one on top", "pour"]
        assert modality["action"]["turn"]["rotation_type"] == "axis_angle"
        assert modality["state"]["position"]["range"] == [-1, 1]
        assert modality["state"]["hand"]["original_key"] == "observation.hand"
        assert modality["video"]["ego_view"] == {"original_key": "observation.images.scene"}
        assert modality["reward"] == {"dense": {"original_key": "next.reward"}}


def test_a_new_wording_reaches_the_annotation_that_gr00t_trains_on(lab):
    with_modality(lab, "a", "put the red one on top")
    lab.home.edits_file.write_text(
        "episode_id,keep_from,keep_to,task,labels\nlerobot/a#0,,,Stack.,\n"
    )
    assert annotations(export(lab, formats=["lerobot_v21"])[0]) == ["Stack."]


def test_what_a_conversion_or_another_dataset_makes_untrue_is_not_claimed(lab):
    with_modality(lab, "a", "stack")
    [exported] = export(lab, "convert = [{ scale = { position = 2 } }]", ["lerobot_v21"])
    state = exported.json("meta/modality.json")["state"]
    assert "range" not in state["position"] and "rotation_type" in state["turn"]
    assert f"state.position.range of modality.json: {left_out.CONVERTED}" in exported.card
    with_modality(lab, "b", "stack", seed=1, rotation="euler_angles_rpy")
    assert "several kinds of rotation" in refusal(lab)


def test_one_datasets_slices_hold_for_another_only_if_both_name_their_joints_alike(lab):
    stated, silent = (Written(lab, n, lengths=(6,), seed=ord(n), robot_type="gr1") for n in "ab")
    turn = {"start": 3, "end": 6, "rotation_type": "axis_angle", "range": [-1, 1]}
    parts = {"position": {"start": 0, "end": 3}, "turn": turn}
    (stated.folder / "meta/modality.json").write_text(json.dumps({"state": parts, "action": parts}))
    features = silent.info()["features"]
    features["action"]["names"] = None
    silent.edit_info(features=features)
    [exported] = export(lab, "cameras = {}", ["lerobot_v21"])
    modality = exported.json("meta/modality.json")
    assert modality["state"]["turn"] == {"start": 3, "end": 6, "original_key": "observation.state"}
    assert modality["action"] == {"action": {"start": 0, "end": 6, "original_key": "action"}}
    assert "action.turn of" in printed(lab) and "state.turn.range of" in printed(lab)


def test_only_pointers_are_numbered_anew_and_all_else_of_a_dataset_is_kept_or_named(lab):
    written = Written(lab, lengths=(6,), cameras=("image",))
    columns = {"quality_index": 7, "verdict": 8, "annotation.human.validity": 9}
    for name, number in (columns | {"annotation.is_bad": 7}).items():
        add_column(written, name, lambda *_, n=number: [n] * 6, dtype="int64", shape=[1], unit="1")
    add_column(written, "seen", lambda *_: [["cup", "lid"]] * 6, dtype="string", shape=[2])
    depth = {"bytes": encoded(np.full((48, 64), 500, np.uint16)), "path": None}
    add_column(written, "observation.depth", lambda *_: [depth] * 6, dtype="image")
    with open(written.folder / "meta/tasks.jsonl", "a") as tasks:
        for number, text in enumerate(["spare", "qualified", "good", "valid"], 6):
            tasks.write(json.dumps({"task_index": number, "task": text, "author": "ada"}) + "\n")
    modality = {"annotation": {"human.verdict": {"original_key": "verdict"}}}
    (written.folder / "meta/modality.json").write_text(json.dumps(modality))
    (written.folder / "annotations").mkdir()
    for name in ("annotations/notes.txt", "meta/episodes_metadata.jsonl", "README.md", ".hidden"):
        (written.folder / name).write_text("{}")

    for exported in export(lab):
        texts = [exported.texts()[exported.column(name)[0]] for name in columns]
        assert texts == ["qualified", "good", "valid"]
        assert exported.column("annotation.is_bad") == [7] * 6
        assert json.loads(exported.column("seen")[0]) == ["cup", "lid"]
        assert exported.info["features"]["seen"]["shape"] == [1]
        assert "The camera observation.depth is observation.images.observation" in exported.card
    [unused] = [line for line in printed(lab).splitlines() if left_out.OUTSIDE_EPISODES in line]
    for name in ("'spare'", "annotations/", "episodes_metadata", "author of", "verdict.unit of"):
        assert name in unused
    assert not any(name in unused for name in ("README", "hidden", "'good'"))
    assert "numbers of quality_index, annotation.human.validity point into" in printed(lab)
    assert "each row of seen as one JSON text" in printed(lab)


def test_nvidias_dataset_means_what_it_meant(lab, shared):
    source = shared / "real/odd/lerobot/nvidia/robot_sim.PickNPlace"
    shutil.copytree(source, lab.raw / "lerobot/pick", copy_function=shutil.copyfile)
    [exported] = export(lab, formats=["lerobot_v21"])
    modality = exported.json("meta/modality.json")
    for section, entries in json.loads((source / "meta/modality.json").read_text()).items():
        assert all(modality[section][name].items() >= entries[name].items() for name in entries)
    entries = list(map(json.loads, (source / "meta/episodes.jsonl").read_text().splitlines()))
    assert exported.entries == entries
    assert annotations(exported) == [one["tasks"][0] for one in entries]
    assert {exported.texts()[at] for at in exported.column("annotation.human.validity")} == {
        "valid"
    }
    assert f"observation.images.egoview: {left_out.NOT_RECORDED}" in exported.card
