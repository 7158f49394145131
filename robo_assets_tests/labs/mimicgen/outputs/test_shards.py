import json
import shutil
import time

import h5py
import pytest

from robo_assets.build.planning.inventory import Inventory
from robo_assets.core.errors import TransientError
from robo_assets.core.recipe import Request
from robo_assets.labs.mimicgen.campaign import category_of
from robo_assets.labs.mimicgen.outputs.gen_shards import GenShards
from robo_assets.labs.mimicgen.outputs.jobs import WriteShard
from robo_assets.samples.scene import read_number
from robo_assets_tests.lab import Lab, tree
from robo_assets_tests.mimicgen_campaign import A, B, C

FIRST = "gen/shard_00/teapot_teapot_6/teapot_teapot_6_gen/demo.hdf5"


@pytest.fixture
def six(campaign):
    campaign.configure(n_conv_shards=2)
    campaign.finished(A, [10, 30, 60], [0, 2, 0], picture_size=48)
    campaign.finished(B, [20], [10])
    campaign.finished(C, [40, 50])
    return campaign


def copies(built):
    return sum(isinstance(call.job, WriteShard) for call in built.calls)


def test_shards_go_by_target_and_inside_them_by_run(six, lab):
    lab.build()
    assert six.shards == {
        "shard_00/teapot_teapot_6": [10, 30, 20],
        "shard_01/teapot_teapot_6": [60],
        "shard_02/jar_Jar023": [40, 50],
    }
    assert lab.manifest("gen_shards", "Jar023").summary["headline"] == (
        "out/mimicgen/gen holds 3 shards, up to shard_02; n_conv_shards is 2."
    )
    with h5py.File(six.out / FIRST) as file:
        assert file["data"].attrs["total"] == 36
        assert json.loads(file["data"].attrs["env_args"])["env_name"] == "PickPlace"
        assert read_number(file["data/demo_1/obs/agentview_image"][7]) == 7


def test_each_demo_is_traced_to_its_worker_and_its_source_demo(six, lab):
    (six.root / C / C / "log.txt").touch()
    lab.build()
    traced = lab.sql(
        "SELECT stream, episode_id, source_demo[1] FROM frame_lineage JOIN episodes USING "
        "(episode_id) WHERE output_path = ? AND output_frame = 11 AND source_frame = 11 ORDER BY 1",
        f"out/mimicgen/{FIRST}",
    )
    assert traced == [
        ("demo_0", f"mimicgen/{A}#demo_0", "demo_0"),
        ("demo_1", f"mimicgen/{A}#demo_1", "demo_2"),
        ("demo_2", f"mimicgen/{B}#demo_0", "demo_10"),
    ]
    with h5py.File(six.out / FIRST) as file:
        for stream, episode_id, source_demo in traced:
            attributes = file["data"][stream].attrs
            assert attributes["origin_episode_id"] == episode_id
            assert attributes["origin_source_demo"] == source_demo
    raw = lab.sql("SELECT source_path FROM lineage WHERE partition_key = 'Jar023'")
    assert ("raw/mimicgen/source.hdf5",) in raw
    assert (f"raw/mimicgen/{C}/{C}/log.txt",) in raw


def test_a_trimmed_demo_holds_only_its_kept_steps(six, lab):
    lab.build()
    assert lab.cli("edit", f"mimicgen/{A}#demo_1", "--keep", "3:8").exit_code == 0
    assert copies(lab.build()) == 1
    with h5py.File(six.out / FIRST) as file, h5py.File(six.root / A / A / "demo.hdf5") as raw:
        demo, recorded = file["data/demo_1"], raw["data/demo_1"]
        assert list(map(read_number, demo["obs/agentview_image"])) == [3, 4, 5, 6, 7]
        for name in ("actions", "states"):
            assert demo[name][()].tolist() == recorded[name][3:8].tolist()
        assert demo["src_demo_inds"][()].tolist() == recorded["src_demo_inds"][()].tolist()
        assert dict(recorded.attrs).keys() < dict(demo.attrs).keys()
        assert (demo.attrs["num_samples"], demo.attrs["origin_steps"]) == (5, "3:8")
        assert file["data"].attrs["total"] == 29
    query = "SELECT source_frame FROM frame_lineage WHERE output_path = ? AND stream = 'demo_1'"
    assert sorted(lab.sql(query, f"out/mimicgen/{FIRST}")) == [(3,), (4,), (5,), (6,), (7,)]
    assert lab.sql("SELECT asset FROM findings WHERE rule = 'edit_not_honoured'") == []


def test_smaller_selection_leaves_no_old_shard(six, lab):
    lab.build()
    six.configure(n_keep=2, n_conv_shards=1)
    lab.build()
    assert list(tree(six.out / "gen")) == [FIRST.removeprefix("gen/")]
    assert [path.name for path in (six.out / "gen").iterdir()] == ["shard_00"]
    assert six.shards == {"shard_00/teapot_teapot_6": [10, 20]}


