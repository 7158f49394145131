"""The names in a patch-policy dataset."""

OBSERVATIONS_GLOB = "obses/episode_*.pth"

# The two files of an episode's unit.
UNIT_OBSERVATIONS = "observations"  # uint8 (T, views, S, S, 3)
UNIT_STEPS = "steps"  # {"actions": float32 (T, 58), "frames": int64 (views, T)}


def observations_name(position: int) -> str:
    return OBSERVATIONS_GLOB.replace("*", f"{position:05d}")
