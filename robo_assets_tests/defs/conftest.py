import pytest

from robo_assets.config.loading import load_config
from robo_assets.defs.instance import open_instance
from robo_assets_tests import recordings
from robo_assets_tests.daemon import Daemon
from robo_assets_tests.dagster_storage import (  # noqa: F401
    empty_dagster_folder,
    quick_dagster_storage,
)


@pytest.fixture
def daemon(lab, monkeypatch):
    monkeypatch.setenv("ROBO_ASSETS_HOME", str(lab.root))
    lab.configure(recordings.SMALL)
    with open_instance(load_config(lab.home)) as instance:
        yield Daemon(lab, instance, monkeypatch)
