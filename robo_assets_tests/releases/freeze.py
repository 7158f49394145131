"""Writes a tiny home with this version, for later versions to open."""

import json
import shutil
import sys
import tarfile
from pathlib import Path

from robo_assets import __version__
from robo_assets.samples.hdf5 import write_aloha
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab

VIEWS = {
    "episodes": "episode_id, source, task, path, num_frames, content_hash, status",
    "materializations": "materialization_id, asset, partition_key, run_id, is_current",
    "files": "path, asset, partition_key, materialization_id, bytes, hash",
    "lineage_history": "materialization_id, output_path, episode_id, source_path",
    "frame_lineage_history": "materialization_id, output_path, stream, output_frame, source_frame",
    "findings": "asset, partition_key, episode_id, path, rule, severity",
    "snapshot_files": "snapshot, path, materialization_id, hash",
}


def catalog_rows(lab):
    return {
        view: [list(row) for row in lab.sql(f"SELECT {columns} FROM {view} ORDER BY ALL")]
        for view, columns in VIEWS.items()
    }


SETS = """
[sets.blocks]
where = "source = 'lerobot'"
export = ["lerobot_v3", "lerobot_v21"]
cache = "lossless"
weights = [{ where = "episode_index = 0", weight = 2 }]
convert = [{ scale = 2 }]
[sets.aloha]
where = "source = 'hdf5'"
task = "Fold."
"""


def _fill(lab):
    """Sets, a variant, snapshots, history, a quarantine, an edit, an exclusion and a failure."""
    recordings.everything(lab)
    write_aloha(lab.raw / "hdf5/fold/episode_0.hdf5", steps=4, jpeg=True)
    variant = "[strips.variants.px8]\ntarget_size = 8\n"
    lab.configure("version = 1\n" + recordings.SMALL + variant + SETS)
    assert lab.cli("build").exit_code == lab.cli("snapshot", "create", "first").exit_code == 0
    recordings.yor(lab, "fold/ep_2", 2, broken=True)
    recordings.yor(lab, "wipe/ep_1", 4, broken=True)
    assert lab.cli("exclude", "yor/fold/ep_1", "--reason", "dropped the towel").exit_code == 0
    assert lab.cli("edit", "lerobot/ada/blocks#1", "--keep", "1:", "--task", "Push.").exit_code == 0
    assert lab.cli("build").exit_code == 1
    chosen = "training_set", "--partition", "blocks", "--with-raw"
    assert lab.cli("snapshot", "create", "whole", *chosen).exit_code == 0
    (lab.root / "rows.json").write_text(json.dumps(catalog_rows(lab)))
    shutil.rmtree(lab.home.records / "dagster")


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    lab = Lab.create(sys.argv[1])
    _fill(lab)
    with tarfile.open(Path(__file__).with_name(f"{__version__}.tar.xz"), "w:xz") as archive:
        archive.add(lab.root, "home", filter=_anonymous)
    shutil.rmtree(lab.root)
