"""Runs `status` and `build` as processes of their own, so that the page's pictures keep coming."""

import json
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from robo_assets.build.execution.progress import PROGRESS_MARK
from robo_assets.core.errors import RoboAssetsError
from robo_assets.pipelines import SETS
from robo_assets.records import manifests
from robo_assets.review.live_catalog import LiveCatalog, records
from robo_assets.review.output_places import asset_title, output_title, places

_STATUS_SECONDS = 20  # raw files may change while no record does
_MOST_LINES = 400


@dataclass
class _Run:
    process: "subprocess.Popen[str]"
    started_at: datetime
    lines: list[str] = field(default_factory=list)
    units: dict[str, tuple[int, int]] = field(default_factory=dict)  # by asset: done, planned
    exit_status: int | None = None

    def follow(self) -> None:
        assert self.process.stdout
        with self.process:
            for line in self.process.stdout:
                if line.startswith(PROGRESS_MARK):
                    asset, done, planned = line.removeprefix(PROGRESS_MARK).split()
                    self.units = self.units | {asset: (int(done), int(planned))}
                else:
                    self.lines.append(line.rstrip())
        self.exit_status = self.process.returncode


class Builds:
    def __init__(self, catalog: LiveCatalog) -> None:
        self._catalog, self._home = catalog, catalog.home
        self._run: _Run | None = None
        self._starting, self._looking = threading.Lock(), threading.Lock()
        self._status: tuple[object, float, list[dict[str, Any]]] = (None, 0, [])

    def not_fresh(self) -> list[dict[str, Any]]:
        """The rows of `status` that need attention."""
        with self._looking:
            config, run = self._home.config_file, self._run
            state = self._catalog.state(), config.exists() and config.stat().st_mtime_ns
            state_then, seen_at, rows = self._status
            if state_then != (now := (state, run and run.exit_status)) or (
                time.monotonic() > seen_at + _STATUS_SECONDS
            ):
                process = self._start("status", "--format", "json", stderr=subprocess.PIPE)
                printed, complaint = process.communicate()
                if process.returncode:
                    raise RoboAssetsError(complaint.strip().removeprefix("error: "))
                rows = [row for row in json.loads(printed) if row["state"] != "fresh"]
                for row in rows:
                    row["title"] = output_title(row["asset"], row["partition"])
                self._status = now, time.monotonic(), rows
            return rows

    def start(self, set_name: str = "") -> dict[str, bool]:
        """Unless this page's build is running. With a set's name, other sets stay as they are."""
        chosen = [*SETS.assets, f"--partition={set_name}"] if set_name else []
        with self._starting:
            was_running = self._run is not None and self._run.exit_status is None
            if not was_running:
                process = self._start(
                    "build", *chosen, "--progress-lines", stderr=subprocess.STDOUT
                )
                self._run = _Run(process, datetime.now(UTC))
                threading.Thread(target=self._run.follow, daemon=True).start()
        return {"was_running": was_running}

    def stop(self) -> None:
        """As Ctrl-C does: a commit that has begun is finished."""
        if self._run:
            self._run.process.terminate()
            self._run.process.wait()

    def progress(self) -> dict[str, Any] | None:
        if (run := self._run) is None:
            return None
        status = run.exit_status
        return {
            "exit_status": status,
            "units": [(asset_title(asset), *counts) for asset, counts in run.units.items()],
            "lines": run.lines[-_MOST_LINES:],
            "changes": [] if status is None else self._changes(run.started_at),
        }

    def _changes(self, since: datetime) -> list[dict[str, Any]]:
        """Each output that was built, with its episodes and frames before and after."""
        query = """
            SELECT asset, partition_key, folder, summary->'episodes' AS episodes,
                summary->'frames' AS frames,
                lag(summary->'episodes') OVER builds AS episodes_before,
                lag(summary->'frames') OVER builds AS frames_before
            FROM materializations
            WHERE asset NOT IN (SELECT asset FROM stored.assets WHERE is_episode_table)
            WINDOW builds AS (PARTITION BY asset, partition_key ORDER BY finished_at)
            QUALIFY is_current AND finished_at >= $since::TIMESTAMPTZ ORDER BY finished_at
        """
        with self._catalog.cursor() as catalog:
            changes = records(catalog, query, since=since.isoformat())
        for change in changes:
            asset, key = change["asset"], change["partition_key"]
            manifest = manifests.current(self._home, asset, key) if asset in SETS.assets else None
            change["title"] = output_title(asset, key)
            change["places"] = places(self._home, manifest) if manifest else []
        return changes

    def _start(self, *arguments: str, stderr: int) -> "subprocess.Popen[str]":
        command = [sys.executable, "-P", "-m", "robo_assets", *arguments]
        return subprocess.Popen(
            [*command, "--home", str(self._home.root)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            errors="replace",
        )
