"""The file that the config's `definitions` names, under our commands and Dagster's."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import dagster as dg
import pytest
import torch

from robo_assets.config.loading import load_config
from robo_assets.core.errors import UsageError
from robo_assets.definitions import defs
from robo_assets.defs.instance import open_instance
from robo_assets.defs.records import data_version, latest_materialization
from robo_assets.workspace.user_definitions import load_definitions
from robo_assets_tests import recordings

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/action_range.py"
BARE = """
import dagster as dg

@dg.asset(io_manager_key="json_io_manager")
def tasks(yor_patch_dataset):
    if len(yor_patch_dataset.by_partition) > 2:
        raise ValueError("too many")
    return list(yor_patch_dataset.by_partition)

@dg.asset(deps=[tasks])
def announced() -> None:
    print("announced")
"""


@pytest.fixture(autouse=True)
def two_tasks(lab):
    lab.configure('definitions = "mine.py"\n' + recordings.SMALL)
    shutil.copy(EXAMPLE, lab.root / "mine.py")
    assert lab.cli("allow", "--editing").exit_code == 0
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.yor(lab, "wipe/ep_1", 2)


@pytest.mark.parametrize("command", ["status", "build"])
def test_the_file_does_not_run_until_it_is_allowed(lab, command):
    (lab.root / "mine.py").write_text(f"open({str(lab.root / 'ran')!r}, 'w').close()")
    assert lab.cli("allow", "--revoke").exit_code == 0
    refused = lab.cli(command)
    assert refused.exit_code and "robo-assets allow" in refused.output
    assert not (lab.root / "ran").exists()
    assert lab.cli("allow", "mine.py").exit_code == 0
    lab.cli(command)
    assert (lab.root / "ran").exists()


def test_the_modules_beside_the_file_run_only_as_they_were_allowed(lab):
    (lab.root / "mine.py").write_text("import beside_mine\n__import__('un' + 'listed')")
    (lab.root / "beside_mine.py").write_text("")
    (lab.root / "unlisted.py").write_text("")
    assert "beside_mine.py" in lab.cli("allow").stdout
    assert "No module named 'unlisted'" in lab.cli("status").stderr
    (lab.root / "beside_mine.py").write_text("1 / 0")
    assert "changed since you allowed it to run, in beside_mine.py" in lab.cli("status").stderr


def states(lab):
    rows = json.loads(lab.cli("status", "--format", "json").stdout)
    own = (row for row in rows if row["asset"] != "yor_patch_dataset")
    return {f"{row['asset']}/{row['partition']}": row["state"] for row in own}


def builds(lab, asset):
    query = "SELECT partition_key, count(*) FROM materializations WHERE asset = ? GROUP BY 1"
    return dict(lab.sql(query, asset))


@pytest.mark.parametrize(
    "asset",
    ["@dg.asset\ndef a(so100_episodes): ...", "@dg.asset(deps=['so100_episodes'])\ndef a(): ..."],
)
def test_an_asset_that_reads_the_old_name_is_told_the_new_one(lab, asset):
    (lab.root / "mine.py").write_text(f"import dagster as dg\n{asset}")
    with pytest.raises(UsageError, match="is now called 'lerobot_episodes'"):
        load_definitions(load_config(lab.home))


def test_the_docs_show_the_example_file():
    assert (
        EXAMPLE.read_text().split('"""')[2].strip()
        in (ROOT / "docs/how-to/own-assets.md").read_text()
    )


def test_build_builds_the_example_and_again_only_where_its_parent_changed(lab):
    assert set(states(lab).values()) == {"missing"}
    assert lab.cli("build").exit_code == 0
    assert torch.load(lab.out / "action_range/fold.pt", weights_only=True)["low"].shape == (58,)
    assert "Nothing to build" in lab.cli("build").stdout
    recordings.yor(lab, "fold/ep_2", 2)
    assert "action_range" in lab.cli("build", "--dry-run").stdout
    lab.cli("build", "yor_patch_dataset")
    assert states(lab) == {"action_range/fold": "stale", "action_range/wipe": "fresh"}
    lab.cli("build")
    assert builds(lab, "action_range") == {"fold": 2, "wipe": 1}
    (lab.out / "action_range/wipe.pt").unlink()
    assert states(lab)["action_range/wipe"] == "stale"
    (lab.root / "mine.py").write_text(EXAMPLE.read_text().replace('version="1"', 'version="2"'))
    assert states(lab)["action_range/fold"] == "stale"
    assert lab.cli("verify").exit_code == 1 and lab.cli("build").exit_code == 0
    assert lab.cli("verify").exit_code == 0


