"""Where the result differs from the original script's, and what is found on the way."""

import re
import shutil

import av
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


def follow(lab, finding):
    """Builds again with the config lines that the remedy gives."""
    lines = re.findall(r"`(\w+ = [^`]+)`", finding.remedy)
    lab.configure("\n".join(["[yor]", "img_size = 56", *lines]))
    return lab.build(ASSET)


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


def test_misspelt_column_is_quarantined_until_zeros_are_asked_for(lab, add, dataset):
    log = add() / "robot_data.csv"
    log.write_text(log.read_text().replace("lift", "lifft"))
    refusal = quarantine(lab, add)
    assert "1 action column: lift. If the column 'lifft' is lift" in refusal.message
    assert only(follow(lab, refusal), "action_column_absent").severity == "warning"
    assert dataset().actions[0].any(dim=0).tolist() == [name != "lift" for name in ACTION_COLUMNS]


def test_zeros_for_an_absent_part_do_not_cover_another_column(lab, add, dataset):
    log = add() / "robot_data.csv"
    log.write_text(log.read_text().replace("base_pose_target", "other"))
    refusal = quarantine(lab, add)
    assert '`zero_columns = ["base_pose_target_*"]`' in refusal.remedy
    set_column(log, "lift", {0: ""})
    refusal = only(follow(lab, refusal), "action_cells_filled")
    assert (refusal.severity, dataset().meta["episodes"]) == ("error", ["ep_2"])
    assert '`zero_columns = ["base_pose_target_*", "lift"]`' in refusal.remedy


@pytest.mark.parametrize(("cell", "rule"), [("", "action_cells_filled"), (0, "action_rows_zero")])
def test_rows_that_no_command_reached_are_quarantined(lab, add, cell, rule):
    unwritten = dict.fromkeys(ACTION_COLUMNS, cell)
    edit_table(add() / "robot_data.csv", lambda rows: [row.update(unwritten) for row in rows[8:]])
    refusal = quarantine(lab, add)
    assert (refusal.rule, "in row 9" in refusal.cause) == (rule, True)


def test_log_without_any_action_column_is_quarantined(lab, add):
    edit_table(
        add() / "robot_data.csv", lambda rows: [row.pop(c) for row in rows for c in ACTION_COLUMNS]
    )
    assert quarantine(lab, add).rule == "no_action_columns"


def test_blank_text_and_infinite_cells_are_filled_only_on_request(lab, add, dataset):
    log = add() / "robot_data.csv"
    set_column(log, "lift", {0: "", 3: "0.5", 5: "7", 6: "oops", 9: "inf", 12: "1e39"})
    set_column(log, "left_hand_qpos_0", {3: "-inf", 4: ""})
    warning = only(follow(lab, quarantine(lab, add)), "action_cells_filled")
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


def test_stamps_that_jitter_out_of_order_still_match_the_nearest_frame(lab, add, dataset):
    swapped = {3: START_NS + 4 * 10**9 // 30, 4: START_NS + 3 * 10**9 // 30}
    set_column(add() / "wrist_left_index.csv", "img_recv_ts_ns", swapped)
    assert only(lab.build(ASSET), "log_out_of_order").path.endswith("wrist_left_index.csv")
    assert dataset().shown(0, 1) == [0, 4, 6, 9, 12]


@pytest.mark.parametrize(
    ("name", "column", "cells"),
    [
        ("robot_data.csv", "t1_ns", {7: START_NS + 1}),
        ("robot_data.csv", "frame_idx", {6: 1}),
        ("wrist_left_index.csv", "img_recv_ts_ns", {12: START_NS}),
    ],
)
def test_table_that_starts_over_is_quarantined(lab, add, name, column, cells):
    set_column(add() / name, column, cells)
    assert quarantine(lab, add).rule == "log_out_of_order"


@pytest.mark.parametrize("change", [list.reverse, lambda rows: rows.pop(4)])
def test_index_whose_rows_were_reordered_or_deleted_is_quarantined(lab, add, change):
    edit_table(add() / "wrist_left_index.csv", change)
    assert quarantine(lab, add).rule == "index_numbering"


def test_counter_that_skips_dropped_frames_is_only_a_warning(lab, add, dataset):
    set_column(add() / "wrist_left_index.csv", "frame_idx", {11: 13, 12: 14})
    assert only(lab.build(ASSET), "index_numbering").severity == "warning"
    assert dataset().shown(0, 1) == [0, 3, 6, 9, 12]


def test_match_across_a_gap_is_quarantined_past_the_configured_limit(lab, add):
    late = {row: START_NS + 250 * 10**6 + row * 10**9 // 30 for row in range(13)}
    set_column(add() / "wrist_right_index.csv", "img_recv_ts_ns", late)
    assert "one is 250 ms from it" in quarantine(lab, add).cause
    lab.configure("[yor]\nimg_size = 56\nmax_sync_gap_ms = 250\n")
    assert not lab.build(ASSET).found("camera_skew")
    assert lab.manifest(ASSET, "fold").episodes[0].facts["max_skew_ms"] == 250


def test_head_camera_that_stalls_is_quarantined(lab, add):
    set_column(add() / "robot_data.csv", "frame_idx", dict.fromkeys(range(1, 12), 1))
    refusal = quarantine(lab, add)
    assert (refusal.rule, refusal.path) == ("camera_skew", "raw/yor/fold/ep_1/odin.mp4")


def test_video_that_lost_its_first_keyframe_is_quarantined(lab, add):
    whole = numbered_video(lab.root / "whole.mp4", range(20), gop=4)
    with av.open(whole) as old, av.open(add() / "odin.mp4", "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in [packet for packet in old.demux(video=0) if packet.size][1:]:
            packet.stream = stream
            new.mux(packet)
    assert quarantine(lab, add).rule == "video_starts_late"


def test_clock_that_stands_still_while_the_head_camera_runs_is_quarantined(lab, add):
    log = add() / "robot_data.csv"
    set_column(log, "t1_ns", dict.fromkeys(range(6), START_NS))
    assert not lab.build(ASSET).found("clock_stalled")
    set_column(log, "t1_ns", {6: START_NS})
    assert "frame_idx moves by 6" in quarantine(lab, add).cause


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
