import json
import shutil

import h5py
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robo_assets.catalog.exclusions import Exclusion, change_exclusions
from robo_assets.labs.mimicgen.outputs.order import cut_shards, episode_names, in_generation_order
from robo_assets.labs.mimicgen.records import Run, SelectionMemory, Success
from robo_assets.samples.mimicgen import START, SampleWorker
from robo_assets_tests.lab import tree
from robo_assets_tests.mimicgen_campaign import A, B, C


@pytest.fixture
def three(campaign):
    """Keeps three of four."""
    campaign.configure(n_keep=3)
    campaign.finished(A, [10, 40])
    campaign.finished(C, [20, 30])
    return campaign


def sense(campaign):
    campaign.lab.configure(f"settle_seconds = 0\n{campaign.lab.home.config_file.read_text()}")
    return campaign.lab.build(automatic=True)


def test_first_successes_are_kept_in_generation_order(three, lab):
    assert [one for one in lab.build().findings if one.severity != "info"] == []
    assert three.selection[2] == {
        "t": START + 30,
        "worker": C,
        "run_dir": str(three.root / C / C),
        "demo": "demo_1",
        "target": "Jar023",
        "source_demo": "demo_0",
        "source_object": "apple",
        "order": 2,
        "name": "ep0_apple_Jar023_2",
    }
    keys = ("run_dir", "demo", "target", "name")
    plan = [{key: row[key] for key in keys} for row in three.selection]
    assert json.loads((three.out / "render_plan.json").read_text()) == plan
    assert lab.manifest("selection", "default").summary["objects"] == {"Jar023": 2, "teapot_6": 1}
    assert three.promise == "final"


def test_ties_go_by_demo_number(campaign, lab):
    campaign.finished(A, range(12), missed=12)
    lab.build("selection")
    assert campaign.column("demo") == [f"demo_{number}" for number in range(12)]


def test_too_few_successes_leave_it_provisional(campaign, lab):
    campaign.finished(A, [10])
    campaign.finished(B, [])
    built = lab.build()
    assert set(built.outcomes.values()) == {"built"}
    assert built.found("no_success")
    assert "1 usable episode, and n_keep is 256" in built.found("too_few_successes")[0].cause
    assert campaign.promise == "open"


def test_running_worker_is_a_finding_and_joins_when_it_has_merged(three, lab):
    worker = SampleWorker(three.root, B)
    worker.start()
    worker.attempt(START + 5)
    three.append(worker.line(START + 5))
    assert B in lab.build().found("worker_unfinished")[0].path
    assert three.promise == "open"
    worker.attempt(START + 50)
    three.append(worker.line(START + 50))
    assert set(lab.status().values()) == {"fresh"}
    worker.merge(START + 60)
    assert not sense(three).found("worker_unfinished")
    assert (three.seconds, three.promise) == ([5, 10, 20], "final")


def test_campaign_that_has_only_begun_is_an_empty_provisional_selection(campaign, lab):
    SampleWorker(campaign.root, A).start()
    built = lab.build()
    assert built.found("worker_unfinished")
    assert set(built.outcomes.values()) == {"built"}
    assert campaign.selection == []


def test_sensors_hold_a_change_to_a_selection_that_was_final(three, lab):
    lab.build()
    late = SampleWorker(three.root, B)
    late.start()
    assert lab.build().found("worker_unfinished")
    late.write_finished([START + 1])
    assert sense(three).outcomes["selection/default"] == "held"
    assert three.seconds == [10, 20, 30]
    lab.build()
    assert three.seconds == [1, 10, 20]


@pytest.mark.parametrize("file", [f"{C}/{C}/demo.hdf5", "source.hdf5"])
def test_sensors_hold_other_content_under_the_same_ids(three, lab, file):
    lab.build()
    before = three.selection, tree(three.out / "gen")
    with h5py.File(three.root / file, "a") as replaced:
        replaced["data/demo_0"].attrs["ep_meta"] = "{}"
    assert sense(three).outcomes["selection/default"] == "held"
    assert (three.selection, tree(three.out / "gen")) == before
    lab.build()
    assert (three.selection, tree(three.out / "gen")) != before


