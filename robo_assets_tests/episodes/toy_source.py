"""A whole new source: `raw/toy/<task>/<episode>.h5`, with a camera and the joints' targets."""

from robo_assets.core.recipe import Pipeline
from robo_assets.core.settings import Settings
from robo_assets.episodes.episode_table import EpisodeTable
from robo_assets.episodes.record import ACTION, Episode, Hdf5Signal, Hdf5Track
from robo_assets.formats.hdf5 import open_hdf5


class ToyEpisodes(EpisodeTable[Settings]):
    asset = "toy_episodes"
    description = "Each toy episode, checked."
    version = 1

    def describe(self, path):
        with open_hdf5(path) as file:
            steps, joints = file["targets"].shape
        return Episode(
            robot_type="toy",
            fps=10.0,
            num_steps=steps,
            signals={ACTION: Hdf5Signal(path=str(path), dim=joints, datasets=["targets"])},
            cameras=[Hdf5Track(camera="eye", path=str(path), count=steps, dataset="eye")],
        )


TOY = Pipeline("toy", "toy", "`<task>/<episode>.h5`", Settings, [ToyEpisodes()])
