"""`why` on a raw episode, and `why --frame` on actions and states."""

import csv
import shutil

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

from robo_assets.formats.pt.tensors import read_pt
from robo_assets.labs.yor.layout import ACTION_COLUMNS
from robo_assets.samples import mimicgen
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.strips import write_task


@pytest.mark.parametrize(
    "name", ["yor/fold/ep_1", "raw/yor/fold/ep_1/", "raw/yor/fold/ep_1/odin.mp4"]
)
def test_episode_names_the_outputs_and_snapshots_that_hold_it(folding, name):
    folding.do("snapshot", "create", "before")
    (row,) = folding.rows("why", name)
    assert (row["episode_id"], row["status"]) == ("yor/fold/ep_1", "ok")
    assert row["snapshots"] == ["before"]
    assert folding.home.relative(folding.episode_file(0)) in row["outputs"]
    assert folding.home.relative(folding.episode_file(1)) not in row["outputs"]


def test_quarantined_episode_gives_its_reason_and_finding_and_that_nothing_holds_it(demo):
    text = demo.do("why", "raw/yor/fold_towel/ep_0002").stdout
    assert "quarantined: odin.mp4: It ends at frame 18" in text
    for part in ("[frames_mismatch]", "no output holds it", "no snapshot holds it"):
        assert part in text
    assert demo.do("why", "raw/yor/fold_towel").stdout.startswith("3 episodes: 1 quarantined, 2 ok")


def test_excluded_episode_is_still_held_until_the_next_build(folding):
    folding.do("exclude", "yor/fold/ep_1", "--reason", "Slips.")
    text = folding.do("why", "yor/fold/ep_1").stdout
    assert "excluded: Slips." in text and "still held by 4 outputs" in text
    folding.build()
    assert "no output holds it" in folding.do("why", "yor/fold/ep_1").stdout


@pytest.mark.parametrize("name", ["yor/fold/ep_1", "raw/yor/fold/ep_1"])
def test_deleted_episode_is_gone_but_for_its_snapshot(folding, name):
    folding.do("snapshot", "create", "before")
    shutil.rmtree(folding.raw / "yor/fold/ep_1")
    folding.build(prune=True)
    (row,) = folding.rows("why", name)
    assert (row["status"], row["outputs"], row["snapshots"]) == ("gone", [], ["before"])


def test_episode_that_no_build_has_read_says_so(folding):
    (row,) = folding.rows("why", folding.record("fold/ep_3", 3))
    assert (row["path"], row["status"]) == ("raw/yor/fold/ep_3", "unread")


def test_strip_cut_after_a_good_build_is_not_called_ok(lab):
    write_task(lab.raw / "strips", "push", (3, 4))
    lab.build()
    strip = lab.raw / "strips/push-1.png"
    strip.write_bytes(strip.read_bytes()[:2000])
    assert lab.rows("why", strip)[0]["status"] == "changed"
    lab.build()
    assert lab.rows("why", strip)[0]["status"] == "broken"
    (sound,) = lab.rows("why", "strips/push-0.png")
    assert sound["status"] == "ok" and "[png_cut_off]" in sound["findings"][0]


def test_demos_of_a_worker_that_was_cut_after_a_good_build_are_broken(lab):
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=2, demos=2)
    lab.build()
    merged = next((lab.raw / "mimicgen").rglob("demo.hdf5"))
    merged.write_bytes(merged.read_bytes()[:3000])
    lab.build()
    assert [row["status"] for row in lab.rows("why", merged)] == [*["broken"] * 2, "quarantined"]


def test_sound_episode_that_was_not_taken_names_what_passed_it_over(lab):
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=1)
    SampleDataset(lengths=(10, 12)).write(lab.raw / "lerobot/a")
    lab.configure('[mimicgen]\nn_keep = 2\n[so100]\nwhere = "episode_index = 0"\n')
    lab.build()
    for name, hint in (("raw/mimicgen#demo_2", "n_keep = 2"), ("lerobot/a#1", "where")):
        (row,) = lab.rows("why", name)
        assert (row["status"], row["outputs"]) == ("ok", [])
        assert hint in row["not_in"][0]
    assert lab.rows("why", "lerobot/a#0")[0]["not_in"] == []


def test_episode_that_a_set_left_out_is_given_its_own_reason(lab):
    SampleDataset(lengths=(5, 6), cameras=("top",)).write(lab.raw / "lerobot/a")
    SampleDataset(lengths=(7,), cameras=("side",), seed=9).write(lab.raw / "lerobot/b")
    lab.configure('[sets.mugs]\nwhere = "episode_index = 0"\ncameras = { scene = "top" }')
    lab.build("training_set")
    for name, reason in (("a#1", "not chosen by `where`"), ("b#0", "no camera for scene")):
        (row,) = lab.rows("why", f"lerobot/{name}")
        assert row["not_in"] == [f"training_set [mugs], which left it out: {reason}"]


