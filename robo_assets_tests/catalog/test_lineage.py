"""The catalog's answers, against the numbers in the pictures."""

import json
import shutil
from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
import pytest

from robo_assets.formats.pt.tensors import read_pt
from robo_assets.samples import mimicgen
from robo_assets.samples.scene import read_number
from robo_assets.samples.strips import write_task
from robo_assets.samples.yor import VIEWS


def frames_by_output(lab, asset):
    query = """
        SELECT output_path, stream, output_frame, source_path, source_frame
        FROM frame_lineage JOIN materializations USING (materialization_id) WHERE asset = ?
    """
    found = defaultdict(list)
    for output, *frame in lab.sql(query, asset):
        found[lab.root / output].append(frame)
    assert found
    return found


def number_in(chw):
    return read_number(np.ascontiguousarray(chw.transpose(1, 2, 0)))


def test_each_yor_frame_is_the_one_named(demo):
    for output, frames in frames_by_output(demo, "yor_patch_dataset").items():
        pictures = read_pt(output)
        assert len(frames) == pictures.shape[0] * pictures.shape[1]
        for stream, position, source, source_frame in frames:
            assert Path(source).stem == stream
            assert read_number(pictures[position, VIEWS.index(stream)]) == source_frame


def test_each_clip_frame_is_the_one_named(demo):
    for output, frames in frames_by_output(demo, "clip_cache").items():
        clip = np.round((read_pt(output)[0] + 1) * 127.5).astype(np.uint8)
        assert len(frames) == clip.shape[1]
        for _, position, source, source_frame in frames:
            picture = np.ascontiguousarray(clip[:, position].transpose(1, 2, 0))
            assert read_number(picture, stretched_from=(120, 160)) == int(Path(source).stem)
            assert source_frame == 0


def test_each_shard_frame_is_the_one_named_where_a_strip_spans_shards(lab):
    write_task(lab.raw / "strips", "push", (5, 6))
    lab.configure("[strips]\nshard_size = 4\n")
    lab.build()
    first_number = {"push-0": 0, "push-1": 5}
    for output, frames in frames_by_output(lab, "frame_shards").items():
        pictures = read_pt(output)["frames"]
        assert len(frames) == len(pictures)
        for _, position, source, source_frame in frames:
            assert number_in(pictures[position]) == first_number[Path(source).stem] + source_frame


def test_each_generated_demo_leads_to_its_workers_demo_and_source_demo(lab):
    mimicgen.write_campaign(lab.raw / "mimicgen")
    lab.configure("[mimicgen]\nn_keep = 9\n")
    lab.build()
    query = "SELECT output_path, demo, worker_path, worker_demo, source_demo FROM demo_lineage"
    rows = lab.sql(query)
    assert len(rows) == 9
    for output, demo, worker_path, worker_demo, source_demos in rows:
        with h5py.File(lab.root / output) as shard, h5py.File(lab.root / worker_path) as worker:
            copied, original = shard["data"][demo], worker["data"][worker_demo]
            assert np.array_equal(copied["actions"], original["actions"])
            assert set(source_demos) == {f"demo_{index}" for index in original["src_demo_inds"]}

    lab.do("snapshot", "create", "first")
    shutil.rmtree(lab.raw / "mimicgen")
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=1)
    lab.build(prune=True)
    history = f"{query}_history WHERE materialization_id IN (FROM frozen)"
    frozen = "WITH frozen AS (SELECT materialization_id FROM snapshot_files)"
    assert sorted(lab.sql(f"{frozen} {history}")) == sorted(rows)


def test_every_output_leads_to_raw_files_that_exist(demo):
    assert demo.sql("SELECT path FROM files EXCEPT SELECT output_path FROM lineage") == []
    for (path,) in demo.sql("SELECT DISTINCT source_path FROM lineage"):
        assert path.startswith("raw/")
        assert (demo.root / path).is_file()
    assert (
        demo.sql("FROM lineage ANTI JOIN episodes USING (episode_id) WHERE episode_id <> ''") == []
    )


def test_why_frame_names_each_cameras_frame(folding):
    rows = folding.rows("why", folding.episode_file(1), "--frame", 1)
    assert [(row["stream"], row["episode_id"], row["source_frame"]) for row in rows] == [
        ("odin", "yor/fold/ep_2", 3),
        ("wrist_left", "yor/fold/ep_2", 3),
        ("wrist_right", "yor/fold/ep_2", 2),
        ("action", "yor/fold/ep_2", 3),
    ]
    assert (
        folding.rows("why", folding.episode_file(1), "--frame", 1, "--stream", "odin") == rows[:1]
    )


def test_why_shows_settings_code_version_run_and_raw_files(folding):
    text = folding.do("why", "out/yor_patch_dataset/fold/obses/episode_00000.pth").stdout
    for part in ("img_size = 48", "code version", "test-run", "raw/yor/fold/ep_1/odin.mp4"):
        assert part in text
    assert "ep_2" not in text


