import av
import numpy as np
import pytest

from robo_assets.samples.scene import draw, joints
from robo_assets.samples.video import write_video
from robo_assets_tests.checks.cameras import assess

LIVE = [draw(number, 48, 64) for number in range(120)]
DARK = np.random.default_rng(0).integers(0, 20, (48, 64, 3), dtype=np.uint8)


def said(assessment):
    return [(found.rule, found.severity) for found in assessment.findings]


def decoded(path):
    with av.open(path) as video:
        return [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]


def test_live_camera_raises_nothing():
    result = assess(LIVE)
    assert result.facts == {"black_share": 0, "frozen_share": 0}
    assert not result.findings


def test_black_camera_is_reported_once_and_not_also_as_frozen():
    result = assess(LIVE[:30] + [DARK] * 90, camera="wrist")
    assert said(result) == [("black_camera", "warning")]
    assert result.facts["black_share"] == 0.75
    assert "wrist is black in 90 of the 120" in result.findings[0].cause
    assert "frame 30" in result.findings[0].cause


def test_one_black_frame_at_the_start_is_only_worth_knowing():
    assert said(assess([DARK, *LIVE])) == [("black_camera", "info")]


def test_dim_and_pure_red_pictures_are_not_black():
    assert not assess([frame // 6 for frame in LIVE]).findings
    assert assess([frame * np.uint8([1, 0, 0]) for frame in LIVE]).facts["black_share"] == 0


@pytest.mark.parametrize(("codec", "gop"), [("h264", 250), ("h264", 15), ("av1", 2), ("mpeg4", 12)])
@pytest.mark.parametrize("stride", [1, 3])
def test_freeze_is_found_through_lossy_video_and_its_keyframes(tmp_path, codec, gop, stride):
    write_video(tmp_path / "a.mp4", LIVE[:20] + [LIVE[20]] * 85 + LIVE[105:], codec=codec, gop=gop)
    result = assess(decoded(tmp_path / "a.mp4"), range(0, 120, stride))
    assert said(result) == [("frozen_camera", "warning")]
    assert 0.55 < result.facts["frozen_share"] < 0.72


def test_freeze_is_judged_in_seconds():
    frames = LIVE[:40] + [LIVE[40]] * 21 + LIVE[61:]
    assert not assess(frames, fps=30).findings
    assert "from frame 40 to 60" in assess(frames, fps=10).findings[0].cause


@pytest.mark.parametrize("repeats", [3, 6, 10])
def test_slow_camera_that_repeats_frames_is_not_frozen(repeats):
    result = assess([LIVE[number - number % repeats] for number in range(120)])
    assert not result.findings
    assert result.facts["frozen_share"] == pytest.approx(1 - 1 / repeats, abs=0.03)


def test_three_sampled_frames_tell_a_frozen_camera_from_a_live_one():
    assert said(assess([LIVE[0]] * 30, [0, 15, 29])) == [("frozen_camera", "warning")]
    assert not assess(LIVE, [0, 60, 119]).findings


def test_few_keyframes_of_different_quality_still_show_a_freeze(tmp_path):
    write_video(tmp_path / "a.mp4", [draw(7, 120, 160)] * 90, gop=2)
    assert said(assess(decoded(tmp_path / "a.mp4"), [0, 44, 88])) == [("frozen_camera", "warning")]


@pytest.mark.parametrize(("first_motion", "rules"), [(80, []), (20, ["frozen_camera"])])
def test_still_picture_is_excused_until_the_robot_starts(first_motion, rules):
    state = joints([max(step, first_motion) for step in range(120)])
    result = assess([LIVE[80]] * 80 + LIVE[80:], state=state)
    assert [found.rule for found in result.findings if found.camera] == rules
    assert result.facts["frozen_share"] > 0.6


@pytest.mark.parametrize("reading", [0.5, np.nan])
def test_state_that_never_moves_excuses_nothing(reading):
    result = assess([LIVE[80]] * 80 + LIVE[80:], state=np.full((120, 6), reading))
    assert said(result) == [("frozen_camera", "warning")]


def test_frame_shown_twice_counts_once():
    assert assess(LIVE, [0, 0, 0, 1, 1, 2]).facts["frozen_share"] == 0


def test_rendered_pictures_give_info_only():
    assert said(assess([LIVE[0]] * 30, simulated=True)) == [("frozen_camera", "info")]


def test_no_frames_give_no_facts():
    assert assess([]).facts == {}


def test_real_cameras_raise_nothing(shared):
    videos = sorted((shared / "real/raw").rglob("*.mp4"))[::4]
    assert videos
    assert [found for video in videos for found in assess(decoded(video)).findings] == []
