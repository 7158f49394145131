"""Against a real `dask scheduler` and `dask worker` processes, all on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest

import robo_assets
from robo_assets.build.engine import EngineUnusable, TimedOut, dask, dask_worker
from robo_assets.build.engine.dask import DaskEngine
from robo_assets.core.errors import Cancelled
from robo_assets.core.inputs import RawFile
from robo_assets.records import manifests
from robo_assets.records.unit_calls import RemoteCall, Unshared
from robo_assets.samples import rlds, zarr
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests import meddling, mishaps
from robo_assets_tests.faults import assert_as_from_scratch, litter, until
from robo_assets_tests.lab import Lab, tree
from robo_assets_tests.meddling import Meddling, is_about, write_clips, write_strips

distributed = pytest.importorskip("distributed", reason="needs pip install 'robo-assets[dask]'")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
CALM = {
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "2s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "10s",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


def copy_code(folder):
    """The workers' own copy of the package, as another machine has."""
    for package in (robo_assets, sys.modules["robo_assets_tests"]):
        source = Path(package.__path__[0])
        shutil.copytree(source, folder / source.name, ignore=shutil.ignore_patterns("test_*"))
    return folder


class Cluster:
    def __init__(self, folder, code):
        self._folder, self.code = folder, code
        self._workers = []
        file = folder / "scheduler.json"
        self.scheduler = self._start(["scheduler", "--port", "0", "--scheduler-file", file], code)
        until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self._client = distributed.Client(self.address, set_as_default=False)

    def _start(self, arguments, code, before=()):
        with open(self._folder / "log", "a") as log:
            return subprocess.Popen(
                [*before, sys.executable, "-m", "dask", *arguments, *LOOPBACK],
                cwd=self._folder,
                env=os.environ | CALM | {"PYTHONPATH": str(code), "TMPDIR": str(self._folder)},
                stdout=log,
                stderr=log,
            )

    @property
    def workers(self):
        return [worker for worker in self._workers if worker.poll() is None]

    def add_worker(self, code=None, before=()):
        arguments = ["worker", self.address, "--nthreads", "1", "--no-nanny"]
        self._workers.append(self._start(arguments, code or self.code, before))
        return self._workers[-1]

    def settle(self):
        until(lambda: len(self._client.nthreads()) == len(self.workers), pause=0.2)

    def keep(self, count):
        while len(self.workers) < count:
            self.add_worker()

    @contextmanager
    def odd_worker(self, **how):
        worker = self.add_worker(**how)
        try:
            self.settle()
            yield
        finally:
            worker.kill()
            worker.wait()

    def build(self, lab, meddle=lambda call: None, **options):
        return lab.build(engine=Meddling(meddle, DaskEngine(self.address)), **options)

    def close(self):
        self._client.close()
        for process in (*self._workers, self.scheduler):
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    folder = copy_code(tmp_path_factory.mktemp("code"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dask_worker, "_PACKAGE", folder / "robo_assets")  # the checkout may be edited
        dask_worker.versions.cache_clear()
        yield folder
    dask_worker.versions.cache_clear()


@pytest.fixture(scope="module")
def started(tmp_path_factory, code):
    with closing(Cluster(tmp_path_factory.mktemp("cluster"), code)) as cluster:
        yield cluster


@pytest.fixture
def cluster(started):
    started.keep(2)
    started.settle()
    return started


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def gate(tmp_path):
    (tmp_path / "gate").mkdir()
    yield tmp_path / "gate"
    (tmp_path / "gate/open").touch()


def test_cluster_without_workers_is_waited_for_and_followed_as_it_grows(started, lab, gate):
    for worker in started.workers:
        worker.kill()
        worker.wait()
    started.settle()
    write_clips(lab, episodes=4)
    notes = []
    engine = DaskEngine(started.address, notes.append)
    held = Meddling(lambda call: partial(mishaps.after, call, partial(mishaps.hold, gate)), engine)
    with ThreadPoolExecutor(1) as pool, closing(engine):
        build = pool.submit(lab.build, engine=held)
        until(lambda: notes or build.done())
        started.keep(2)
        until(lambda: (len(os.listdir(gate)), engine.slots) == (2, 2) or build.done())
        (gate / "open").touch()
        assert build.result().outcomes == {"clip_cache/t0": "built"}
    assert notes == [f"waiting for a worker to join the Dask scheduler at {started.address}"]
    workers = {int(path.name.split("-")[1]) for path in gate.glob("held-*")}
    assert workers == {worker.pid for worker in started.workers}  # within one partition


def test_outputs_of_all_five_kinds_are_those_of_a_local_build(cluster, lab):
    write_clips(lab, tasks=2)
    write_strips(lab)
    meddling.write_yor(lab)
    meddling.write_campaign(lab)
    SampleDataset().write(lab.raw / "lerobot/a/b")
    built = cluster.build(lab)
    assert set(built.outcomes.values()) == {"built"}
    assert len({report.partition.asset for report in built.reports}) == 9
    assert_as_from_scratch(lab)


def test_exports_and_caches_are_those_of_a_local_build(cluster, lab):
    SampleDataset(version="v3.0", gop=4).write(lab.raw / "lerobot/a/b")
    lab.configure(
        '[sets.s]\nexport = ["lerobot_v3", "lerobot_v21"]\ncache = "lossless"\n'
        '[sets.variants.x]\nfps = 15\ncache = "jpeg"'
    )
    assert set(cluster.build(lab).outcomes.values()) == {"built"}
    assert_as_from_scratch(lab)


def test_rlds_and_zarr_are_read_and_written_as_in_a_local_build(cluster, lab):
    rlds.write_rlds(lab.raw / "rlds/wipe", {"train": [[rlds.arm_episode(4)]]})
    zarr.write_replay_buffer(lab.raw / "zarr/push.zarr", [zarr.arm_episode(4, seed=1)])
    lab.configure(
        '[sets.s]\nexport = ["rlds", "zarr"]\nrecorded_fps = 10\ntask = "Push."\n'
        'cameras = { scene = "im*" }'
    )
    assert set(cluster.build(lab).outcomes.values()) == {"built"}
    assert_as_from_scratch(lab)


def test_workers_read_a_bucket_themselves(started, bucket, lab, tmp_path):
    bucket.upload(SampleDataset(lengths=(6,) * 8).write(tmp_path / "pick"), "raw/pick")
    shutil.rmtree(tmp_path / "pick")
    lab.configure(f'[lerobot]\nraw = "{bucket.uri}/raw"\n[sets.s]\nexport = ["lerobot_v3"]')
    (tmp_path / "cluster").mkdir()
    with closing(Cluster(tmp_path / "cluster", started.code)) as own:
        for name in "ab":  # as on two machines, each has a cache of its own
            own.add_worker(before=["env", f"ROBO_ASSETS_DOWNLOADS={tmp_path / name}"])
        own.settle()
        built = own.build(lab)
    assert set(built.outcomes.values()) == {"built"}, built.findings

    def has_videos(cache):
        return any(b"ftyp" in content[:8] for content in tree(tmp_path / cache).values())

    assert [has_videos(cache) for cache in ("a", "b", "downloads")] == [True, True, False]
    assert_as_from_scratch(lab)


def test_cluster_of_these_tests_listens_only_on_loopback(cluster):
    processes = [psutil.Process(one.pid) for one in (cluster.scheduler, *cluster.workers)]
    sockets = [one for process in processes for one in process.net_connections()]
    assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}


