import os
from contextlib import closing
from functools import partial

import psutil
import pytest

from robo_assets.build.engine import WorkerDied
from robo_assets.build.engine.local import LocalEngine
from robo_assets.core.errors import Cancelled
from robo_assets_tests.faults import until
from robo_assets_tests.meddling import is_running
from robo_assets_tests.mishaps import be_killed, hold, segfault


@pytest.fixture
def engine():
    with closing(LocalEngine(2, memory_bytes=1000)) as engine:
        yield engine


@pytest.mark.parametrize(
    ("call", "how", "crashed"),
    [
        (segfault, "SIGSEGV", True),
        (be_killed, "SIGKILL", False),
        (partial(os._exit, 3), "exit status 3", False),
    ],
)
def test_death_names_its_call_and_spares_the_others(engine, tmp_path, call, how, crashed):
    other = engine.submit(partial(hold, tmp_path))
    with pytest.raises(WorkerDied) as death:
        engine.submit(call).result()
    assert (death.value.how, death.value.crashed) == (how, crashed)
    (tmp_path / "open").touch()
    assert other.result() is None


def test_worker_that_died_while_idle_is_replaced(engine):
    first = psutil.Process(engine.submit(os.getpid).result())
    first.kill()
    until(lambda: not is_running(first) and first.num_threads() == 1)
    assert engine.submit(os.getpid).result() != first.pid


def test_exception_comes_back_as_it_was(engine, tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        engine.submit(partial(os.stat, str(tmp_path / "absent"))).result()
    assert raised.value.filename == str(tmp_path / "absent")


def test_calls_that_do_not_fit_in_memory_together_take_turns(engine):
    futures = [engine.submit(os.getpid, memory_bytes=size) for size in (600, 600, 10**12)]
    assert len({future.result() for future in futures}) == 1


def test_closing_ends_running_calls_and_refuses_new_ones(engine, tmp_path):
    running = engine.submit(partial(hold, tmp_path))
    [held] = until(lambda: os.listdir(tmp_path))
    engine.close()
    assert isinstance(running.exception(), WorkerDied)
    assert not psutil.pid_exists(int(held.split("-")[2]))
    with pytest.raises(Cancelled):
        engine.submit(os.getpid)


def test_an_old_worker_is_replaced_between_calls(monkeypatch):
    with closing(LocalEngine(1)) as engine:
        young = {engine.submit(os.getpid).result() for _ in range(2)}
        monkeypatch.setattr("robo_assets.build.engine.local._LIFETIME_SECONDS", 0)
        old = {engine.submit(os.getpid).result() for _ in range(3)}
    assert (len(young), len(old)) == (1, 3)
