"""`check_episode` holds a new source's files to what the source has said of them."""

import pytest

from robo_assets.checks.reading import check_episode
from robo_assets.core.errors import BadInput
from robo_assets.episode.record import ACTION, Episode
from robo_assets.episode.stream import Locator, Stream, camera_stream
from robo_assets.readers.csv import CsvColumns
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.video_file import VideoFile
from robo_assets.samples.scene import draw
from robo_assets.samples.video import write_video


def checked(folder, rows, frames):
    (folder / "joints.csv").write_text("\n".join(["a,b", *rows]) + "\n")
    write_video(folder / "eye.mp4", (draw(number, 48, 64) for number in range(frames)))
    joints = Locator.of(folder / "joints.csv", CsvColumns(["a", "b"]))
    eye = camera_stream("eye", Locator.of(folder / "eye.mp4", VideoFile()), count=3)
    episode = Episode(fps=30, num_steps=3, streams=[Stream(name=ACTION, data=joints), eye])
    return check_episode(EpisodeReader(), episode)


ROWS = ["0,1", "1,2", "2,3"]


@pytest.mark.parametrize(
    ("rows", "said"),
    [(ROWS[:2], "2 rows of action, and the episode has 3"), (["0,1", "1,", "2,3"], "at step 1")],
)
def test_a_signal_that_lacks_a_value_is_refused(tmp_path, rows, said):
    with pytest.raises(BadInput, match=said):
        checked(tmp_path, rows, frames=3)


@pytest.mark.parametrize(("frames", "severities"), [(2, ["error"]), (3, []), (6, ["warning"])])
def test_a_video_of_another_length_is_told_of(tmp_path, frames, severities):
    episode, quality = checked(tmp_path, ROWS, frames)
    found = [finding for finding in quality.findings if finding.camera == "eye"]
    assert [finding.severity for finding in found] == severities
    assert list(episode.broken_cameras) == (["eye"] if frames < 3 else [])
    assert len(quality.facts["trajectory_hash"]) == 32
