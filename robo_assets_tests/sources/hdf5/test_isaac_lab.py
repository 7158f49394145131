import json

import h5py
import numpy as np

from robo_assets.samples import hdf5 as samples
from robo_assets_tests.episode_tables import film, signals, table_episodes

ASSET, DEMO = "hdf5_episodes", "hdf5/lift.hdf5#demo_0"


def test_its_rate_state_and_every_camera_with_one_reading_need_no_config(lab):
    with h5py.File(samples.write_isaac_lab(lab.raw / "hdf5/lift.hdf5"), "a") as file:
        demo = file["data/demo_0"]
        pictures, joints = demo["obs/table_cam"][()], demo["obs/joint_pos"][()]
        rgba = np.pad(pictures, [(0, 0)] * 3 + [(0, 1)], constant_values=255)
        demo["camera_obs/head_rgb"], demo["obs/rgba"] = pictures, rgba
        demo["obs/whole"] = pictures.astype("f4")
        demo["obs/tensor"] = (rgba / 255).astype("f2").transpose(0, 3, 1, 2)
        demo["obs/table_cam_normals"] = pictures / 255
        demo["obs/centred"], demo["obs/bright"] = pictures / 255 - 0.5, pictures / 100
        demo["obs/rgbd"] = np.concatenate([pictures, pictures[..., :1]], axis=3)
        demo["obs/narrow_rgb"] = np.ones((12, 3, 48, 4), np.uint8)
    lab.build()
    episode = table_episodes(lab, ASSET)[DEMO]
    assert (episode.fps, episode.lacks, episode.signals["action"].control) == (30, {}, "unknown")
    assert np.array_equal(signals(episode)["state"], joints)
    assert {one.name for one in episode.cameras} == {"table_cam", "head", "rgba", "whole", "tensor"}
    assert all(np.array_equal(film(camera), pictures) for camera in episode.cameras)
    assert episode.signals["extra.obs.table_cam_normals"].shape == (48, 64, 3)
    doubts = {"centred": "normalising", "bright": "neither", "rgbd": "alpha", "narrow": "axis"}
    assert all(doubt in episode.broken_cameras[camera] for camera, doubt in doubts.items())


def test_a_senseless_clock_costs_the_demo(lab):
    with h5py.File(samples.write_isaac_lab(lab.raw / "hdf5/lift.hdf5"), "a") as file:
        arguments = {"type": 2, "sim_args": {"dt": 0, "decimation": 2}}
        file["data"].attrs["env_args"] = json.dumps(arguments)
    [finding] = lab.build().found("hdf5_rate")
    assert "dt = 0 and decimation = 2" in finding.cause


def test_a_set_asks_for_a_rate_that_the_file_lacks_and_takes_the_line_it_gives(lab):
    samples.write_isaac_lab(lab.raw / "hdf5/lift.hdf5", states_rate=False)
    lab.configure("[sets.all]")
    [refusal] = lab.build().found("set_incomplete")
    assert "no rate" in refusal.cause and lab.sql("SELECT fps FROM episodes") == [(None,)]
    line = refusal.remedy.partition("[hdf5] in robo_assets.toml: ")[2].partition(" Or,")[0]
    lab.configure("[sets.all]\n[hdf5]\n" + line.replace("…", "25"))
    lab.build()
    assert lab.manifest("training_set", "all").summary["fps"] == 25


def test_real_files_give_the_demos_that_succeeded(lab, shared):
    (lab.raw / "hdf5").symlink_to(shared / "real/hdf5/isaac_stack")
    lab.configure('[hdf5.files."*"]\nfps = 20\n[sets.all]\ncameras = {}')
    lab.build()
    assert lab.sql("""
        SELECT labels['success'], status, state_dim, count(*), count(position)
        FROM episodes JOIN set_episodes USING (episode_id) GROUP BY ALL ORDER BY ALL
    """) == [("false", "ok", 9, 16, 0), ("true", "ok", 9, 10, 10)]
