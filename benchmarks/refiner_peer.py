"""Refiner's conversion of the benchmark's bags, with our codec. It runs in the peers' environment.

python benchmarks/refiner_peer.py OUT SOURCE
"""

import os
import sys
import tempfile

import refiner

CAMERAS = {name: f"/{name}/image/compressed" for name in ("front", "wrist")}
H264 = {"preset": "superfast", "crf": "23", "bf": "0", "sc_threshold": "0", "g": "2"}


def convert(out: str, source: str) -> None:
    episodes = refiner.read_mcap(
        f"{source}/*.mcap",
        fields={"state": "/joint_states.position", "action": "/joint_commands.position"},
        videos=CAMERAS,
        sync_primary="front",
        num_shards=len(os.sched_getaffinity(0)),
        fps=30,
    )
    # Its writer takes each video only from a column of its own.
    episodes = episodes.map(lambda row: row.update(**row["videos"]).drop("videos"))
    rows = episodes.to_robot_rows(
        nested_frames_key="records",
        state_key="state",
        fps=30,
        video_keys={f"observation.images.{name}": name for name in CAMERAS},
    )
    with tempfile.TemporaryDirectory() as runs:
        writer = rows.write_lerobot(out, codec="libx264", encoder_options=H264)
        writer.launch_local(name="bags", num_workers=len(os.sched_getaffinity(0)), rundir=runs)


if __name__ == "__main__":
    convert(*sys.argv[1:])
