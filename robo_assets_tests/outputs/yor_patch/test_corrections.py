"""Where the result differs from the original script's, and what is found on the way."""

import shutil

import numpy as np
import pytest

from robo_assets.samples.video import write_video
from robo_assets.samples.yor import ACTION_COLUMNS, START_NS, SampleEpisode
from robo_assets_tests.lab import tree
from robo_assets_tests.videos import numbered_video
from robo_assets_tests.yor_recordings import ASSET, edit_table, set_column

LIFT = ACTION_COLUMNS.index("lift")


def only(built, rule):
    (finding,) = built.found(rule)
    return finding


def quarantine(lab, add):
    """Builds ep_1 beside a good episode, and gives the reason why it was left out."""
    add("ep_2", ticks=7, seed=1)
    built = lab.build(ASSET)
    manifest = lab.manifest(ASSET, "fold")
    assert [episode.status for episode in manifest.episodes] == ["quarantined", "ok"]
    (finding,) = (found for found in built.findings if found.severity == "error")
    assert finding.episode_id == "yor/fold/ep_1"
    return finding


def test_tables_saved_by_a_spreadsheet_give_the_same_dataset(lab, add):
    episode = add()
    lab.build(ASSET)
    clean = tree(lab.out)
    for path in episode.glob("*.csv"):
        header, body = path.read_text().replace(",", ";").split("\n", 1)
        text = f"Fold;;\n\n{header.upper().replace(';', ' ; ')}\n{body.replace('.', ',')};;\n"
        path.write_text(text, encoding="utf-16", newline="\r\n")
    built = lab.build(ASSET)
    assert built.units_run == 1
    assert tree(lab.out) == clean
    assert {found.rule for found in built.findings} == {"title_skipped"}


def test_misspelt_column_is_zeros_with_a_warning_that_names_it(lab, add, dataset):
    log = add() / "robot_data.csv"
    log.write_text(log.read_text().replace("lift", "lifft"))
    warning = only(lab.build(ASSET), "action_column_absent")
    assert "1 absent column: lift. If the column 'lifft' is lift" in warning.message
    assert dataset().actions[0].any(dim=0).tolist() == [name != "lift" for name in ACTION_COLUMNS]


def test_log_without_any_action_column_is_quarantined(lab, add):
    edit_table(
        add() / "robot_data.csv", lambda rows: [row.pop(c) for row in rows for c in ACTION_COLUMNS]
    )
    assert quarantine(lab, add).rule == "no_action_columns"


def test_blank_text_and_infinite_cells_are_filled_from_kept_rows_and_counted(lab, add, dataset):
    log = add() / "robot_data.csv"
    set_column(log, "lift", {0: "", 3: "0.5", 5: "7", 6: "oops", 9: "inf", 12: "1e39"})
    set_column(log, "left_hand_qpos_0", {3: "-inf", 4: ""})
    warning = only(lab.build(ASSET), "action_cells_filled")
    assert "in 5 kept rows: left_hand_qpos_0 1, lift 4." in warning.cause
    assert dataset().actions[0, :, LIFT].tolist() == [0, 0.5, 0.5, 0.5, 0.5]


@pytest.mark.parametrize(
    ("view", "frames", "shown"),
    [
        (0, 12, [0, 3, 6, 9, 11]),
        (0, 11, [0, 3, 6, 9, 10]),
        (1, 11, [0, 3, 6, 9, 10]),
        (1, 15, [0, 3, 6, 9, 12]),
    ],
)
def test_video_off_by_up_to_two_frames_is_used_with_a_warning(
    lab, add, dataset, view, frames, shown
):
    video = numbered_video(add() / ("odin.mp4", "wrist_left.mp4")[view], range(frames))
    assert only(lab.build(ASSET), "frames_within_tolerance").path.endswith(video.name)
    assert dataset().shown(0, view) == shown


@pytest.mark.parametrize(
    ("name", "frames", "cause"),
    [
        ("odin.mp4", 10, "It ends at frame 9, but robot_data.csv asks for frame 12."),
        ("wrist_left.mp4", 10, "It holds 10 frames, but wrist_left_index.csv has 13 rows."),
        ("wrist_right.mp4", 16, "It holds 16 frames, but wrist_right_index.csv has 13 rows."),
    ],
)
def test_video_off_by_three_frames_is_quarantined_until_that_is_allowed(
    lab, add, dataset, name, frames, cause
):
    numbered_video(add() / name, range(frames))
    assert quarantine(lab, add).cause == cause
    lab.configure("[yor]\nimg_size = 56\nframe_tolerance = 3\n")
    lab.build(ASSET)
    assert dataset().meta["episodes"] == ["ep_1", "ep_2"]


def test_frame_number_far_below_zero_is_quarantined(lab, add):
    set_column(add() / "robot_data.csv", "frame_idx", {0: -3})
    assert "asks for frame -3" in quarantine(lab, add).cause


def test_log_that_ends_long_before_its_video_is_a_warning(lab, add, dataset):
    edit_table(add() / "robot_data.csv", lambda rows: rows.__delitem__(slice(7, None)))
    assert "stops at frame 6" in only(lab.build(ASSET), "log_ends_early").cause
    assert dataset().lengths == [3]


