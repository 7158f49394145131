"""What a trainer imports. Nothing here loads Dagster."""

from robo_assets.loaders.dataset import SampleError, SO100Dataset
from robo_assets.loaders.sampler import RunSampler

__all__ = ["RunSampler", "SO100Dataset", "SampleError"]
