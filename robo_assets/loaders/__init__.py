"""What a trainer imports. Nothing here loads Dagster."""

from robo_assets.loaders.cache import CacheWarning
from robo_assets.loaders.dataset import LeftOutWarning, RobotDataset
from robo_assets.loaders.sample import SampleError
from robo_assets.loaders.sampler import RunSampler
from robo_assets.loaders.so100_dataset import SO100Dataset

__all__ = [
    "CacheWarning",
    "LeftOutWarning",
    "RobotDataset",
    "RunSampler",
    "SO100Dataset",
    "SampleError",
]
