"""Sets that cannot become a sound LeRobot dataset."""

from pathlib import Path

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.names import some
from robo_assets.exports.lerobot.metadata import TOLERANCE_SECONDS
from robo_assets.sets.index import SetIndex


def require_even_float32_clock(index: SetIndex, root: Path) -> None:
    """lerobot 0.3.3 refuses a whole dataset for one step that is off."""
    longest = max(member.num_steps for member in index.episodes)
    stamps = (np.arange(longest) / index.fps).astype(np.float32)
    is_off = np.abs(np.diff(stamps) - np.float32(1 / index.fps)) > TOLERANCE_SECONDS
    if is_off.any():
        most = int(is_off.argmax()) + 1
        too_long = [member for member in index.episodes if member.num_steps > most]
        cause = (
            f"lerobot 0.3.3 cannot open an episode of over {most:,} steps at {index.fps:g} fps, as "
            f"its float32 timestamps grow too coarse: {some([m.episode.id for m in too_long])}."
        )
        remedy = "Export to lerobot_v3, or leave such episodes out, or keep a shorter range."
        raise BadInput("episode_too_long", root, cause, remedy)
