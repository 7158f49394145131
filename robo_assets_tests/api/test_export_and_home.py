import pickle
import subprocess
import sys

import numpy as np
import pytest

from robo_assets import BuildError, Home, RoboAssetsWarning, UsageError, export, read

FIRST, SECOND = "lerobot/pick#0", "lerobot/pick#1"


def test_an_export_takes_a_sets_keys_and_says_what_it_wrote(pick, tmp_path):
    settings = {"where": "episode_index < 2", "size": (np.int64(24), 32), "fps": None}
    result = export(pick, tmp_path / "out", **settings)
    assert (result.folder, result.validation_folder) == (tmp_path / "out", None)
    assert (result.num_episodes, result.num_frames, result.changed) == (2, 22, True)
    assert list(result.left_out) == ["lerobot/pick#2"]
    episode = read(result)[1]
    assert (episode.source_id, episode["observation.images.front"].shape) == (
        SECOND,
        (10, 24, 32, 3),
    )
    assert not export([pick], tmp_path / "out", **settings).changed


def test_a_quarantined_episode_is_a_warning_each_time(damaged, tmp_path):
    with pytest.warns(RoboAssetsWarning, match="episode_000001.mp4") as caught:
        assert export(damaged, tmp_path / "out").num_episodes == 2
    assert caught[0].filename == __file__
    with pytest.warns(RoboAssetsWarning, match="1 episode quarantined"):
        result = export(damaged, tmp_path / "out")
    assert SECOND in {finding.episode_id for finding in result.findings}
    [row] = Home(result).findings(SECOND)
    assert (row["severity"], row["episode_id"]) == ("error", SECOND)


def test_a_refusal_carries_its_findings_and_leaves_nothing(pick, tmp_path):
    with pytest.raises(BuildError, match="Nothing was exported") as raised:
        export(pick, tmp_path / "out", where="no_such_column > 1")
    copy = pickle.loads(pickle.dumps(raised.value))
    assert str(copy) == str(raised.value) and "no_such_column" in str(copy)
    assert [one for one in copy.findings if one.severity == "error"]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"to": "lerobot_v4"}, "Did you mean 'lerobot_v3'"),
        ({"were": "true"}, "Did you mean 'where'"),
        ({"out": "x"}, "Give `out_dir`"),
        ({"fps": float("nan")}, "fps = nan"),
        ({"size": object()}, "is no setting"),
        ({"workers": 0}, "1 or more"),
        ({"prune": "false"}, "neither True nor False"),
        ({"config": {"hdf": {}}}, "Did you mean 'hdf5'"),
    ],
)
def test_a_wrong_argument_says_what_is_allowed(pick, tmp_path, arguments, said):
    with pytest.raises(UsageError, match=said):
        export(pick, tmp_path / "out", **arguments)
    assert not (tmp_path / "out").exists()


def test_a_home_excludes_builds_and_traces(pick, tmp_path):
    home = Home(export(pick, tmp_path / "out"))
    with pytest.raises(UsageError, match="pass all=True"):
        home.exclude(pick, reason="dark")
    assert home.exclude(FIRST, reason="dark") == [FIRST]
    assert home.sql("SELECT episode_id, reason FROM exclusions") == [
        {"episode_id": FIRST, "reason": "dark"}
    ]
    built = home.build()
    assert built.outcomes["lerobot_v3/export"] == "built"
    assert built.folders["lerobot_v3/export"] == home.path
    assert {row["episode_id"] for row in home.why(home.path, episode=0, frame=3)} == {SECOND}
    assert home.include(query="FROM exclusions") == [FIRST]
    with pytest.warns(RoboAssetsWarning, match="nothing changed"):
        assert home.include(FIRST) == []
    with pytest.raises(UsageError, match="nothing"):
        home.sql("FROM nothing")


def test_an_edit_splits_an_episode_and_is_taken_back(pick, tmp_path):
    home = Home(export(pick, tmp_path / "out"))
    for wrong, said in [
        ({"keep": (0, 4)}, "is not a list such as"),
        ({"keep": [(-1, 4)]}, "0 or more"),
        ({"keep": [(0, 40)]}, "0:12"),
        ({"subtasks": [(0, 4)]}, "is not a list such as"),
        ({"task": "a", "undo": True}, "undo=True alone"),
    ]:
        with pytest.raises(UsageError, match=said):
            home.edit(FIRST, **wrong)
    changes = {"task": "Lift.", "labels": {"operator": "ada"}, "subtasks": [(0, 3, "reach")]}
    assert home.edit(FIRST, keep=[(0, 4), (7, None)], **changes) == [FIRST]
    home.build()
    first, second, *_ = read(home)
    assert (first.task, first.source_id, second.source_id) == ("Lift.", FIRST, FIRST)
    assert second["action"][:].tolist() == read(pick)[0]["action"][7:].tolist()
    assert home.sql("SELECT end_step, text FROM subtasks") == [{"end_step": 3, "text": "reach"}]
    with pytest.warns(RoboAssetsWarning, match="replaced the wording 'Lift.'"):
        home.edit(FIRST, task="Drop.")
    assert home.edit(FIRST, undo=True) == [FIRST] and not home.sql("FROM edits")


_SCRIPT = """
import asyncio, gc, os, signal, sys, threading, time, psutil, robo_assets
print("started")
pick, out = sys.argv[1:]
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, print)

def interrupt_once_workers_run():
    while not psutil.Process().children():
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)

async def in_a_loop():
    return robo_assets.export(pick, out, workers=1)

threading.Thread(target=interrupt_once_workers_run).start()
try:
    robo_assets.export(pick, out, workers=1)
except KeyboardInterrupt:
    print("stopped", psutil.Process().children())
print(asyncio.run(in_a_loop()).num_frames, signal.getsignal(signal.SIGTERM) is print)
print(os.environ.get("ROBO_ASSETS_HOME"), gc.get_freeze_count() == 0)
"""


def test_a_script_needs_no_guard_can_be_interrupted_and_keeps_its_process(pick, tmp_path):
    (script := tmp_path / "script.py").write_text(_SCRIPT)
    command = [sys.executable, script, pick, tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert (done.stdout, done.stderr) == ("started\nstopped []\n30 True\nNone True\n", "")