def test_worker_beyond_the_first_n_stops_the_chain(three, lab):
    lab.build()
    three.finished(B, [99])
    built = [name for name, outcome in lab.build().outcomes.items() if outcome == "built"]
    assert built == [f"episode_times/{B}", "selection/default"]


def test_excluded_episode_gives_its_place_to_the_next_and_shifts_no_time(three, lab):
    change_exclusions(lab.home, add={f"mimicgen/{A}#demo_0": Exclusion("dropped the teapot")})
    lab.build()
    assert three.seconds == [20, 30, 40]
    assert lab.sql("SELECT episode_id FROM episodes WHERE status = 'excluded'") == [
        (f"mimicgen/{A}#demo_0",)
    ]


def test_excluding_everything_withdraws_the_shards(campaign, lab):
    campaign.finished(A, [10])
    lab.build()
    change_exclusions(lab.home, add={f"mimicgen/{A}#demo_0": Exclusion("bad")})
    assert "failed" not in lab.build().outcomes.values()
    assert (campaign.selection, campaign.shards) == ([], {})


def test_deleted_worker_keeps_its_demos_until_pruned(three, lab):
    lab.build()
    shards = three.shards
    shutil.rmtree(three.root / C)
    built = lab.build()
    assert built.found("worker_orphaned")
    assert (three.seconds, three.shards, built.units_run) == ([10, 20, 30], shards, 0)
    assert lab.build(prune=True).found("worker_absent")
    assert three.seconds == [10, 40]


def test_worker_with_another_prefix_is_named_and_can_be_taken_in(three, lab):
    three.finished("r3_donut_5_w0", [1])
    assert "r3_donut_5_w0" in lab.build().found("worker_not_prefixed")[0].cause
    three.configure(n_keep=2, worker_prefixes=["nat_", "r3_"])
    lab.build()
    assert three.column("target") == ["donut_5", "teapot_6"]


def test_campaign_with_no_worker_under_a_known_prefix_fails(campaign, lab):
    campaign.finished("r3_donut_5_w0", [1])
    built = lab.build()
    assert built.outcomes["selection/default"] == "failed"
    assert built.found("worker_not_prefixed")


def test_variant_is_a_campaign_of_its_own(three, lab):
    lab.configure("[mimicgen.variants.one]\nn_keep = 1")
    lab.build()
    assert len(json.loads((lab.out / "one/mimicgen/selection.json").read_text())) == 1
    assert len(three.selection) == 4


RUNS = {name: Run(name, name[:-1], "", "", 0, "", "") for name in ("a0", "a1", "a_20", "b0")}
CAMPAIGNS = st.dictionaries(st.sampled_from(list(RUNS)), st.lists(st.integers(0, 9), max_size=14))


def successes(times):
    return [
        Success(f"{worker}#{number}", worker, f"demo_{number}", time, "demo_0", "mug", 1)
        for worker, own in times.items()
        for number, time in enumerate(sorted(own))
    ]


@given(CAMPAIGNS, st.randoms())
def test_order_is_by_time_and_keeps_each_workers_own(times, random):
    made = successes(times)
    ordered = in_generation_order(random.sample(made, len(made)))
    assert ordered == in_generation_order(made)
    assert [one.t for one in ordered] == sorted(one.t for one in made)
    for worker in times:
        own = [one for one in made if one.worker == worker]
        assert [one for one in ordered if one.worker == worker] == own
    assert len(set(episode_names(ordered, RUNS))) == len(made)


@given(CAMPAIGNS, st.integers(1, 9))
def test_shards_hold_each_kept_demo_once_and_one_target_each(times, wanted):
    kept = in_generation_order(successes(times))
    shards = cut_shards(SelectionMemory(kept, RUNS), wanted)
    held = [[one for run in shard.runs.values() for one in run] for shard in shards]
    assert in_generation_order(one for demos in held for one in demos) == kept
    assert [shard.number for shard in shards] == list(range(len(shards)))
    for shard, demos in zip(shards, held, strict=True):
        assert {RUNS[one.worker].target for one in demos} == {shard.target}
        assert (len(demos) - 1) * wanted < len(kept)
