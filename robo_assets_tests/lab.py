"""A temporary home, and the ways in which tests drive it."""

import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from click.testing import CliRunner

import robo_assets
from robo_assets.build.engine.worker import sendable
from robo_assets.build.execution.progress import ProgressListener
from robo_assets.build.execution.scheduler import Build
from robo_assets.build.planning.inventory import Inventory
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.status import statuses
from robo_assets.cli import main
from robo_assets.core.home import Home
from robo_assets.records import manifests
from robo_assets.records.publish import publish

COMMAND = [sys.executable, "-m", "robo_assets"]


def commit(staged):
    """What an IO manager does with staged outputs."""
    publish(staged, "test-run")


class DirectCommits:
    """Stands in for a command's Dagster runs."""

    def materialize(self, build, first):
        list(build.results(first.asset, commit))

    def check_after(self, build):
        pass


class InlineEngine:
    """Runs calls in this process, one at a time, after the pickling that a worker needs."""

    slots = 1
    spans_hosts = False

    def __init__(self):
        self.calls = []
        self._turn = Lock()

    def require_access(self, folder, raw):
        pass

    def submit(self, call, **limits):
        future = Future()
        with self._turn:
            self.calls.append(call)
            try:
                future.set_result(pickle.loads(pickle.dumps(call))())
            except Exception as raised:
                future.set_exception(pickle.loads(pickle.dumps(sendable(raised))))
        return future

    def close(self):
        pass


@dataclass
class Built:
    reports: list
    calls: list  # every UnitCall and FeedCall that ran; `.job` is the recipe's

    @property
    def outcomes(self):
        """{"asset/key": "built" | "fresh" | "failed" | …}"""
        return {str(report.partition): report.outcome for report in self.reports}

    @property
    def findings(self):
        return [finding for report in self.reports for finding in report.findings]

    @property
    def units_run(self):
        return sum(report.units_run for report in self.reports)

    def found(self, rule):
        return [finding for finding in self.findings if finding.rule == rule]


class Lab:
    def __init__(self, root):
        self.home = Home.at(root)
        self.root = self.home.root
        self.raw = self.root / "raw"
        self.out = self.root / "out"

    @classmethod
    def create(cls, root):
        lab = cls(root)
        lab.raw.mkdir(parents=True)
        return lab

    def copy_to(self, other):
        """Fills another Lab's home with this one, which is quicker than building it again."""
        shutil.copytree(self.root, other.root, symlinks=True, dirs_exist_ok=True)
        return other

    def configure(self, toml):
        self.home.config_file.write_text(toml)

    def build(self, *assets, keys=(), engine=None, **policy):
        """As `robo-assets build`, without Dagster or worker processes. Keywords are Policy's."""
        policy.setdefault("reset_overrides", not policy.get("automatic"))
        engine = engine or InlineEngine()
        inventory = Inventory.of(self.home)
        selection = PartitionSelection(assets, keys).resolved(inventory.config)
        build = Build(inventory, selection, Policy(**policy), engine, ProgressListener())
        with build.running():
            reports = [one for asset in build.assets for one in build.results(asset, commit)]
        selection.require_matched(build.partitions)
        built = Built(reports, getattr(engine, "calls", []))
        assert not built.found("internal_error"), built.found("internal_error")[0].message
        return built

    def status(self):
        """{"asset/key": state}, as `robo-assets status` shows them."""
        return {str(one.partition): one.state for one in statuses(Inventory.of(self.home))}

    def manifest(self, asset, key):
        return manifests.current(self.home, asset, key)

    def sql(self, query, *parameters):
        with robo_assets.open_catalog(self.root) as catalog:
            return catalog.execute(query, list(parameters)).fetchall()

    def cli(self, *arguments, home=True):
        """The real command, in this process. Gives `.exit_code`, `.stdout` and `.stderr`."""
        environment = {"ROBO_ASSETS_HOME": str(self.root) if home else None}
        words = [str(word) for word in arguments]
        return CliRunner().invoke(main, words, env=environment, catch_exceptions=False)

    def spawn(self, *arguments, **options):
        """The real command, as a process of its own."""
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = os.environ | {"ROBO_ASSETS_HOME": str(self.root)} | options.pop("env", {})
        words = [*COMMAND, *map(str, arguments)]
        return subprocess.Popen(words, env=environment, **defaults | options)


def tree(folder):
    """Every file below `folder`, hidden ones too: {relative path: bytes}."""
    folder = Path(folder)
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
