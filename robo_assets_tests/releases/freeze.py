"""Writes a tiny home with this version, for later versions to open."""

import json
import shutil
import sys
import tarfile
from pathlib import Path

from robo_assets import __version__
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


def _fill(lab):
    """A variant, a snapshot, history, a quarantine, an exclusion and a failure."""
    recordings.everything(lab)
    lab.configure("version = 1\n" + recordings.SMALL + "[strips.variants.px8]\ntarget_size = 8\n")
    assert lab.cli("build").exit_code == lab.cli("snapshot", "create", "first").exit_code == 0
    recordings.yor(lab, "fold/ep_2", 2, broken=True)
    recordings.yor(lab, "wipe/ep_1", 4, broken=True)
    assert lab.cli("exclude", "yor/fold/ep_1", "--reason", "dropped the towel").exit_code == 0
    assert lab.cli("build").exit_code == 1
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
