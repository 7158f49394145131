"""Builds many partitions at once, so that the workers never wait for a commit."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import replace
from queue import SimpleQueue

from robo_assets.building.attempt import Watcher
from robo_assets.building.builder import Builder, Report, assess_group
from robo_assets.building.policy import Policy
from robo_assets.building.survey import Partition, Survey, groups
from robo_assets.building.wanted import Wanted
from robo_assets.core.errors import Cancelled
from robo_assets.engine import GROWTH_SECONDS, Engine

_MOST_COMMITS_AT_ONCE = 128
_PARKING_SECONDS = 0.02


class BulkBuild:
    """Works in the background from `running` on. Nothing is published before `open_run`."""

    def __init__(
        self, survey: Survey, wanted: Wanted, policy: Policy, engine: Engine, watcher: Watcher
    ) -> None:
        self.survey = survey
        self.reports: list[Report] = []
        self.is_complete = False
        self._wanted = wanted
        self._run_id = ""
        self._run_open = threading.Event()
        self._parked: set[int] = set()  # threads that only wait for the run to open
        self._decided = threading.Event()
        self._has_work = False
        self._settled: list[Partition] = []
        self._finished: SimpleQueue[Report | BaseException | None] = SimpleQueue()
        self._builder = Builder(survey, policy, engine, self._await_run, watcher, self._starting)

    @contextmanager
    def running(self) -> Iterator["BulkBuild"]:
        thread = threading.Thread(target=self._work, name="build")
        thread.start()
        try:
            yield self
        finally:
            self.survey.stop.set()
            self._run_open.set()
            self._builder.engine.close()
            thread.join()  # a commit that has begun is finished

    def has_work(self) -> bool:
        """Waits until the first due partition is found, or all have been looked at."""
        self._decided.wait()
        return self._has_work

    def open_run(self, run_id: str) -> None:
        self._run_id = run_id
        self._run_open.set()

    def results(self) -> Iterator[Report]:
        """Each partition's report, as it comes."""
        while (item := self._finished.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            self.reports.append(item)
            yield item
        self.is_complete = True

    def _starting(self) -> None:
        self._has_work = True
        self._decided.set()

    def _await_run(self) -> str:
        self._parked.add(threading.get_ident())
        self._run_open.wait()
        self._parked.discard(threading.get_ident())
        if self.survey.stop.is_set():
            raise Cancelled
        return self._run_id

    def _work(self) -> None:
        try:
            seen: list[Partition] = []
            for stage in self._wanted.stages():
                lists = [self._wanted.partitions(self.survey, asset) for asset in stage]
                seen += [partition for found in lists for partition in found]
                self._build_all([group for found in lists for group in groups(found)])
            for asset in self._wanted.needed():
                self._builder.sweep(asset, self._settled)
            self._wanted.require_matched(seen)
            self._finished.put(None)
        except BaseException as cause:
            self._finished.put(cause)
        finally:
            self._decided.set()

    def _build_all(self, commits: Sequence[Sequence[Partition]]) -> None:
        under_way: set[Future[None]] = set()

        def make_room(limit: Callable[[], int]) -> None:
            while len(under_way) > limit():
                patience = GROWTH_SECONDS if self._run_open.is_set() else _PARKING_SECONDS
                for future in wait(under_way, patience, FIRST_COMPLETED).done:
                    under_way.remove(future)
                    future.result()

        engine = self._builder.engine
        with ThreadPoolExecutor(_MOST_COMMITS_AT_ONCE, thread_name_prefix="commit") as pool:
            try:
                for partitions in commits:
                    # Enough partitions are under way to fill the engine while others commit.
                    make_room(lambda: 2 * engine.slots + 1 + len(self._parked))
                    under_way.add(pool.submit(self._build_one, partitions))
                make_room(lambda: 0)
            except BaseException as cause:
                self._finished.put(cause)  # now, so that the others are stopped and not awaited
                self._decided.set()
                raise

    def _build_one(self, partitions: Sequence[Partition]) -> None:
        builder = self._builder
        if self.survey.stop.is_set():
            raise Cancelled
        builder = replace(builder, policy=self._wanted.policy_for(partitions, builder.policy))
        reports = builder.build(assess_group(self.survey, partitions, builder.policy))
        if all(report.outcome in ("fresh", "built", "removed") for report in reports):
            self._settled += partitions
        for report in reports:
            self._finished.put(report)
