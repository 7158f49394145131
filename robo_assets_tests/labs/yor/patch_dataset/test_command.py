import pytest
import torch

from robo_assets_tests.videos import numbered_video, set_orientation, stream_copy
from robo_assets_tests.yor_recordings import ASSET, Dataset, set_column

TABLE_FORMS = {
    "marked": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "german": lambda text: text.replace(",", ";").replace(".", ","),
    "shouted": lambda text: text.upper().replace(",", " , "),
    "reordered": lambda text: "".join(
        ",".join(["note", *line.split(",")[::-1]]) + "\n" for line in text.splitlines()
    ),
    "titled": lambda text: "Fold, Monday\n" + text.replace("\n", "\n\n"),
    "torn": lambda text: text + "17",
}


def test_build_reads_tables_videos_and_folders_as_labs_have_them(lab, add, dataset, tmp_path):
    for form, change in TABLE_FORMS.items():
        for table in add(f"ep_{form}").glob("*.csv"):
            table.write_text(change(table.read_text()), newline="")
    head = add("ep_clean") / "odin.mp4"
    longer = numbered_video(tmp_path / "longer.mp4", [99] * 5 + list(range(13)), b_frames=2)
    stream_copy(longer, add("ep_trimmed") / head.name, retime=lambda time: time - 5)
    stream_copy(head, add("ep_uneven") / head.name, retime=lambda time: 150 + time + max(time, 6))
    turned = add("ep_turned") / head.name
    stream_copy(head, turned)
    set_orientation(turned, 180)
    numbered_video(add("ep_av1") / head.name, range(13), codec="av1", gop=2)
    numbered_video(add("ep_short") / head.name, range(12))
    small = numbered_video(tmp_path / "small.h264", range(6))
    large = numbered_video(tmp_path / "large.h264", range(6, 13), 96, 128)
    (add("ep_growing") / head.name).write_bytes(small.read_bytes() + large.read_bytes())
    linked = add("ep_linked")
    linked.symlink_to(linked.rename(tmp_path / "elsewhere"))
    for litter in (".DS_Store", "._odin.mp4", "odin.mp4.part"):
        (linked / litter).touch()
    (linked.parent / "@eaDir/ep_1").mkdir(parents=True)
    for path in [*linked.iterdir(), linked]:
        path.chmod(0o555)

    assert lab.cli("build", ASSET).exit_code == 0
    built = dataset()
    at = {name.removeprefix("ep_"): i for i, name in enumerate(built.meta["episodes"])}
    clean = built.observations[at["clean"]]
    for name in (*TABLE_FORMS, "uneven", "linked"):
        assert torch.equal(built.observations[at[name]], clean), name
        assert torch.equal(built.actions[at[name]], built.actions[at["clean"]]), name
    assert torch.equal(built.observations[at["turned"]][:, 0], clean[:, 0].flip(1, 2))
    for name in ("trimmed", "av1", "growing", "short"):
        assert built.shown(at[name], 0) == [0, 3, 6, 9, 11 if name == "short" else 12], name
    query = "SELECT DISTINCT episode_id, rule FROM findings WHERE asset IS NOT NULL ORDER BY ALL"
    assert [row for row in lab.sql(query) if row[1] != "duplicate_episode"] == [
        ("yor/fold/ep_growing", "video_size_changes"),
        ("yor/fold/ep_short", "frames_within_tolerance"),
        ("yor/fold/ep_titled", "title_skipped"),
        ("yor/fold/ep_torn", "last_line_cut"),
        ("yor/fold/ep_trimmed", "video_header_count"),
    ]


def test_build_names_each_bad_file_and_builds_the_rest(lab, add, dataset):
    numbered_video(add("ep_1") / "odin.mp4", range(5))
    set_column(add("ep_2") / "robot_data.csv", "t1_ns", {0: "1.75E+18"})
    (add("ep_3") / "wrist_left.mp4").write_text("ffconcat version 1.0\nfile odin.mp4\n")
    add("ep_4")
    cut = add("ep_5") / "odin.mp4"
    cut.write_bytes(cut.read_bytes()[:-2048])
    (add("ep_6") / "odin.mp4").write_text("version https://git-lfs.github.com/spec/v1\n")
    (add("ep_7") / "wrist_left_index.csv").write_text("1" * 10**6)
    result = lab.cli("build", ASSET)
    assert result.exit_code == 0
    assert "ep_5/odin.mp4: The file is cut off" in result.stderr
    assert "ep_6/odin.mp4: This is a Git LFS pointer" in result.stderr
    assert "ep_7/wrist_left_index.csv: Line 1 is past the limits" in result.stderr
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
