"""A whole check, of pictures and of signals: the largest value in any of an episode's streams."""

from robo_assets.checks.check import QUALITY, Check, Measure
from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.result import QualityResult
from robo_assets.core.findings import info
from robo_assets.core.rules import Rule
from robo_assets.episode.record import ACTION


class BrightestPixel:
    def __init__(self, fps):
        self.level = 0

    def see(self, thumbnail, frame):
        self.level = max(self.level, int(thumbnail.max()))

    def summary(self):
        return self.level


def of_camera(camera, level, data):
    return peak(camera.path, level)


def of_signals(data):
    if ACTION not in data.values:
        return QualityResult()
    return peak(data.episode.signals[ACTION].path, np.abs(data.values[ACTION]).max())


def peak(path, value):
    finding = info("peak_value", path, f"Its largest value is {value:g}.").measuring(value)
    return QualityResult({"peak": float(value)}, [finding])


CHECK = Check(
    version=1,
    measures=[Measure("peak", "DOUBLE", "The largest value of any pixel or action.")],
    rules=[Rule(QUALITY, "peak_value", "info", "The largest value of a stream.")],
    of_signals=of_signals,
    monitor=BrightestPixel,
    of_camera=of_camera,
)
