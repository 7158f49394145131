import json
import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robo_assets import Home, UsageError, diff, export
from robo_assets.samples.hdf5 import write_aloha
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.zarr import write_replay_buffer

FIRST, FRONT = "lerobot/pick#0", "observation.images.front"


def of_kind(found, kind):
    return [(row.name, row.old, row.new) for row in found if row.kind == kind]


def without_records(folder):
    copy = folder.with_name("copy")
    return shutil.copytree(folder, copy, ignore=shutil.ignore_patterns(".robo-assets"))


@pytest.mark.parametrize("to", ["lerobot_v3", "lerobot_v21", "rlds", "zarr"])
def test_a_copy_of_any_format_tells_what_came_went_and_changed(lab, pick, tmp_path, to):
    out = export(pick, tmp_path / "out", to=to, where="episode_index < 2").folder
    copy = without_records(out)
    assert lab.cli("diff", copy, out).exit_code == 0
    Home(out).edit(FIRST, keep=[(0, 5)], task="Lift.")
    export(pick, out, to=to, where="episode_index <> 1")
    found = diff(copy, out)
    assert of_kind(found, "episode") == [
        ("lerobot/pick#1", "10 frames", None),
        ("lerobot/pick#2", None, "8 frames"),
    ]
    assert of_kind(found, "frames") == [(FIRST, "12", "5")]
    assert [(name, new) for name, _, new in of_kind(found, "task")] == [(FIRST, "Lift.")]
    assert "frames from 22 to 13" in str(found) and "statistics of action" in str(found)
    told = lab.cli("diff", copy, out, "--format", "json")
    assert (told.exit_code, json.loads(told.stdout)) == (1, [row._asdict() for row in found])


def test_formats_differ_only_in_their_lossy_pictures(pick, tmp_path):
    video, exact, lossy = (
        export(pick, tmp_path / to, to=to) for to in ("lerobot_v3", "zarr", "rlds")
    )
    assert not diff(video, exact)
    assert str(diff(exact, lossy)) == f"Other pictures in {FRONT}."


def test_a_part_that_stays_is_known_among_those_of_its_recording(pick, tmp_path):
    home = Home(export(pick, tmp_path / "out"))
    home.edit(FIRST, keep=[(0, 4), (7, 12)])
    copy = without_records(export(pick, home.path).folder)
    with pytest.warns(UserWarning, match="replaced"):
        home.edit(FIRST, keep=[(7, 12)])
    found = diff(copy, export(pick, home.path))
    assert of_kind(found, "episode") == [(f"{FIRST} (part 1)", "4 frames", None)]
    assert not of_kind(found, "frames") + of_kind(found, "values")


def test_size_and_rate_are_named(pick, tmp_path):
    found = diff(export(pick, tmp_path / "a"), export(pick, tmp_path / "b", size=(24, 32), fps=15))
    assert of_kind(found, "stream") == [(FRONT, "uint8 [48, 64, 3]", "uint8 [24, 32, 3]")]
    assert of_kind(found, "rate") == [(None, "30 fps", "15 fps")]


def test_one_value_and_stored_statistics_are_found_and_damage_is_trouble(lab, pick, tmp_path):
    out = export(pick, tmp_path / "out").folder
    copy = without_records(out)
    statistics = json.loads((copy / "meta/stats.json").read_text())
    statistics["action"]["q99"][0] += 1
    (copy / "meta/stats.json").write_text(json.dumps(statistics))
    assert [row.name for row in diff(out, copy)] == ["action q99"]
    [file] = (copy / "data").rglob("*.parquet")
    table = pq.read_table(file)
    actions, field = table["action"].to_pylist(), table.field("action")
    actions[3][2] = 0.25
    place = table.column_names.index("action")
    pq.write_table(table.set_column(place, field, pa.array(actions, field.type)), file)
    [(name, old, new)] = of_kind(diff(out, copy), "values")
    assert (name, new) == (f"{FIRST}: action", "0.25; 1 frame in all") and old.endswith("[3, 2]")
    file.write_bytes(b"damaged")
    told = lab.cli("diff", out, copy)
    assert told.exit_code == 2 and file.name in told.stderr