def test_naming_a_partition_of_it_builds_only_that_and_its_parent(lab):
    assert lab.cli("build", "action_range", "--partition", "fold").exit_code == 0
    assert lab.cli("build", "action_range", "--partition", "fold", "--force").exit_code == 0
    assert (builds(lab, "yor_patch_dataset"), builds(lab, "action_range")) == (
        {"fold": 1},
        {"fold": 2},
    )
    assert "Did you mean 'action_range'" in lab.cli("build", "action_rang").stderr
    assert "Did you mean 'fold'" in lab.cli("build", "action_range", "--partition", "flod").stderr


def test_a_failed_parent_blocks_only_its_own_partition(lab):
    recordings.yor(lab, "wipe/ep_1", 2, broken=True)
    done = lab.cli("build")
    assert done.exit_code == 1 and "action_range/wipe is blocked" in done.stderr
    assert states(lab) == {"action_range/fold": "fresh", "action_range/wipe": "missing"}


def test_a_file_of_bare_assets_is_built_and_a_failure_names_its_line(lab):
    (lab.root / "mine.py").write_text(BARE)
    assert "announced\n" in lab.cli("build").stdout
    assert states(lab) == {"tasks/default": "fresh", "announced/default": "fresh"}
    recordings.yor(lab, "zip/ep_1", 1)
    done = lab.cli("build")
    assert done.exit_code == 1 and "Traceback" not in done.stderr
    assert "mine.py, line 7: tasks/default failed (ValueError: too many)" in done.stderr
    assert states(lab)["tasks/default"] == "failed"
    assert json.loads((lab.out / "tasks/default.json").read_text()) == ["fold", "wipe"]


@pytest.mark.parametrize("command", ["build", "status", "ui"])
@pytest.mark.parametrize(
    ("text", "said"),
    [("\nimport nowhere", "mine.py, line 2: It does not load"), (None, "no Python file")],
)
def test_a_file_that_does_not_load_is_named(lab, command, text, said):
    path = lab.root / "mine.py"
    path.write_text(text) if text else path.unlink()
    done = lab.cli(command)
    assert done.exit_code == 2 and said in done.stderr


@pytest.mark.parametrize("target", [["-f", EXAMPLE], ["-w", ROOT / "workspace.yaml"]])
def test_dagster_loads_the_example_by_itself_and_through_the_workspace(lab, monkeypatch, target):
    monkeypatch.setenv("ROBO_ASSETS_HOME", str(lab.root))
    command = [sys.executable, "-m", "dagster", "definitions", "validate", *target]
    done = subprocess.run(command, capture_output=True, text=True, cwd=lab.root)
    assert done.returncode == 0, done.stderr


CHAIN = """
import dagster as dg

@dg.asset(io_manager_key="json_io_manager", code_version="1")
def checked():
    return 1

@dg.asset_check(asset=checked, blocking=True)
def positive():
    return dg.AssetCheckResult(passed=False)

@dg.asset(io_manager_key="json_io_manager")
def after(checked):
    return 2

@dg.asset(output_required=False)
def skipped():
    yield from ()

LATE = dg.DynamicPartitionsDefinition(name="late")

@dg.asset
def adds(context):
    context.instance.add_dynamic_partitions("late", ["a"])

listed = [dg.asset(name="added", partitions_def=LATE, deps=[adds])(lambda: 1)]
nightly = dg.ScheduleDefinition(name="nightly", cron_schedule="0 0 * * *", target=after)
"""


def test_a_failed_blocking_check_holds_and_other_features_of_dagster_work(lab):
    (lab.root / "mine.py").write_text(CHAIN)
    for _ in range(2):
        assert lab.cli("build", "after", "skipped", "added").exit_code == 1
        assert states(lab) == {
            "checked/default": "failed",
            "after/default": "missing",
            "skipped/default": "missing",
            "adds/default": "fresh",
            "added/a": "fresh",
        }
    assert load_definitions(load_config(lab.home)).resolve_schedule_def("nightly")


def test_definitions_that_take_only_our_assets_keep_our_sensors(lab):
    text = "import dagster as dg, robo_assets.definitions as robo\n"
    (lab.root / "mine.py").write_text(text + "defs = dg.Definitions(assets=robo.defs.assets)")
    assert len(load_definitions(load_config(lab.home)).sensors) == len(defs.sensors)


