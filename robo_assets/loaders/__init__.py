"""What a trainer imports. Nothing here loads Dagster."""

from robo_assets.loaders.cache import CacheWarning
from robo_assets.loaders.dataset import RobotDataset, SampleError, SO100Dataset
from robo_assets.loaders.sampler import RunSampler

__all__ = ["CacheWarning", "RobotDataset", "RunSampler", "SO100Dataset", "SampleError"]
