"""An edit reaches every output that can hold it, follows its episode, and can be undone."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from robo_assets import RobotDataset, SO100Dataset
from robo_assets.catalog.edits import add_edits, read_edits
from robo_assets.catalog.refresh import refresh
from robo_assets.core.edit import Edit
from robo_assets.exports.lerobot.videos import WriteVideo
from robo_assets.formats.pt.tensors import read_pt
from robo_assets_tests import recordings
from robo_assets_tests.exported import Exported
from robo_assets_tests.lab import Lab, tree
from robo_assets_tests.lerobot_datasets import (
    Written,
    lengths_served,
    numbers_shown,
    read_index,
    read_stats,
    set_column,
    write_episodes,
)

FIRST, SECOND = "lerobot/ada/blocks#0", "lerobot/ada/blocks#1"
HEADER = "episode_id,keep_from,keep_to,task,labels\n"
EXPORTS = '[sets.s]\nexport = ["lerobot_v3", "lerobot_v21"]\n'
RULES = "SELECT rule FROM findings WHERE rule LIKE 'edit%' ORDER BY 1"


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_trim_reaches_sets_exports_loaders_statistics_and_lineage(lab, version):
    sample = Written(lab, version=version, lengths=(6, 12), gop=4).sample
    lab.configure(EXPORTS)
    lab.build()
    before = tree(lab.out)
    lab.do("edit", SECOND, "--keep", "5:9")
    assert lab.status()["training_set/s"] == "stale"
    lab.build()
    numbers, actions = list(sample.numbers(1))[5:9], sample.action(1)[5:9]
    kept = np.concatenate([sample.action(0), actions]).astype(np.float64)
    for name in ("lerobot_v3", "lerobot_v21"):
        exported = Exported(lab.out / name / "s")
        assert (exported.shown(1), exported.column("source.step", 1)) == (numbers, [5, 6, 7, 8])
        assert np.array_equal(exported.column("action", 1), actions)
        assert exported.json("meta/stats.json")["action"]["mean"] == pytest.approx(kept.mean(0))
    index = read_index(lab)
    assert numbers_shown(lab, index, index.episodes[1]) == numbers
    assert read_stats(lab)["action"]["std"] == pytest.approx(kept.std(0))
    for dataset in (
        RobotDataset.open(lab.out / "sets/s", chunk_size=2, episode_ends=True),
        SO100Dataset.open(lab.out / "so100_index/all", chunk_size=2, episode_ends=True),
    ):
        assert len(dataset) == 10
        assert np.array_equal(dataset[6]["observation.state"].ravel(), sample.state(1)[5])
        assert dataset.source(6).row[1] == 5 + 6 * (version == "v3.0")
    lab.do("edit", SECOND, "--undo")
    lab.build()
    assert tree(lab.out) == before


def test_a_trim_keeps_the_tasks_of_its_own_steps(lab):
    dataset = Written(lab, lengths=(6,), tasks=("Lift.", "Turn.", "Drop."))
    set_column(dataset.data(0), "task_index", [0, 0, 1, 1, 2, 2])
    lab.configure(EXPORTS)
    lab.home.edits_file.write_text(f"{HEADER}{FIRST},3,,,\n")
    lab.build()
    assert Exported(lab.out / "lerobot_v21/s").column("task_index") == [0, 1, 1]
    index = read_index(lab)
    assert (index.tasks, index.episodes[0].task_changes) == (["Turn.", "Drop."], ((1, 1),))


def test_a_wording_and_labels_are_seen_by_queries_and_touch_no_video(lab):
    Written(lab)
    lab.configure(
        EXPORTS + """where = "labels['success'] IS DISTINCT FROM 'false' OR task = 'x'" """
    )
    lab.build()
    lab.do("snapshot", "create", "before")
    task, operator = '=Put the "mug", then; wait', 'Ada "A"; L=1'
    lab.do("edit", "--query", "FROM episodes", "--task", task, "--label", f"operator={operator}")
    lab.do("edit", FIRST, "--label", "success=false")
    rows = lab.sql("SELECT task, labels FROM episodes ORDER BY episode_id")
    labels = {"operator": operator}
    assert rows == [(task, labels | {"success": "false"}), (task, labels)]
    assert not any(isinstance(call.job, WriteVideo) for call in lab.build().calls)
    assert Exported(lab.out / "lerobot_v21/s").sources == [SECOND]
    assert json.loads((lab.out / "lerobot_v21/s/meta/tasks.jsonl").read_text())["task"] == task
    lab.do("snapshot", "create", "after")
    assert (
        "success=false" in lab.cli("snapshot", "diff", "before", "after", "--format", "csv").stdout
    )
    lab.do("edit", FIRST, "--task", "x")
    lab.build()
    assert Exported(lab.out / "lerobot_v21/s").sources == [FIRST, SECOND]
    lab.do("edit", FIRST, "--task", "", "--label", "success=", "--label", "operator=")
    assert lab.sql("SELECT episode_id FROM edits") == [(SECOND,)]


def test_yor_datasets_and_clips_keep_the_range_and_others_say_that_they_cannot(lab):
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.png_episode(lab, "grip/a", 1)
    recordings.campaign(lab, workers=1)
    lab.configure("[yor]\nstride = 2\n" + recordings.SMALL[recordings.SMALL.index("[clips]") :])
    lab.build()
    folder = lab.out / "yor_patch_dataset/fold"
    [file] = folder.rglob("episode_*")
    pictures, actions = np.array(read_pt(file)), np.array(read_pt(folder / "actions.pth"))
    lab.do("edit", "yor/fold/ep_1", "--keep", "1:7", "--task", "Fold it.")
    lab.do("edit", "keygrip/grip/a", "--keep", "2:")
    lab.do("edit", "--query", "FROM episodes WHERE source = 'mimicgen'", "--keep", "1:")
    lab.build()
    assert np.array_equal(read_pt(file), pictures[1:4])
    assert np.array_equal(read_pt(folder / "actions.pth"), actions[:, 1:4])
    assert pickle.loads((folder / "seq_lengths.pkl").read_bytes()) == [3]
    frames = "SELECT DISTINCT source_path FROM frame_lineage WHERE episode_id LIKE 'keygrip%'"
    raw = sorted(path.name for path in (lab.raw / "keygrip/grip/a").iterdir())
    assert sorted(path.rpartition("/")[2] for (path,) in lab.sql(frames)) == raw[2:]
    told = {a for (a,) in lab.sql("SELECT asset FROM findings WHERE rule = 'edit_not_honoured'")}
    assert told == {"yor_patch_dataset"}  # it holds no task's text
    lab.do("edit", "yor/fold/ep_1", "--task", "Fold the towel.")
    assert lab.status()["yor_patch_dataset/fold"] == "fresh"


def test_it_follows_a_renumbering_and_never_lands_on_other_frames(lab):
    def rewrite(*seeds):
        write_episodes(lab.raw / "lerobot/pick", seeds)
        lab.build()
        return lengths_served(lab), [rule for (rule,) in lab.sql(RULES)]

    rewrite(4, 5, 6)
    lab.do("edit", "lerobot/pick#1", "--keep", ":2")
    assert rewrite(5, 6) == ([2, 6], ["edit_followed"])
    assert rewrite(4, 6) == ([4, 6], ["edit_outdated"])
    assert rewrite(4, 9, 6) == ([4, 6], ["edit_outdated"])
    assert "keep 0:2" in lab.cli("edit", "lerobot/pick#1", "--label", "ok=yes").stderr
    assert rewrite(4, 9, 6) == ([4, 9, 6], [])


def test_it_follows_a_renamed_task_and_holds_out_a_new_recording(lab):
    lab.configure("[yor]\nstride = 1\nimg_size = 16")
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.yor(lab, "fold/ep_2", 2)
    lab.build()
    lab.do("edit", "yor/fold/ep_1", "--keep", "2:5")
    (lab.raw / "yor/fold").rename(lab.raw / "yor/towel")
    lab.build(prune=True)
    assert lab.manifest("yor_patch_dataset", "towel").summary["steps"] == 3 + 9
    lab.do("edit", "yor/towel/ep_1", "--label", "ok=yes")
    shutil.rmtree(lab.raw / "yor/towel/ep_1")
    recordings.yor(lab, "towel/ep_1", 3)
    lab.build()
    assert lab.manifest("yor_patch_dataset", "towel").summary["steps"] == 9
    assert lab.sql(RULES) == [("edit_outdated",)]


@pytest.fixture(scope="module")
def three_sources(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("sources") / "home")
    Written(lab)
    lab.configure(recordings.SMALL)
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.png_episode(lab, "grip/a", 1)
    lab.build()
    refresh(lab.home)
    return lab


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([FIRST, "--keep", "2:7"], "past the end"),
        ([FIRST, "--keep", "6:"], "past the end"),
        ([FIRST, "--keep", "3:3"], "is empty"),
        ([FIRST, "--keep", "-1:3"], "not a range"),
        ([FIRST, "--label", "success"], "KEY=VALUE"),
        ([FIRST, "--task", "a\nb"], "one line"),
        ([FIRST, "--undo", "--keep", "1:"], "--undo alone"),
        (["lerobot/ada/blocks#7", "--task", "x"], "blocks#7"),
    ],
)
def test_a_bad_command_changes_nothing(three_sources, lab, arguments, words):
    three_sources.copy_to(lab)
    done = lab.cli("edit", *arguments)
    assert (done.exit_code, words in done.stderr) == (2, True), done.stderr
    assert not lab.home.edits_file.exists()


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (f"{FIRST},2,7,,", "Line 2: The range 2:7 goes past"),
        ("yor/fold/ep_1,,10,,", "Line 2: The range 0:10 goes past"),
        ("keygrip/grip/a,5,,,", "Line 2: The range 5: goes past"),
        (f"{FIRST},3,3,,", "Line 2: The range 3:3 is empty"),
        (f"{FIRST},1.5,,,", "Line 2: '1.5' is not a step"),
        (f'{FIRST},,,"a\n# b",', "A cell holds a line break"),
        (f"{FIRST},,,,failed", "Line 2: The label 'failed'"),
        (f"{FIRST},1,,,\n{FIRST},2,,,", "Lines 2 and 3"),
        (f"<<<<<<< HEAD\n{FIRST},1,,,", "Line 2 is the marker"),
        ("lerobot/ada/block#0,1,,,", "Line 2: no present episode"),
    ],
)
def test_a_bad_line_is_named_and_changes_nothing(three_sources, lab, lines, words):
    three_sources.copy_to(lab)
    before = tree(lab.out)
    lab.home.edits_file.write_text(f"{HEADER}{lines}\n")
    assert words in " ".join(lab.cli("build", "--workers", "1").output.split())
    assert tree(lab.out) == before


def test_a_spreadsheets_file_reads_the_same_and_keeps_its_own_columns(lab):
    text = (
        f'Episode ID;Keep from;keep_to;Task;Labels;Who\r\n{FIRST};2.0;;Cassé;"a=1; b = 2";Ada\r\n'
    )
    lab.home.edits_file.write_bytes(text.encode("utf-16"))
    add_edits(lab.home, {FIRST: Edit(labels={"c": "3"})}, {})
    assert (
        lab.home.edits_file.read_text() == f"{HEADER[:-1]},Who\n{FIRST},2,,Cassé,a=1;b=2;c=3,Ada\n"
    )


def test_two_writers_lose_nothing(lab):
    def label(number):
        add_edits(lab.home, {FIRST: Edit(labels={f"k{number}": "v"})}, {})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(label, range(12)))
    assert len(read_edits(lab.home)[FIRST].labels) == 12


def served(lab, *seeds, dataset="pick"):
    write_episodes(lab.raw / "lerobot" / dataset, seeds)
    lab.build()
    return lengths_served(lab)


def test_a_line_that_moves_displaces_no_other(lab):
    served(lab, 4, 5, 6)
    lab.do("edit", "lerobot/pick#0", "--keep", ":2")
    lab.do("edit", "lerobot/pick#1", "--keep", ":3")
    assert served(lab, 5, 6) == [3, 6]
    lab.do("edit", "lerobot/pick#1", "--label", "a=b")
    assert served(lab, 4, 5, 6) == [2, 3, 6]
    assert "keep 0:2" in lab.cli("why", "lerobot/pick#0").stdout


def test_a_typed_line_gets_its_hash_unless_it_is_outdated(lab):
    lab.home.edits_file.write_text(f"{HEADER}lerobot/pick#1,0,2,,\n")
    assert (served(lab, 4, 5, 6), lab.sql(RULES)) == ([4, 2, 6], [("edit_without_hash",)])
    assert served(lab, 5, 6) == [2, 6]
    lab.home.edits_file.touch()  # now nothing tells which of the two it was typed for
    assert served(lab, 5, 6) == [5]
    assert "Dropped" in lab.cli("edit", "lerobot/pick#1", "--label", "a=b").stderr
    assert served(lab, 5, 6) == [5, 6]
    served(lab, 7, 8, dataset="push")
    lab.home.edits_file.write_text(f"{HEADER}lerobot/push#1,0,2,,\n")
    lab.do("edit", "lerobot/push#0", "--label", "a=b")
    assert served(lab, 7, 9, dataset="push") == [5, 6, 7]


def test_a_new_recording_stays_out_though_the_old_one_has_a_copy(lab):
    served(lab, 4, 5, dataset="a")
    served(lab, 5, 7, dataset="b")
    lab.do("edit", "lerobot/a#1", "--keep", ":2")
    assert served(lab, 4, 9, dataset="a") == [4, 5, 7]
    [(message,)] = lab.sql("SELECT message FROM findings WHERE rule = 'edit_outdated'")
    assert "lerobot/b#0, served unedited" in message


def test_the_commands_say_what_they_replace_and_remove(folding):
    def told(*words):
        return [line for line in folding.do(*words).stderr.splitlines() if line.startswith("yor/")]

    first, every = "yor/fold/ep_1", ("--query", "FROM episodes")
    assert told("edit", first, "--keep", "1:4", "--task", "Fold", "--label", "by=ada") == []
    assert told("edit", *every, "--keep", "2:", "--task", "", "--label", "by=ada") == [
        f"{first}: replaced the range 1:4; removed the wording 'Fold'."
    ]
    assert told("edit", first, "--undo") == [f"{first}: removed the range 2:, the label by=ada."]
    folding.home.exclusions_file.write_text(f"episode_id,reason,reviewer\n{first},dark,Lin\n")
    assert told("exclude", *every, "--reason", "old") == [f"{first}: replaced the reason 'dark'."]
    assert told("include", *every) == [
        f"{first}: removed the reason 'old', the reviewer 'Lin'.",
        "yor/fold/ep_2: removed the reason 'old'.",
    ]


def test_a_strip_cannot_be_trimmed_as_no_output_would_honour_it(lab):
    recordings.strip_task(lab, "push", (3, 3))
    lab.build()
    assert "cannot be trimmed" in lab.refusal("edit", "strips/push-1.png", "--keep", "1:")
    assert not lab.home.edits_file.exists()