def test_a_held_out_share_counts_and_an_export_needs_no_state(tmp_path):
    actions = np.arange(48, dtype=np.float32).reshape(4, 6, 2)
    store = write_replay_buffer(tmp_path / "push.zarr", [{"action": one} for one in actions])
    mapping = {"fps": 10, "task": "Push.", "state": [], "cameras": {}}
    config = {"zarr": {"files": {"*": mapping}}}
    out = export(store, tmp_path / "out", config=config, cameras={}, validation_share=0.5)
    copy = without_records(out.folder)
    gone = {(old, new) for _, old, new in of_kind(diff(out, copy), "episode")}
    assert gone == {("6 frames (validation)", None)}
    held_out = shutil.copytree(out.validation_folder, tmp_path / "copy_validation")
    assert not diff(out, copy)
    change_cell(held_out, "action", [-1, -1])
    assert str(diff(out, copy)) == "Other values in action."


def change_cell(dataset, column, value):
    file = min((dataset / "data").rglob("*.parquet"))
    table = pq.read_table(file)
    cells, field = table[column].to_pylist(), table.field(column)
    cells[3] = value
    place = table.column_names.index(column)
    pq.write_table(table.set_column(place, field, pa.array(cells, field.type)), file)


def reword(path, old, new):
    path.write_text(re.sub(old, new, path.read_text(), count=1))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("the column index", lambda copy: change_cell(copy, "index", 99)),
        ("fps of info.json", lambda copy: reword(copy / "meta/info.json", '"fps": 30', '"fps": 9')),
        ("action mean", lambda copy: (copy / "meta/stats.json").unlink()),
        (
            "the episodes' stats/action/count",
            lambda copy: reword(copy / "meta/episodes_stats.jsonl", r"\[12\]", "[13]"),
        ),
    ],
)
def test_what_only_a_trainer_reads_is_compared_too(pick, name, change):
    (pick / "meta/stats.json").write_text('{"action": {"mean": [0]}}')
    entry = {"episode_index": 0, "stats": {"action": {"count": [12]}}}
    (pick / "meta/episodes_stats.jsonl").write_text(json.dumps(entry))
    change(copy := without_records(pick))
    assert name in [row.name for row in diff(pick, copy)]


def test_files_pair_up_whatever_their_folder_is_called(tmp_path):
    write_aloha(tmp_path / "fold/episode_0.hdf5", cameras=[])
    found = diff(tmp_path / "fold", without_records(tmp_path / "fold"))
    assert len(found) == 1 and of_kind(found, "task") == [("episode_0.hdf5", "fold", "copy")]


def test_snapshots_tell_of_a_cut_by_name_or_as_copies(lab, tmp_path):
    SampleDataset(lengths=(12, 10), cameras=("front",)).write(lab.raw / "lerobot/pick")
    lab.configure('[sets.s]\nexport = ["lerobot_v3", "zarr"]\n')
    for name, keep in (("a", "0:12"), ("b", "0:4")):
        lab.build()
        assert lab.cli("edit", FIRST, "--keep", keep).exit_code == 0
        lab.build()
        assert lab.cli("snapshot", "create", name).exit_code == 0
    found = diff("a", "b", home=lab.root)
    for asset in ("training_set", "lerobot_v3", "zarr"):
        assert of_kind([row for row in found if row.asset == asset], "frames") == [
            (FIRST, "12", "4")
        ]
    old, new = lab.cli("snapshot", "diff", "a", "b"), lab.cli("diff", "a", "b")
    assert (old.exit_code, new.exit_code, old.stdout) == (0, 1, new.stdout)
    assert "frames from 22 to 14" in lab.cli("snapshot", "diff", "a").stdout
    copies = [shutil.copytree(lab.home.snapshots / name, tmp_path / f"{name}2") for name in "ab"]
    assert diff(*copies) == found
    [file] = copies[0].rglob("data/*/*.parquet")
    assert not diff("a", copies[0], home=lab.root)
    file.chmod(0o644)
    change_cell(file.parents[2], "action", [0] * 6)
    altered = diff("a", copies[0], home=lab.root)
    assert of_kind(altered, "altered")[0][1:] == ("as built", "altered")
    assert [name for name, *_ in of_kind(altered, "values")] == [f"{FIRST}: action"]
    with pytest.raises(UsageError, match="is a snapshot, and"):
        diff(copies[0], lab.out / "zarr/s")
    assert "are: a, b" in lab.cli("diff", "a", "c").stderr
