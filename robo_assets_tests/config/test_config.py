import re

import pytest

from robo_assets.config.loading import load_config
from robo_assets.core.errors import UsageError
from robo_assets_tests import recordings


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("[yor]\nstrid = 2", "Unknown key 'strid'. Did you mean 'stride'?"),
        ("[strip]", "Unknown key 'strip'. Did you mean 'strips'?"),
        ("[yor.variant.a]", "Did you mean 'variants'?"),
        ("[so100.sets.a]\nwere = ''", "Did you mean 'where'?"),
        ("[yor]\nstride = 0", "stride = 0: Expected int >= 1."),
        ("[clips.variants.a]\nsize = -4", "[clips.variants.a]: size = -4"),
        ("[yor]\nstride = '2'", "Expected int, got str"),
        ("yor = 3", "Expected object, got int"),
        ("[yor.variants.'../up']", "Name a variant with"),
        ("[yor.variants.clip_cache]", "is an asset's folder"),
        ("settle_seconds = 1,5", "not valid TOML"),
        ("version = 3", "version = 3"),
        ("[so100]\nframe_tolerance = -1", "[so100]: frame_tolerance = -1"),
        ("[lerobot]\nframe_tolerance = -1", "[lerobot]: frame_tolerance = -1"),
        ("[lerobot]\nfps = 10", "[lerobot]: fps belongs under [so100]."),
        ("version = 2\n[so100]\nraw = 'a'", "[so100]: raw belongs under [lerobot]."),
        ("version = 2\n[so100.variants.a.columns]", "columns belongs under [lerobot.variants.a]."),
        ("[so100]\nraw = 'a'\n[lerobot]\nraw = 'a'", "raw is under both [lerobot] and [so100]."),
        ('dagster_home = "\\u0000"', "dagster_home"),
        pytest.param("workers = " + "9" * 5000, "not valid TOML", id="endless number"),
    ],
)
def test_a_wrong_config_is_a_usage_error_that_names_the_key(lab, toml, said):
    lab.configure(toml)
    with pytest.raises(UsageError, match=re.escape(said)):
        load_config(lab.home)


def test_a_config_of_version_1_means_the_same_as_its_upgrade(lab):
    lab.configure("""
        [so100]
        raw = "hub"
        height = 24
        out = "indexes"
        episodes_out = "tables"
        columns = { "ada/*" = { state = ["qpos"] } }
        variants.quick = { check_frames = "keyframes", fps = 10 }
        variants.small = { width = 32 }
        [sets.a]
        weights = [{ where = "asset <> 'so100_episodes'", weight = 2 }]
    """)
    old = load_config(lab.home).variants
    lab.configure("""
        version = 2
        [lerobot]
        raw = "hub"
        episodes_out = "tables"
        columns = { "ada/*" = { state = ["qpos"] } }
        variants.quick = { check_frames = "keyframes" }
        [so100]
        height = 24
        out = "indexes"
        variants.quick = { fps = 10 }
        variants.small = { width = 32 }
        [sets.a]
        weights = [{ where = "asset <> 'lerobot_episodes'", weight = 2 }]
    """)
    assert load_config(lab.home).variants == old
    quick = old["lerobot"]["quick"]
    assert (quick.raw, quick.check_frames, quick.height, quick.fps) == ("hub", "keyframes", 24, 10)
    assert (quick.out, quick.episodes_out, old["lerobot"]["small"].raw) == (None, None, "hub")


@pytest.mark.parametrize("name", ["robo-assets.toml", "robo_assets.toml.txt"])
def test_a_config_under_nearly_its_name_is_not_passed_over(lab, name):
    (lab.root / name).write_text("[yor]\nstride = 5")
    with pytest.raises(UsageError, match=r"Rename it to robo_assets\.toml"):
        load_config(lab.home)


def test_a_home_of_an_unknown_account_or_not_in_utf8_is_a_usage_error(lab):
    assert lab.cli("status", "--home", "~no-such-account/data").exit_code == 2
    assert "not UTF-8" in lab.cli("init", "--home", lab.root / "caf\udce9").stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows_reads_the_same(lab, encoding):
    lab.home.config_file.write_bytes("[yor]\r\nstride = 5\r\n".encode(encoding))
    assert load_config(lab.home).variants["yor"][""].stride == 5


def test_a_variant_is_built_beside_the_default_with_outputs_of_its_own(lab):
    recordings.yor(lab, "fold/ep_1", 1)
    lab.configure("[yor]\nimg_size = 48\nout = 'mine'\n[yor.variants.dense]\nstride = 1")
    assert set(lab.build().outcomes) == {"yor_patch_dataset/fold", "yor_patch_dataset/dense:fold"}
    assert lab.sql("SELECT output_path, count(*) FROM frame_lineage GROUP BY 1 ORDER BY 2") == [
        ("mine/fold/obses/episode_00000.pth", 9),
        ("out/dense/yor_patch_dataset/fold/obses/episode_00000.pth", 27),
    ]
    assert lab.sql("SELECT episode_id FROM episodes") == [("yor/fold/ep_1",)]


def test_a_variant_with_another_raw_folder_has_episode_ids_of_its_own(lab, tmp_path):
    recordings.yor(lab, "fold/ep_1", 1)
    (lab.raw / "yor").rename(tmp_path / "second")
    recordings.yor(lab, "fold/ep_1", 2)
    lab.configure(f"[yor]\nimg_size = 48\n[yor.variants.b]\nraw = '{tmp_path / 'second'}'")
    lab.build()
    assert lab.sql("SELECT episode_id, path FROM episodes ORDER BY 1") == [
        ("b:yor/fold/ep_1", str(tmp_path / "second/fold/ep_1")),
        ("yor/fold/ep_1", "raw/yor/fold/ep_1"),
    ]


def test_a_uri_is_never_taken_for_a_folder(lab, monkeypatch):
    monkeypatch.chdir(lab.root)
    exported = lab.cli("export", lab.raw, "--out-dir", "s3://lab/merged", "--to", "lerobot_v3")
    lab.configure('[lerobot]\nraw = "az://lab/raw"')
    assert exported.exit_code == 2 and "s3://…: This is a URI" in exported.stderr
    built = lab.cli("build")
    assert built.exit_code == 2 and "az://…: Name a path, or a URI such as s3://" in built.stderr
    assert not (lab.root / "s3:").exists()
