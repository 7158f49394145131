import importlib.util
import shutil
import sys

import pytest
import torch

from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests.lab import tree
from robo_assets_tests.videos import set_orientation, stream_copy
from robo_assets_tests.yor_recordings import ASSET, Dataset, set_column


@pytest.fixture
def compare(lab, shared, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    spec = importlib.util.spec_from_file_location("script", shared / "baselines/convert_yor.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)

    def compare(task, more_config="", **settings):
        theirs, ours = tmp_path / "theirs", lab.out / ASSET / task
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        folders = [f"--raw-root={lab.raw / 'yor' / task}", f"--out-dir={theirs}"]
        monkeypatch.setattr(sys, "argv", ["convert_yor.py", *folders, *flags])
        script.main()
        lines = [f"{key} = {value}" for key, value in settings.items()]
        lab.configure("\n".join(["[yor]", *lines, more_config]))
        built = lab.build(ASSET)

        assert list(tree(ours)) == list(tree(theirs))
        for name in ("meta.json", "seq_lengths.pkl"):
            assert (ours / name).read_bytes() == (theirs / name).read_bytes()
        mine, reference = Dataset.at(ours), Dataset.at(theirs)
        exactly = {"rtol": 0, "atol": 0}
        torch.testing.assert_close(mine.actions, reference.actions, **exactly)
        torch.testing.assert_close(mine.observations, reference.observations, **exactly)
        return built

    return compare


@pytest.mark.parametrize("settings", [{}, {"stride": 7, "img_size": 128}])
def test_real_recordings_give_the_scripts_output(lab, shared, compare, settings):
    shutil.copytree(shared / "real/raw/yor", lab.raw / "yor")
    built = compare("tabletop", **settings)
    assert not [found for found in built.findings if found.severity == "error"]


def test_samples_of_every_kind_of_video_give_the_scripts_output(lab, compare):
    task = lab.raw / "yor/fold"
    SampleEpisode(ticks=7, height=480, width=640, noise=0.01, b_frames=2).write(task / "ep_2")
    SampleEpisode(ticks=4, height=250, width=122, codec="mpeg4").write(task / "ep_10")
    SampleEpisode(ticks=5, pixel_format="yuv420p10le").write(task / "ep_3")
    video = SampleEpisode(ticks=1).write(task / "ep_4") / "odin.mp4"
    upright = video.rename(lab.root / "upright.mp4")
    stream_copy(upright, video)
    set_orientation(video, 90)
    compare("fold")


@pytest.mark.parametrize("stride", [1, 2])
def test_flaws_that_the_script_passes_give_its_output_on_request(add, compare, stride):
    episode = add()
    log = episode / "robot_data.csv"
    set_column(log, "lift", {0: "", 3: "n/a", 4: "", 6: "nan", 8: "1e-50"})
    set_column(log, "frame_idx", {0: -2, 2: "2.7", 4: "5.0", 12: 14})
    log.write_text(log.read_text().replace("left_hand_qpos_3,", "other,"))
    set_column(episode / "wrist_left_index.csv", "frame_idx", {12: 17})
    compare("fold", 'zero_columns = ["*"]\nfill_blanks = true', stride=stride, img_size=48)
