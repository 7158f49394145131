"""Builds any number of partitions at once, so that the workers never wait for a commit."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue

from robo_assets.build.engine import Engine, open_engine
from robo_assets.build.execution.partition_build import Commit, PartitionBuilder, sweep_staging
from robo_assets.build.execution.progress import ProgressListener
from robo_assets.build.planning.inventory import Inventory, Partition, commit_groups
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.staleness import Assessment
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.catalog.refresh import refresh, refresh_or_warn
from robo_assets.catalog.snapshot_links import unlink_outputs
from robo_assets.core.errors import Cancelled
from robo_assets.records.publish import StagedOutputs

_MOST_COMMITS_AT_ONCE = 128
_POLL_SECONDS = 0.02


@dataclass
class _AssetBuild:
    """What passes between the build's threads and the run of one asset."""

    first_due: Partition | None = None
    decided: threading.Event = field(default_factory=threading.Event)
    commit: Commit | None = None
    opened: threading.Event = field(default_factory=threading.Event)
    finished: SimpleQueue[PartitionStatus | BaseException | None] = field(
        default_factory=SimpleQueue
    )
    settled: list[Partition] = field(default_factory=list)


class Build:
    """Runs units in the background. An asset's outputs stay staged until `results` is called.

    Call `results` for each of `assets`, in their order. The workers are therefore busy while
    Dagster is still loading, and go on with the next asset while it stores the last one's events.
    """

    def __init__(
        self,
        inventory: Inventory,
        selection: PartitionSelection,
        policy: Policy,
        engine: Engine,
        progress: ProgressListener,
        after_commits: Callable[[], object] = lambda: None,
    ) -> None:
        self.inventory = inventory
        self.assets = selection.needed()
        self.partitions: list[Partition] = []  # all that were looked at so far
        self.statuses: list[PartitionStatus] = []
        self._selection, self._policy = selection, policy
        self._engine, self._progress, self._after_commits = engine, progress, after_commits
        self._builds = {asset: _AssetBuild() for asset in self.assets}
        self._waiting_threads: set[int] = set()  # threads that only wait for their asset's run

    @contextmanager
    def running(self) -> Iterator["Build"]:
        thread = threading.Thread(target=self._work, name="build")
        thread.start()
        try:
            yield self
        finally:
            self.stop()
            thread.join()  # a commit that has begun is finished

    def stop(self) -> None:
        """Ends the workers. Any thread may call it."""
        self.inventory.stop.set()
        for build in self._builds.values():
            build.opened.set()
        self._engine.close()

    def first_due(self, asset: str) -> Partition | None:
        """Waits until a due partition is found, or all have been looked at."""
        self._builds[asset].decided.wait()
        return self._builds[asset].first_due

    def results(self, asset: str, commit: Commit | None) -> Iterator[PartitionStatus]:
        """Each partition's status, as it comes. `commit` may be None where there is no work."""
        build = self._builds[asset]
        build.commit = commit
        build.opened.set()
        while (item := build.finished.get()) is not None:
            if isinstance(item, BaseException):
                raise item
            self.statuses.append(item)
            yield item

    def _work(self) -> None:
        # An error has been reported by the time that it gets here.
        with suppress(BaseException), ThreadPoolExecutor(_MOST_COMMITS_AT_ONCE, "commit") as pool:
            for stage in self._selection.stages():
                with self._reporting():  # now, so that the others are stopped and not awaited
                    self._build_stage(stage, pool)
            if any(build.first_due for build in self._builds.values()):
                self._engine.close()  # its memory is needed no longer
                self._after_commits()

    def _build_stage(self, assets: Sequence[str], pool: ThreadPoolExecutor) -> None:
        under_way: set[Future[None]] = set()
        endings = []
        for asset in assets:
            partitions = self._selection.partitions(self.inventory, asset)
            self.partitions += partitions
            futures = []
            for together in commit_groups(partitions):
                # One thread looks at all, as several would mostly pass the GIL on at each `stat`.
                builder = self._builder(together)
                if not builder.has_work(group := builder.look(together)):
                    self._build_group(builder, group)
                    continue
                futures.append(pool.submit(self._build_group, builder, group))
                under_way.add(futures[-1])
                # Enough partitions are under way to fill the engine while others commit.
                while len(under_way) > 2 * self._engine.slots + 1 + len(self._waiting_threads):
                    done, under_way = wait(under_way, _POLL_SECONDS, FIRST_COMPLETED)
                    for future in done:
                        future.result()
            endings.append(pool.submit(self._end, asset, futures))
        for ending in endings:
            ending.result()

    def _builder(self, partitions: Sequence[Partition]) -> PartitionBuilder:
        if self.inventory.stop.is_set():
            raise Cancelled
        build = self._builds[partitions[0].asset]

        def starting() -> None:
            build.first_due = build.first_due or partitions[0]
            build.decided.set()

        def commit(staged: StagedOutputs) -> None:
            self._waiting_threads.add(threading.get_ident())
            build.opened.wait()
            self._waiting_threads.discard(threading.get_ident())
            if self.inventory.stop.is_set() or build.commit is None:
                raise Cancelled
            build.commit(staged)

        policy = self._selection.policy_for(partitions, self._policy)
        return PartitionBuilder(
            self.inventory, policy, self._engine, commit, self._progress, starting
        )

    def _build_group(self, builder: PartitionBuilder, group: Sequence[Assessment]) -> None:
        build = self._builds[group[0].partition.asset]
        with self._reporting():
            statuses = builder.build(group)
            if all(status.state in ("fresh", "removed") for status in statuses):
                build.settled += [assessment.partition for assessment in group]
            for status in statuses:
                build.finished.put(status)

    def _end(self, asset: str, futures: Sequence[Future[None]]) -> None:
        build = self._builds[asset]
        with self._reporting():
            for future in futures:
                future.result()
            sweep_staging(self.inventory, asset, build.settled)
        build.finished.put(None)
        build.decided.set()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """What stops the build reaches whoever waits for an asset."""
        try:
            yield
        except BaseException as cause:
            for build in self._builds.values():
                build.finished.put(cause)
                build.decided.set()
            raise


@contextmanager
def running_build(
    inventory: Inventory,
    selection: PartitionSelection,
    policy: Policy,
    progress: ProgressListener,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Build]:
    """A build on the engine that the arguments or the config choose. Refreshes the catalog last."""
    general = inventory.config.general
    scheduler = scheduler or (None if workers else general.scheduler)
    with suppress(OSError):  # without write access; the build says so if it has work
        unlink_outputs(inventory.home, progress.note)
    # It starts while Dagster stores the last events. If that fails, the second try says why.
    refresh_early = partial(refresh, inventory.home)
    try:
        with (
            closing(open_engine(workers or general.workers, scheduler, progress.note)) as engine,
            Build(inventory, selection, policy, engine, progress, refresh_early).running() as build,
        ):
            yield build
    finally:
        refresh_or_warn(inventory.home, progress.note)