def test_its_data_version_follows_its_content_and_outlasts_dagsters_folder(lab):
    def versions():
        with open_instance(load_config(lab.home)) as instance:
            asset = dg.AssetKey("action_range")
            return {
                key: data_version(latest_materialization(instance, asset, key)) for key in stored
            }

    lab.cli("build")
    stored = {key: lab.manifest("action_range", key).data_version for key in ("fold", "wipe")}
    assert versions() == stored and len(set(stored.values())) == 2
    shutil.rmtree(lab.home.records / "dagster")
    assert "Nothing to build" in lab.cli("build").stdout
    assert versions() == stored


def test_prune_reaches_a_value_whose_task_is_gone(lab):
    lab.cli("build")
    shutil.rmtree(lab.raw / "yor/wipe")
    lab.cli("build", "yor_patch_dataset", "--prune")
    assert states(lab)["action_range/wipe"] == "orphaned"
    assert lab.cli("build", "--prune").exit_code == 0
    assert (os.listdir(lab.out / "action_range"), list(states(lab))) == (
        ["fold.pt"],
        ["action_range/fold"],
    )


def test_many_runs_leave_no_databases_open(lab):
    keys = "dg.StaticPartitionsDefinition(list('abcdefghij'))"
    body = "def counts():\n    print('open', len(os.listdir('/dev/fd')))"
    (lab.root / "mine.py").write_text(
        f"import os, dagster as dg\n@dg.asset(partitions_def={keys})\n{body}"
    )
    counts = re.findall(r"open (\d+)", lab.cli("build", "counts").stdout)
    assert len(counts) == 10 and int(counts[-1]) <= int(counts[4])


GATHERING = """
import dagster as dg

KEYS = dg.StaticPartitionsDefinition(["x", "y"])

@dg.asset(partitions_def=KEYS, io_manager_key="json_io_manager")
def part(context):
    return 1 / (context.partition_key == "x" or RUNS)

@dg.asset_check(asset=part, blocking=True)
def sound(context):
    return dg.AssetCheckResult(passed=context.run.tags["dagster/partition"] == "x" or PASSES)

@dg.asset(io_manager_key="json_io_manager")
def whole(part):
    return list(part.by_partition)
"""


def test_one_refused_partition_blocks_an_asset_that_reads_all(lab):
    (lab.root / "mine.py").write_text(GATHERING + "RUNS, PASSES = True, False")
    assert "whole/default is blocked: part/y" in lab.cli("build", "whole").stderr
    assert not (lab.out / "whole/default.json").exists()


def test_a_partition_that_is_gone_without_is_named(lab):
    (lab.root / "mine.py").write_text(GATHERING + "RUNS, PASSES = False, True")
    assert "built without part/y" in lab.cli("build", "whole").stderr


def test_another_io_manager_makes_it_stale_and_replace_reaches_it(lab):
    text = "import dagster as dg, numpy\n@dg.asset(io_manager_key='{}_io_manager')\n"
    text += "def ones():\n    return dict(a=numpy.ones(2))"
    (lab.root / "mine.py").write_text(text.format("pt"))
    lab.cli("build", "ones")
    (lab.root / "mine.py").write_text(text.format("hdf5"))
    assert states(lab) == {"ones/default": "stale"}
    (lab.out / "ones/default.hdf5").write_text("foreign")
    assert "--replace" in lab.cli("build", "ones").stderr
    assert lab.cli("build", "ones", "--replace").exit_code == 0
    assert [path.name for path in (lab.out / "ones").iterdir()] == ["default.hdf5"]


UNSTORED = """
import dagster as dg

@dg.asset(deps=["yor_patch_dataset"] + MORE, code_version=VERSION)
def uploaded() -> None:
    pass
"""


def test_an_asset_that_stores_nothing_is_judged_by_dagsters_records(lab):
    def state_with(more="[]", version="1"):
        (lab.root / "mine.py").write_text(f"MORE, VERSION = {more}, '{version}'" + UNSTORED)
        return states(lab)["uploaded/default"]

    assert state_with() == "missing"
    lab.cli("build")
    lab.cli("build", "yor_patch_dataset", "--force")
    assert state_with() == "fresh"
    assert state_with(version="2") == state_with(more="['elsewhere']") == "stale"
    recordings.yor(lab, "fold/ep_2", 2)
    lab.cli("build", "yor_patch_dataset")
    assert state_with() == "stale"
