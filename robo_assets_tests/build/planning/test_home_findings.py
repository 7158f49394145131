import pytest

from robo_assets.build.planning.home_findings import home_findings
from robo_assets.build.planning.inventory import Inventory
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests import recordings


def unrecognised(lab):
    found = home_findings(Inventory.of(lab.home), lab.build().reports, thorough=False)
    return {one.path: one.severity for one in found if one.rule == "unrecognised"}


def test_whatever_no_source_reads_is_named_once(lab):
    recordings.everything(lab)
    assert unrecognised(lab) == {}
    strays = {
        "raw/aloha": ("fold/episode_0.hdf5", "warning"),
        "raw/notes.txt": ("", "info"),
        "raw/lerobot/ada/other_layout": ("videos/train/0.mp4", "warning"),
        "raw/lerobot/calibration": ("robots/arm.json", "info"),
        "raw/lerobot/blocks.zip": ("", "warning"),
        "raw/yor/insert.part": ("ep_1/odin.mp4", "warning"),
        "raw/yor/fold/take_2.mp4": ("", "warning"),
        "raw/keygrip/grip/00000.png": ("", "warning"),
        "raw/keygrip/wipe.tmp": ("a/0.png", "warning"),
        "raw/strips/pull.pt": ("", "warning"),
        "raw/mimicgen/old": ("demo.hdf5", "warning"),
    }
    for name, (inside, _) in strays.items():
        (lab.root / name / inside).parent.mkdir(parents=True, exist_ok=True)
        (lab.root / name / inside).write_text("x")
    (lab.raw / "empty/folder").mkdir(parents=True)
    (lab.raw / "yor/.DS_Store").touch()
    assert unrecognised(lab) == {name: severity for name, (_, severity) in strays.items()}
    said = lab.cli("status").stderr
    assert [name for name in strays if f"{name}: " not in said] == []


@pytest.mark.parametrize("out", ["raw/keygrip", "raw/keygrip/cache", "raw/made"])
def test_our_own_outputs_are_no_strays(lab, out):
    recordings.png_episode(lab, "grip/a", 1)
    lab.configure(f'[clips]\nsize = 8\nnum_frames = 2\nout = "{out}"')
    assert unrecognised(lab) == {}


def test_a_variants_finding_names_it_and_agrees_with_the_catalog(lab):
    lab.configure("[yor]\nimg_size = 48\n[yor.variants.exact]\nframe_tolerance = 0")
    recordings.yor(lab, "fold/ep_1", 1)
    short = SampleEpisode(ticks=9, height=48, width=64, frames={"odin": 8})
    short.write(lab.raw / "yor/fold/ep_2")
    done = lab.cli("build", "--workers", "1")
    ((message,),) = lab.sql("SELECT message FROM findings WHERE severity = 'error'")
    assert "In the variant exact: " in message and message in done.stderr
    assert lab.sql("SELECT DISTINCT status FROM episodes") == [("ok",)]
    assert "1 episode left out only by the variant exact." in done.stdout
    assert "quarantined" not in done.stdout


def test_the_summary_prints_though_the_catalog_cannot_be_written(lab, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("robo_assets.catalog.database.update", full)
    recordings.yor(lab, "fold/ep_1", 1), recordings.yor(lab, "fold/ep_2", 2, broken=True)
    done = lab.cli("build", "--workers", "1")
    assert "ep_2/odin.mp4" in done.stderr and "[catalog_unwritable]" in done.stderr
    assert "1 episode quarantined." in done.stdout
