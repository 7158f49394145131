"""Made-up recordings, for the demo, the tests and the benchmarks."""

from importlib import import_module
from pathlib import Path

_MODULE_BY_SOURCE = {
    "mimicgen": "mimicgen",
    "keygrip": "clips",
    "yor": "yor",
    "strips": "strips",
    "lerobot": "lerobot",
}


def write_samples(raw: Path) -> None:
    """Fills a home's `raw/` folder."""
    for source, module in _MODULE_BY_SOURCE.items():
        import_module(f"{__name__}.{module}").write_sample(raw / source)
