"""Spares the tests about Dagster what its real SQLite storage would do over and over."""

import shutil
from functools import cache

import pytest
import sqlalchemy
from dagster._core.storage.runs.sqlite import sqlite_run_storage

from robo_assets.config.loading import load_config
from robo_assets.defs import instance
from robo_assets_tests.lab import Lab


@pytest.fixture(scope="session")
def empty_dagster_folder(tmp_path_factory):
    config = load_config(Lab.create(tmp_path_factory.mktemp("dagster") / "home").home)
    with instance.open_instance(config):
        pass
    return config.dagster_folder


@pytest.fixture(autouse=True)
def quick_dagster_storage(empty_dagster_folder, monkeypatch):
    """Creating its tables takes a second, and each new SQL engine compiles its queries anew."""
    open_folder = instance._instance

    def open_a_copy(config):
        if not config.dagster_folder.exists():
            shutil.copytree(empty_dagster_folder, config.dagster_folder)
        return open_folder(config)

    monkeypatch.setattr(instance, "_instance", open_a_copy)
    monkeypatch.setattr(sqlite_run_storage, "create_engine", cache(sqlalchemy.create_engine))
