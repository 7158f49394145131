import pytest

from robo_assets_tests.videos import numbered_video
from robo_assets_tests.yor_recordings import ASSET, Dataset, set_column


def test_build_names_each_bad_file_and_builds_the_rest(lab, add, dataset):
    numbered_video(add("ep_1") / "odin.mp4", range(5))
    set_column(add("ep_2") / "robot_data.csv", "t1_ns", {0: "1.75E+18"})
    (add("ep_3") / "wrist_left.mp4").write_text("ffconcat version 1.0\nfile odin.mp4\n")
    add("ep_4")
    result = lab.cli("build", ASSET)
    assert result.exit_code == 0
    assert (
        "ep_1/odin.mp4: It ends at frame 4, but robot_data.csv asks for frame 12" in result.stderr
    )
    assert "ep_2/robot_data.csv: Line 2 has 1.75E+18 for t1_ns" in result.stderr
    assert "ep_3/wrist_left.mp4: This is a playlist" in result.stderr
    assert dataset().meta["episodes"] == ["ep_4"]


def test_convert_takes_the_scripts_flags_and_folders(lab, add, tmp_path):
    folders = "--raw-root", add().parent, "--out-dir", tmp_path / "set"
    result = lab.cli("convert", "yor", *folders, "--stride", 6, "--img-size", 64, home=False)
    assert result.exit_code == 0, result.stderr
    assert Dataset.at(tmp_path / "set").shown(0, 0) == [0, 6, 12]


@pytest.mark.parametrize(
    "setting", ["stride = 0", "img_size = -4", "max_sync_gap_ms = nan", "task = '..'"]
)
def test_senseless_setting_is_a_usage_error(lab, setting):
    lab.configure(f"[yor]\n{setting}\n")
    result = lab.cli("build", ASSET)
    assert result.exit_code == 2
    assert setting.split()[0] in result.stderr