def test_two_builds_at_once_share_the_cluster(cluster, lab, tmp_path):
    other = Lab.create(tmp_path / "other")
    for one in (lab, other):
        write_strips(one)
    with ThreadPoolExecutor(3) as pool:
        builds = list(pool.map(cluster.build, [lab, lab, other]))
    assert sum(built.units_run for built in builds) == 6
    assert tree(lab.out) == tree(other.out)
    assert_as_from_scratch(lab)


def test_files_get_the_umask_of_the_build_and_not_of_the_worker(cluster, lab):
    write_clips(lab, episodes=1)
    before = os.umask(0o007)
    try:
        cluster.build(lab)
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in lab.out.rglob("*.pt")} == {0o660}


def test_unit_that_always_crashes_is_named_and_costs_no_dask_worker(cluster, lab):
    write_clips(lab)
    built = cluster.build(lab, lambda call: is_about(call, "episode_1") and mishaps.segfault)
    assert [one.path for one in built.found("decoder_crash")] == ["raw/keygrip/t0/episode_1"]
    assert built.outcomes == {"clip_cache/t0": "built"} and len(cluster.workers) == 2


def test_scheduler_in_the_config_serves_runs_from_the_ui_and_sensors(cluster, lab, monkeypatch):
    import dagster as dg

    from robo_assets.definitions import defs
    from robo_assets.defs.partitions import partitions_name

    write_clips(lab, tasks=2, episodes=1)
    lab.configure(f'scheduler = "{cluster.address}"\nsettle_seconds = 0\n{meddling.SMALL}')
    monkeypatch.setenv("ROBO_ASSETS_HOME", str(lab.root))
    sent, real = [], DaskEngine.submit
    monkeypatch.setattr(DaskEngine, "submit", lambda *a, **k: sent.append(a) or real(*a, **k))
    with dg.DagsterInstance.ephemeral() as instance:
        instance.add_dynamic_partitions(partitions_name("clip_cache"), ["t0", "t1"])
        selection = [dg.AssetKey("clip_cache")]
        defs.resolve_implicit_global_asset_job_def().execute_in_process(
            instance=instance, asset_selection=selection, partition_key="t0"
        )
        assert len(sent) == 1
        job = defs.resolve_job_def("build_clip_cache")
        job.execute_in_process(instance=instance, partition_key="t1")
    assert len(sent) == 2 and set(lab.status().values()) == {"fresh"}


