"""The user's own transforms, which a set names in `transforms`.

Only `loading.py` imports a transform, and only in a worker's unit. A home's `definitions` are
found and allowed by the same code.
"""

from robo_assets.sets.user_transforms.interface import EpisodeSignals, Signal, Transform

__all__ = ["EpisodeSignals", "Signal", "Transform"]
