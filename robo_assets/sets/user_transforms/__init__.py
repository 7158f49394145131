"""The user's own transforms, which a set names in `transforms`.

Only `loading.py` imports a user's code, and only a worker's unit calls it.
"""

from robo_assets.sets.user_transforms.interface import EpisodeSignals, Signal, Transform

__all__ = ["EpisodeSignals", "Signal", "Transform"]