def test_worker_with_another_version_gets_one_error_also_if_it_joins_late(
    cluster, lab, tmp_path, gate
):
    write_clips(lab, tasks=3, episodes=1)
    other = copy_code(tmp_path / "other")
    with open(other / "robo_assets/__init__.py", "a") as file:
        file.write("# An edit.\n")
    (other / "robo_assets-0.0.7.dist-info").mkdir()
    (other / "robo_assets-0.0.7.dist-info/METADATA").write_text("Name: robo-assets\nVersion: 0.0.7")
    with closing(DaskEngine(cluster.address)) as early:
        early.require_access(tmp_path, lab.raw)
        with cluster.odd_worker(code=other):
            result = lab.cli("build", "--scheduler", cluster.address)
            futures = [early.submit(partial(mishaps.hold, gate)) for _ in range(3)]
            assert "another version" in str(futures[0].exception(180))
    assert result.exit_code == 1
    [line] = result.stderr.splitlines()
    assert "another version of robo-assets: 0.0.7" in line and robo_assets.__version__ in line
    assert len(set(re.findall(r"code (\w+)", line))) == 2
    assert not manifests.failed_attempt_paths(lab.home) and not litter(lab)


def test_worker_without_the_shared_folder_gets_one_error(cluster, lab, tmp_path):
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', lab.root]
    if not shutil.which("unshare") or subprocess.run([*hide, "true"]).returncode:
        pytest.skip("needs root, with the right to mount")
    write_clips(lab, tasks=3, episodes=1)
    with cluster.odd_worker(before=hide):
        result = lab.cli("build", "--scheduler", cluster.address)
        engine = DaskEngine(cluster.address)
        with closing(engine), pytest.raises(EngineUnusable, match=r"cannot use .*raw/keygrip"):
            engine.require_access(tmp_path, lab.raw)
    assert result.exit_code == 1
    [line] = result.stderr.splitlines()
    assert f"cannot use {lab.home.records}" in line and "same paths" in line


def test_call_refuses_a_host_that_lacks_its_inputs_so_nothing_is_quarantined(lab):
    write_clips(lab, episodes=1)

    class OtherHost(meddling.InlineEngine):
        spans_hosts = True

        def submit(self, call, **options):
            absent = [RawFile(f"{file.path}.absent", file.hash, file.stamp) for file in call.reads]
            future = super().submit(RemoteCall(call.call, call.start_marker, absent))
            assert isinstance(future.exception(), Unshared)
            return future

    with pytest.raises(EngineUnusable, match=r"cannot use .*episode_0"):
        lab.build(engine=OtherHost())
    assert lab.status() == {"clip_cache/t0": "missing"}


def test_unreachable_scheduler_gets_one_error(lab, closed_port, monkeypatch):
    monkeypatch.setattr(dask, "_CONNECT_SECONDS", 0.3)
    write_clips(lab, tasks=3, episodes=1)
    result = lab.cli("build", "--scheduler", closed_port)
    assert result.exit_code == 1
    [line] = result.stderr.splitlines()
    assert line.startswith(f"error: No Dask scheduler answers at {closed_port}")


def test_build_with_nothing_to_do_needs_no_scheduler(lab, closed_port):
    write_clips(lab, episodes=1)
    lab.build()
    assert lab.cli("build", "--scheduler", closed_port).exit_code == 0


def test_missing_dask_names_the_install_command(lab, closed_port, monkeypatch):
    write_clips(lab, episodes=1)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(EngineUnusable, match=r"pip install 'robo-assets\[dask\]'"):
        lab.build(engine=DaskEngine(closed_port))


def test_worker_killed_in_mid_build_changes_no_byte(cluster, lab):
    write_strips(lab)
    doomed = []

    def kill_once(call):
        if is_about(call, "t-1.png") and not doomed:
            doomed.append(call)
            return partial(mishaps.after, call, mishaps.kill_dask_worker)
        return None

    assert cluster.build(lab, kill_once).outcomes == {"frame_shards/t": "built"}
    assert len(cluster.workers) == 1  # Dask's own second run of that task did nothing
    assert_as_from_scratch(lab)


def test_unit_that_always_kills_its_dask_worker_is_named(started, lab):
    write_clips(lab, episodes=1)
    with ThreadPoolExecutor(1) as pool:
        build = pool.submit(started.build, lab, lambda call: mishaps.kill_dask_worker)
        until(lambda: started.keep(1) or build.done())
    assert build.result().found("worker_died")[0].path == "raw/keygrip/t0/episode_0"


def test_closing_or_losing_the_scheduler_ends_every_wait(tmp_path, code):
    with closing(Cluster(tmp_path, code)) as cluster:
        notes = []
        engines = [DaskEngine(cluster.address, notes.append) for _ in range(2)]
        futures = [engine.submit(os.getpid) for engine in engines]
        until(lambda: len(notes) == 2)
        engines[0].close()
        assert isinstance(futures[0].exception(0), Cancelled)
        cluster._client.close()
        cluster.scheduler.kill()
        with closing(engines[1]), pytest.raises(EngineUnusable, match="went away"):
            futures[1].result(180)


def test_hung_call_is_timed_out_and_costs_no_dask_worker(cluster):
    with closing(DaskEngine(cluster.address)) as engine:
        spin = partial(sum, range(1 << 62))
        assert isinstance(engine.submit(spin, limit_seconds=0.5).exception(), TimedOut)
        assert engine.submit(partial(abs, -1)).result() == 1
    assert len(cluster.workers) == 2
