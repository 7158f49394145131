"""A model for search that loads nothing. It reads the number that a sample's picture carries."""

import numpy as np

from robo_assets.api import searching
from robo_assets.samples.scene import read_number
from robo_assets.search import job

CONFIG = '[search]\nmodel = "model"\n'
_NUMBERS = 512


class NumberEncoder:
    """The text "17" fits the picture with that number, and no other."""

    def pictures(self, pictures):
        return np.eye(_NUMBERS, dtype=np.float32)[[read_number(one) for one in pictures]]

    def text(self, text):
        return np.eye(_NUMBERS, dtype=np.float32)[[int(text)]]


def turn_search_on(lab, monkeypatch, config=CONFIG):
    (lab.root / "model").mkdir(exist_ok=True)
    (lab.root / "model/config.json").write_text("{}")
    lab.configure(config)
    for module in (job, searching):
        monkeypatch.setattr(module, "encoder_of", lambda model: NumberEncoder())