def test_why_follows_a_shard_through_the_selection_to_the_source_demos(demo):
    ((path, source),) = demo.sql("SELECT output_path, source_demo[1] FROM demo_lineage LIMIT 1")
    lines = demo.do("why", path).stdout.splitlines()
    steps = [line.split(" [")[0] for line in lines if " [" in line and not line.startswith(" ")]
    assert list(dict.fromkeys(steps)) == [
        "built by gen_shards",
        "from selection",
        "from episode_times",
    ]
    assert any(line.startswith(f"    generated from {source}") for line in lines)


def test_why_finds_a_file_by_any_route(folding, tmp_path, monkeypatch):
    expected = folding.rows("why", folding.episode_file(0))
    shutil.move(folding.out, tmp_path / "disk")
    folding.out.symlink_to(tmp_path / "disk")
    monkeypatch.chdir(tmp_path / "disk" / "yor_patch_dataset" / "fold")
    assert folding.do("why", "obses/episode_00000.pth").stdout.startswith("out/yor_patch")
    copy = shutil.copy(folding.episode_file(0), tmp_path / "found.pth")
    assert folding.rows("why", copy) == expected


def test_why_warns_of_a_file_that_was_changed(folding):
    folding.episode_file(0).write_bytes(b"other")
    assert "has changed since it was built" in folding.do("why", folding.episode_file(0)).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("obses/episode_00000.pth --frame 2", "has frames 0 to 1, so no frame 2"),
        ("obses/episode_00000.pth --frame -1", "so no frame -1"),
        ("obses/episode_00000.pth --frame 0 --stream odn", "Did you mean 'odin'?"),
        ("meta.json --frame 0", "holds no frames"),
        ("obses", "is a folder"),
        ("action.pth", "Did you mean 'out/yor_patch_dataset/fold/actions.pth'?"),
        ("../../../raw/yor/fold/ep_1/odin.mp4 --frame 0", "is raw data"),
    ],
)
def test_why_says_what_is_wrong_with_a_question(folding, arguments, message):
    assert message in folding.refusal("why", *f"out/yor_patch_dataset/fold/{arguments}".split())


def test_impact_lists_outputs_and_snapshots_of_an_id_a_folder_or_a_file(folding):
    folding.do("snapshot", "create", "before")
    folding.record("fold/ep_0", 9)
    folding.record("fold/ep_10", 10)
    folding.build()
    by_file = folding.rows("impact", folding.raw / "yor/fold/ep_1/odin.mp4")
    assert [(row["path"], row["snapshot"]) for row in by_file] == [
        ("out/yor_patch_dataset/fold/obses/episode_00001.pth", None),
        ("snapshots/before/yor_patch_dataset/fold/obses/episode_00000.pth", "before"),
    ]
    by_id = folding.rows("impact", "yor/fold/ep_1")
    assert len(by_id) == 2 * 4
    assert folding.rows("impact", "raw/yor/fold/ep_1/") == by_id


def test_impact_finds_a_deleted_episode_in_a_snapshot(folding):
    folding.do("snapshot", "create", "before")
    shutil.rmtree(folding.raw / "yor/fold/ep_1")
    folding.build()
    assert {row["snapshot"] for row in folding.rows("impact", "raw/yor/fold/ep_1")} == {"before"}


def test_impact_names_one_demo_inside_a_shared_file(demo):
    query = "SELECT output_path, worker_path, worker_demo, source_demo[1] FROM demo_lineage LIMIT 1"
    ((shard, worker_path, worker_demo, source_demo),) = demo.sql(query)

    def shards(name):
        return {row["path"] for row in demo.rows("impact", name) if row["asset"] == "gen_shards"}

    assert shards(f"{worker_path}#{worker_demo}") == {shard}
    query = "SELECT output_path FROM demo_lineage WHERE list_contains(source_demo, ?)"
    made_from_it = {path for (path,) in demo.sql(query, source_demo)}
    assert shards(f"raw/mimicgen/source.hdf5#{source_demo}") == made_from_it
    assert len(shards("raw/mimicgen/source.hdf5")) == len(list(demo.out.rglob("demo.hdf5")))


def test_impact_reaches_the_so100_index(demo):
    index = json.loads((demo.out / "so100_index/all/index.json").read_text())
    episode = index["episodes"][0]
    rows = demo.rows("impact", f"raw/lerobot/{episode['dataset']}#{episode['episode_index']}")
    assert "out/so100_index/all/index.json" in [row["path"] for row in rows]


def test_impact_offers_the_nearest_episode(folding):
    assert "Did you mean 'yor/fold/ep_1'?" in folding.refusal("impact", "yor/fodl/ep_1")
