"""Bounds beyond which a rate or a size is a mistake, and would only exhaust the machine."""

MIN_FPS, MAX_FPS = 0.1, 10_000
RATES = f"from {MIN_FPS:g} to {MAX_FPS:,}"  # for messages

MAX_STEPS = 1_000_000  # of an episode
MAX_DIM = 4096  # of a state or an action
MAX_COLUMN_DIM = 65_535  # of a further column, such as a point cloud
MAX_VALUES = 20_000_000  # of one of an episode's signals
MAX_PNG_PIXELS = 8192 * 8192


def is_rate(fps: object) -> bool:
    return isinstance(fps, int | float) and not isinstance(fps, bool) and MIN_FPS <= fps <= MAX_FPS