def test_yor_action_leads_to_its_row_of_the_log_in_a_snapshot_too(folding):
    folding.do("snapshot", "create", "before")
    folding.record("fold/ep_0", 9)
    folding.configure("[yor]\nimg_size = 48\nstride = 2\n")
    assert folding.cli("edit", "yor/fold/ep_2", "--keep", "1:").exit_code == 0
    folding.build()
    for folder, episodes in (("snapshots/before", 2), ("out", 3)):
        path = folding.root / folder / "yor_patch_dataset/fold/actions.pth"
        rows = folding.rows("why", path, "--frame", 1)
        assert [row["stream"] for row in rows] == [f"episode_{n:05d}" for n in range(episodes)]
        for action, row in zip(read_pt(path)[:, 1], rows, strict=True):
            with open(folding.root / row["source_path"]) as log:
                logged = list(csv.DictReader(log))[row["source_frame"]]
            assert np.array_equal(action, np.float32([logged[name] for name in ACTION_COLUMNS]))


def test_shard_frame_leads_to_its_row_of_the_labels(lab):
    write_task(lab.raw / "strips", "push", (5, 6))
    lab.configure("[strips]\nshard_size = 4\n")
    lab.build()
    shard = "out/frame_shards/push/push_shard0001.pt"
    rows = lab.rows("why", shard, "--frame", 2)
    assert [(row["stream"], row["source_path"], row["source_frame"]) for row in rows] == [
        ("frames", "raw/strips/push-1.png", 1),
        ("action", "raw/strips/push.pt", 6),
    ]
    (lab.raw / "strips/push.pt").write_bytes(b"not labels")
    lab.configure("[strips]\nshard_size = 4\nunchecked_labels = true\n")
    lab.build()
    assert [row["stream"] for row in lab.rows("why", shard, "--frame", 2)] == ["frames"]


@pytest.mark.parametrize("signal", ["actions", "states"])
def test_generated_action_and_state_lead_to_their_workers_row(demo, signal):
    shard = max(demo.out.rglob("demo.hdf5"))
    (row,) = demo.rows("why", shard, "--frame", 4, "--stream", f"demo_1/{signal}")
    with h5py.File(shard) as copy, h5py.File(demo.root / row["source_path"]) as worker:
        original = worker["data"][row["episode_id"].partition("#")[2]][signal]
        assert np.array_equal(copy["data/demo_1"][signal][4], original[row["source_frame"]])


def test_index_frame_leads_where_the_loader_reads(demo):
    from robo_assets import SO100Dataset

    folder = demo.out / "so100_index/all"
    dataset = SO100Dataset.open(folder, split="all", episode_ends=True, chunk_size=1)
    for number in (0, len(dataset) // 2, len(dataset) - 1):
        source, sample = dataset.source(number), dataset[number]
        rows = {r["stream"]: r for r in demo.rows("why", folder / "index.json", "--frame", number)}
        places = {key: (demo.root / r["source_path"], r["source_frame"]) for key, r in rows.items()}
        assert places == {**source.pictures, "action": source.row, "observation.state": source.row}
        assert {row["episode_id"] for row in rows.values()} == {source.episode_id}
        path, row = places["action"]
        assert pq.read_table(path)["action"][row].as_py() == sample["action"][0].tolist()
    assert "so no frame" in demo.refusal("why", folder / "index.json", "--frame", len(dataset))


def test_frame_of_a_thinned_set_leads_where_the_loader_reads_in_a_snapshot_too(lab):
    from robo_assets import RobotDataset

    SampleDataset(version="v3.0", lengths=(5, 6), cameras=("top",)).write(lab.raw / "lerobot/a")
    lab.configure('[sets.slow]\nfps = 15\ncameras = { scene = "top" }')
    lab.build("training_set")
    lab.do("snapshot", "create", "first")
    for folder in (lab.out / "sets/slow", lab.root / "snapshots/first/sets/slow"):
        source = RobotDataset.open(folder, episode_ends=True).source(4)
        assert (source.episode_id, source.frame_index, source.row[1]) == ("lerobot/a#1", 2, 7)
        rows = lab.rows("why", folder / "index.json", "--frame", 4)
        places = {
            row["stream"]: (lab.root / row["source_path"], row["source_frame"]) for row in rows
        }
        assert places == {**source.pictures, "action": source.row, "observation.state": source.row}
        assert {row["episode_id"] for row in rows} == {source.episode_id}
    assert "frames 0 to 5" in lab.refusal("why", folder / "index.json", "--frame", 6)


def test_index_that_was_changed_is_not_believed(lab):
    SampleDataset(lengths=(10,)).write(lab.raw / "lerobot/a")
    lab.build()
    index = lab.out / "so100_index/all/index.json"
    index.write_text(index.read_text().replace("000000", "000001"))
    assert "not as it was built" in lab.refusal("why", index, "--frame", 0, exit_code=1)
