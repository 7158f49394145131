"""A decoder that hangs costs its own episode, and only until the limit is raised."""

import itertools
import math
import os
import time
from contextlib import closing
from functools import partial
from multiprocessing.connection import Connection
from types import SimpleNamespace

import psutil
import pytest

from robo_assets.build.engine import TimedOut
from robo_assets.build.engine.local import LocalEngine
from robo_assets_tests.faults import assert_as_from_scratch
from robo_assets_tests.lab import InlineEngine
from robo_assets_tests.meddling import SMALL, is_about, write_clips, write_strips, write_yor

# Both stay inside C code and hold the interpreter's lock.
SPIN = partial(sum, range(1 << 62))
BLOCK = partial(exec, "import ctypes; ctypes.PyDLL(None).pause()")


class Hanging(InlineEngine):
    """The calls about `name` run over their limit, `times` times in all."""

    def __init__(self, name, times=math.inf):
        super().__init__()
        self._name, self._times, self.limits = name, times, []

    def submit(self, call, *, limit_seconds, **options):
        if is_about(call, self._name) and len(self.limits) < self._times:
            self.limits.append(limit_seconds)
            call = time_out
        return super().submit(call)


def time_out():
    raise TimedOut


@pytest.mark.parametrize("hang", [SPIN, BLOCK], ids=["spin", "block"])
def test_hung_call_is_killed_and_the_next_gets_a_new_worker(hang):
    with closing(LocalEngine(1)) as engine:
        hung = engine.submit(os.getpid).result()
        assert isinstance(engine.submit(hang, limit_seconds=0.5).exception(), TimedOut)
        assert not psutil.pid_exists(hung) and engine.submit(os.getpid).result() != hung


def test_time_in_which_the_build_was_stopped_does_not_count(monkeypatch):
    with closing(LocalEngine(1)) as engine:
        engine.submit(os.getpid).result()
        hours = itertools.count(time.monotonic(), 3600)
        answers = iter([False, True])  # it wakes long after the limit, before the worker does
        monkeypatch.setattr(Connection, "poll", lambda pipe, seconds: next(answers))
        monkeypatch.setattr(
            "robo_assets.build.engine.local.time", SimpleNamespace(monotonic=hours.__next__)
        )
        assert engine.submit(partial(abs, -1), limit_seconds=10).result() == 1


@pytest.mark.parametrize(
    ("write", "asset", "key", "name"),
    [(write_clips, "clip_cache", "t0", "episode_1"), (write_yor, "yor_patch_dataset", "t", "ep_1")],
)
def test_hung_episode_is_quarantined_until_the_limit_is_raised(lab, write, asset, key, name):
    write(lab)
    [finding] = lab.build(engine=Hanging(name)).found("decoder_timeout")
    assert name in finding.path and "`decoder_timeout_seconds`" in finding.remedy
    episodes = lab.manifest(asset, key).episodes
    assert [one.episode_id[-len(name) :] for one in episodes if one.status != "ok"] == [name]
    assert not lab.build().calls

    lab.configure(f"decoder_timeout_seconds = 700\n{SMALL}")
    assert "above 700" in lab.build(engine=Hanging(name)).found("decoder_timeout")[0].remedy
    assert not lab.build().calls

    lab.configure(f"decoder_timeout_seconds = 800\n{SMALL}")
    built = lab.build()
    assert built.units_run == 1 and not built.found("decoder_timeout")
    assert_as_from_scratch(lab)


def test_one_timeout_costs_nothing(lab):
    write_clips(lab)
    assert not lab.build(engine=Hanging("episode_1", times=1)).found("decoder_timeout")
    assert_as_from_scratch(lab)


def test_hung_strip_fails_its_partition_and_is_tried_again(lab):
    write_strips(lab)
    built = lab.build(engine=Hanging("t-1.png"))
    assert built.outcomes == {"frame_shards/t": "failed"} and built.found("decoder_timeout")
    assert lab.build().outcomes == {"frame_shards/t": "built"}


def test_limit_grows_with_the_bytes_of_a_unit(lab):
    write_clips(lab, episodes=1)
    os.truncate(lab.raw / "keygrip/t0/episode_0/00001.png", 200_000_000)
    lab.build(engine=(engine := Hanging("episode_0")))
    assert engine.limits == pytest.approx([1800, 1800], abs=1)


def test_changing_the_limit_rebuilds_nothing(lab):
    write_clips(lab)
    lab.build()
    lab.configure(f"decoder_timeout_seconds = 5000\n{SMALL}")
    assert lab.build().outcomes == {"clip_cache/t0": "fresh"}
