"""Runs the checks on one camera's pictures."""

from robo_assets.checks.check import EpisodeData, WatchedCamera
from robo_assets.checks.runner import Monitors, run_checks
from robo_assets.episode.record import STATE, Episode
from robo_assets_tests.streams import hdf5_signal


def assess(frames, positions=None, *, fps=None, camera="", simulated=False, state=None):
    monitors = Monitors(fps)
    for position in positions or range(len(frames)):
        monitors.see(frames[position], position)
    watched = WatchedCamera(
        name="eye",
        path="camera.mp4",
        fps=monitors.fps,
        summaries=monitors.summaries(),
        name_in_file=camera,
        frames=range(len(frames)),
    )
    episode = Episode(streams=[hdf5_signal(STATE, "episode.h5", STATE)])
    values = {} if state is None else {STATE: state}
    return run_checks(EpisodeData(episode, values, is_simulated=simulated), [watched])