def test_renumbered_shard_is_not_copied_again(six, lab):
    six.configure(n_conv_shards=24)
    lab.build()
    six.finished("nat_donut_5_w3", [1])
    assert copies(lab.build()) == 1
    assert six.shards["shard_01/teapot_teapot_6"] == [10]


def test_changed_picture_in_a_kept_demo_reaches_its_shards_alone(six, lab):
    lab.build()
    with h5py.File(six.root / A / A / "demo.hdf5", "a") as file:
        file["data/demo_0/obs/agentview_image"][0] = 9
    assert copies(lab.build()) == 2
    with h5py.File(six.out / FIRST) as file:
        assert (file["data/demo_0/obs/agentview_image"][0] == 9).all()


def test_moved_home_rewrites_the_paths_and_copies_nothing(six, lab, tmp_path):
    lab.build()
    moved = Lab(shutil.move(lab.root, tmp_path / "moved"))
    assert moved.build().calls == []
    for name in ("selection.json", "render_plan.json"):
        rows = json.loads((moved.out / "mimicgen" / name).read_text())
        assert rows[0]["run_dir"] == str(moved.raw / "mimicgen" / A / A)


def test_files_are_the_same_from_build_to_build(six, lab):
    lab.build()
    first = tree(six.out)
    time.sleep(1.01)  # HDF5 can stamp its objects with the second
    assert copies(lab.build(force=True)) == 3
    assert tree(six.out) == first


def test_no_demo_is_filed_under_another_runs_environment(six, lab):
    six.finished("r2_Jar023_w3", [45], env_kwargs={"control_freq": 10, "seed": 3})
    found = lab.build().found("env_args_differ")[0]
    assert "r2_Jar023_w3" in found.path and six.shards == {}
    assert found.cause.endswith("differ in env_kwargs.control_freq.")
    lab.configure("[mimicgen]\nn_conv_shards = 2\n" + found.remedy.split("`")[1])
    assert set(lab.build().outcomes.values()) <= {"built", "fresh"}
    assert six.shards["shard_01/jar_Jar023"] == [40, 50, 45]


def test_shard_that_needs_a_deleted_worker_fails_and_the_old_ones_stay(six, lab):
    lab.build()
    before = six.shards
    shutil.rmtree(six.root / C)
    six.configure(n_conv_shards=6)
    assert lab.build().found("worker_gone")
    assert six.shards == before


def test_file_that_changed_since_the_selection_is_not_copied(six, lab):
    lab.build()
    inventory = Inventory.of(lab.home)
    scope, upstream = inventory.scope("gen_shards", ""), inventory.upstream("gen_shards", "")
    (unit,) = GenShards().plan(Request(scope, "Jar023", [], upstream, {}, None)).units
    six.finished(C, [41, 51])
    with pytest.raises(TransientError, match="changed since its demos were selected"):
        unit.shared_steps[0].job.run({})


def test_scripts_old_shard_is_kept_until_replace(six, lab):
    six.configure(out="raw/mimicgen", n_conv_shards=2)
    old = six.root / "gen/shard_07/a/a_gen/demo.hdf5"
    old.parent.mkdir(parents=True)
    old.write_text("the script's")
    assert lab.build().outcomes["gen_shards/Jar023"] == "failed"
    assert old.exists()
    lab.build(replace=True)
    assert not old.exists()
    assert (six.root / FIRST).exists()
    assert set(lab.status().values()) == {"fresh"}


@pytest.mark.parametrize(
    ("target", "category"),
    [
        ("MeasuringCup009", "measuring_cup"),
        ("teapot_6", "teapot"),
        ("hot_dog_12", "hot_dog"),
        ("PETBottle3", "pet_bottle"),
        ("007", "object"),
    ],
)
def test_category_comes_from_the_name(target, category):
    assert category_of(target, {}) == category


def test_config_overrides_a_category_and_a_misspelt_one_is_told(six, lab):
    lab.configure('[mimicgen.categories]\nJar023 = "pot"\nteapot_7 = "kettle"')
    assert "'teapot_6'" in lab.build().found("category_unused")[0].remedy
    assert "shard_05/pot_Jar023" in six.shards


def test_odd_letters_in_a_name_stay_in_the_folder(campaign, lab):
    campaign.finished("nat_찻잔 [a], 'b'_w0", [1])
    lab.build()
    assert campaign.shards == {"shard_00/찻잔 [a], 'b'_찻잔 [a], 'b'": [1]}


def test_pictures_show_the_first_demo_of_each_shard(six, lab):
    lab.build()
    scope = Inventory.of(lab.home).scope("gen_shards", "")
    pictures = GenShards().pictures(scope, lab.manifest("gen_shards", "teapot_6"))
    assert list(map(read_number, pictures)) == [6, 6]