def test_unsorted_stamps_still_match_the_nearest_frame(lab, add, dataset):
    backwards = {row: START_NS + (12 - row) * 10**9 // 30 for row in range(13)}
    set_column(add() / "wrist_left_index.csv", "img_recv_ts_ns", backwards)
    assert only(lab.build(ASSET), "log_out_of_order").path.endswith("wrist_left_index.csv")
    assert dataset().shown(0, 1) == [12, 9, 6, 3, 0]


def test_index_whose_rows_were_reordered_is_a_warning(lab, add):
    edit_table(add() / "wrist_left_index.csv", list.reverse)
    assert "from 12 to 11" in only(lab.build(ASSET), "index_numbering").cause


def test_match_across_a_gap_is_a_warning_past_the_configured_limit(lab, add):
    late = {row: START_NS + 250 * 10**6 + row * 10**9 // 30 for row in range(13)}
    set_column(add() / "wrist_right_index.csv", "img_recv_ts_ns", late)
    assert "one is 250 ms from it" in only(lab.build(ASSET), "camera_skew").cause
    assert lab.manifest(ASSET, "fold").episodes[0].facts["max_skew_ms"] == 250
    lab.configure("[yor]\nimg_size = 56\nmax_sync_gap_ms = 250\n")
    assert not lab.build(ASSET).found("camera_skew")


def test_head_camera_that_stalls_is_a_warning(lab, add):
    set_column(add() / "robot_data.csv", "frame_idx", dict.fromkeys(range(1, 12), 1))
    assert only(lab.build(ASSET), "camera_skew").path.endswith("odin.mp4")


def test_clock_that_stands_still_while_the_head_camera_runs_is_a_warning(lab, add):
    log = add() / "robot_data.csv"
    set_column(log, "t1_ns", dict.fromkeys(range(6), START_NS))
    assert not lab.build(ASSET).found("clock_stalled")
    set_column(log, "t1_ns", {6: START_NS})
    assert "frame_idx moves by 6" in only(lab.build(ASSET), "clock_stalled").cause


def test_fraction_of_a_frame_is_cut_off_with_a_warning(lab, add, dataset):
    set_column(add() / "robot_data.csv", "frame_idx", {0: "0.0", 3: "3.7", 6: "6.5"})
    assert "Line 5 has 3.7" in only(lab.build(ASSET), "frame_number_fraction").cause
    assert dataset().shown(0, 0) == [0, 3, 6, 9, 12]


@pytest.mark.parametrize("rounded", ["1.75E+18", "1750000000000000000"])
@pytest.mark.parametrize(
    ("name", "column"), [("robot_data.csv", "t1_ns"), ("wrist_left_index.csv", "img_recv_ts_ns")]
)
def test_rounded_clock_is_refused_by_name(lab, add, name, column, rounded):
    set_column(add() / name, column, dict.fromkeys(range(13), rounded))
    finding = quarantine(lab, add)
    assert (finding.rule, finding.path) == ("clock_rounded", f"raw/yor/fold/ep_1/{name}")


def test_unreadable_tick_matters_only_if_the_stride_keeps_it(lab, add, dataset):
    log = add() / "robot_data.csv"
    set_column(log, "frame_idx", {4: ""})
    assert "Line 6 has ''" in only(lab.build(ASSET), "tick_unreadable").cause
    assert dataset().shown(0, 0) == [0, 3, 6, 9, 12]
    set_column(log, "frame_idx", {3: ""})
    assert quarantine(lab, add).rule == "not_whole_number"


def test_log_cut_mid_line_loses_that_tick_with_one_warning(lab, add, dataset):
    log = add() / "robot_data.csv"
    log.write_bytes(log.read_bytes()[:-4])
    assert [found.rule for found in lab.build(ASSET).findings] == ["last_line_cut"]
    assert dataset().lengths == [4]


@pytest.mark.parametrize(
    ("name", "content", "rule"),
    [
        ("wrist_left_index.csv", b"frame_idx,img_recv_ts_ns\n", "table_empty"),
        ("robot_data.csv", b"", "file_empty"),
        ("odin.mp4", b"version https://git-lfs.github.com/spec/v1\n", "lfs_pointer"),
    ],
)
def test_file_without_content_quarantines_its_episode(lab, add, name, content, rule):
    (add() / name).write_bytes(content)
    assert quarantine(lab, add).rule == rule


def test_episode_that_goes_bad_leaves_no_stale_file_and_returns_when_mended(lab, add, dataset):
    video = add("ep_1") / "wrist_right.mp4"
    add("ep_2", ticks=7, seed=1)
    lab.build(ASSET)
    before = tree(lab.out)
    saved = shutil.copy(video, lab.root)
    video.write_bytes(video.read_bytes()[:-2048])
    assert only(lab.build(ASSET), "video_cut_off").severity == "error"
    assert [len(one) for one in dataset().observations] == dataset().lengths == [3]
    shutil.copy(saved, video)
    lab.build(ASSET)
    assert tree(lab.out) == before


def test_av1_is_read(lab, add, dataset):
    SampleEpisode(ticks=13, codec="av1", gop=2).write_video(add(), "odin")
    assert lab.build(ASSET).findings == []
    assert dataset().shown(0, 0) == [0, 3, 6, 9, 12]


def test_quality_is_measured_on_the_way(lab, add):
    episode = add(ticks=70)
    write_video(episode / "wrist_left.mp4", [np.zeros((60, 80, 3), np.uint8)] * 70)
    numbered_video(episode / "wrist_right.mp4", [5] * 70)
    log = episode / "robot_data.csv"
    set_column(log, "lift", dict.fromkeys(range(70), 0.5))
    edit_table(log, lambda rows: rows.__delitem__(slice(50, 59)))
    found = {(one.rule, one.path.rpartition("/")[2]) for one in lab.build(ASSET).findings}
    assert found >= {
        ("black_camera", "wrist_left.mp4"),
        ("frozen_camera", "wrist_right.mp4"),
        ("constant_action", "robot_data.csv"),
        ("clock_gap", "robot_data.csv"),
    }
    facts = lab.manifest(ASSET, "fold").episodes[0].facts
    assert facts["black_share"] == 1
    assert facts["frozen_share"] > 0.9
    assert (facts["constant_dims"], facts["dropped_frames"]) == (["lift"], 9)
