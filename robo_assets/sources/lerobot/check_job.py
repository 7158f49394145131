"""The unit of `lerobot_episodes`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robo_assets.core.plan import JobResult
from robo_assets.sources.lerobot.check_records import EpisodeGroup


class CheckEpisodes(EpisodeGroup):
    """Makes a list of CheckedEpisode, of the usable episodes; each other one has an error.

    The result is reused after a dataset is renamed, so a finding's `episode_id` is only the index.
    """

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.sources.lerobot.checking import check_episodes

        return check_episodes(self)
