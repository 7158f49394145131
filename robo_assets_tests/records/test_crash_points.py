"""A failure at every step of a commit in turn, as SQLite tests its own.

`make test-slow` tries every step, and `make test` a seeded sample of them.
"""

import errno
import os
import random
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from robo_assets.build.execution.partition_build import PartitionBuilder, sweep_staging
from robo_assets.build.execution.values import staged_value
from robo_assets.build.planning.inventory import Inventory, commit_groups
from robo_assets.build.planning.policy import Policy
from robo_assets.records import journal, manifests
from robo_assets.samples import clips, mimicgen, strips
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.yor import SampleEpisode
from robo_assets.storage.file_hash import hash_file
from robo_assets_tests.faults import Saved, death_at, error_at, litter, refuse, with_own_mounts
from robo_assets_tests.lab import InlineEngine, Lab, commit, tree
from robo_assets_tests.releases.test_released_homes import ARCHIVES, unpacked

TRIPWIRE = "shard_INCOMPLETE/INCOMPLETE/INCOMPLETE/demo.hdf5"
either_fault = pytest.mark.parametrize("fault_at", [error_at, death_at])


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)


@pytest.fixture(params=[10, pytest.param(1, marks=pytest.mark.slow)], ids=["sampled", "all"])
def steps(request):
    """One step of every ten, which each test draws with a seed of its own, or all steps."""
    chance, stride = random.Random(request.node.name), request.param
    return (first + chance.randrange(stride) for first in count(0, stride))


@pytest.fixture
def other_disk(tmp_path):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == tmp_path.stat().st_dev:
        pytest.skip("needs /dev/shm as a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@dataclass
class Change:
    """A built dataset whose inputs have changed since."""

    lab: Lab
    asset: str
    folder: Path  # what a consumer reads
    entries: tuple[str, ...] = ()  # without one of these it fails loudly
    file_by_file: bool = False
    prune: bool = False

    def build(self):
        """In this thread, so that the steps come in one order."""
        inventory, policy = Inventory.of(self.lab.home), Policy(prune=self.prune)
        builder = PartitionBuilder(inventory, policy, InlineEngine(), commit)
        reports = []
        for partitions in commit_groups(inventory.partitions(self.asset)):
            reports += builder.build(builder.look(partitions))
        sweep_staging(
            inventory, self.asset, [one.partition for one in reports if one.outcome != "failed"]
        )
        rules = {finding.rule for report in reports for finding in report.findings}
        assert "internal_error" not in rules, reports
        return reports

    def view(self):
        """A consumer's glob matches nothing hidden."""
        return {name: data for name, data in tree(self.folder).items() if "/." not in f"/{name}"}

    def finish_units(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("robo_assets_tests.lab.publish", refuse)
            self.build()

    def assert_no_mix(self, old, new):
        seen = self.view()
        if seen in (old, new) or TRIPWIRE in seen:
            return
        if self.file_by_file:
            assert seen.items() <= old.items() | new.items()
            assert old.keys() & new.keys() <= seen.keys()
        elif self.entries:
            assert not seen.keys() >= set(self.entries), "a partial dataset would open"
            assert seen.items() <= old.items() or seen.items() <= new.items()
        else:
            assert not self.folder.exists()

    def assert_records_are_true(self):
        """The catalog holds the current manifests, less those whose commit is unfinished."""
        home = self.lab.home
        unfinished = journal.pending(home)
        for manifest in manifests.all_current(home, self.asset):
            if (self.asset, manifests.slot(manifest.partition_key)) not in unfinished:
                for output in manifest.files:
                    assert hash_file(home.absolute(output.file.path)) == output.file.hash


def yor(lab):
    """The first episode goes, so the dataset shrinks and the other is renumbered."""
    lab.configure("[yor]\nimg_size = 8")
    for seed in (1, 2):
        SampleEpisode(ticks=6, height=48, width=48, seed=seed).write(lab.raw / f"yor/t/ep_{seed}")
    lab.build()
    (lab.out / "yor_patch_dataset/t/notes.txt").write_text("mine")
    shutil.rmtree(lab.raw / "yor/t/ep_1")
    entries = ("actions.pth", "seq_lengths.pkl", "meta.json")
    return Change(lab, "yor_patch_dataset", lab.out / "yor_patch_dataset/t", entries)


def shards(lab):
    """The first shard stays, the second grows and a third comes."""
    lab.configure("[strips]\ntarget_size = 8\nshard_size = 2")
    strips.write_task(lab.raw / "strips", "t", (2, 1))
    lab.build()
    strips.write_task(lab.raw / "strips", "t", (2, 1, 2))
    return Change(lab, "frame_shards", lab.out / "frame_shards/t", ("t_index.json",))


def pruned(lab):
    change = shards(lab)
    shutil.rmtree(lab.raw / "strips")
    change.prune = True
    return change


def clip_cache(lab):
    lab.configure("[clips]\nsize = 8\nnum_frames = 2\nclips_per_episode = 1")
    write = partial(clips.write_episode, frames=3, height=48, width=48)
    for seed in (1, 2):
        write(lab.raw / f"keygrip/t/episode_{seed}", seed=seed)
    lab.build()
    shutil.rmtree(lab.raw / "keygrip/t/episode_2")
    for seed in (1, 3):
        write(lab.raw / f"keygrip/t/episode_{seed}", seed=seed + 10)
    return Change(lab, "clip_cache", lab.out / "clip_cache", file_by_file=True)


def gen(lab):
    """Two targets, whose shards are all numbered anew."""
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=2, demos=2, frames=3)
    lab.configure("[mimicgen]\nn_keep = 4\nn_conv_shards = 4")
    lab.build()
    (lab.out / "mimicgen/gen/notes.txt").write_text("mine")
    lab.configure("[mimicgen]\nn_keep = 4\nn_conv_shards = 2")
    lab.build("selection")
    return Change(lab, "gen_shards", lab.out / "mimicgen/gen")


def episode_times(lab):
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=1, demos=2, frames=3)
    lab.build("episode_times")
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=1, demos=3, frames=3)
    return Change(lab, "episode_times", lab.out / "mimicgen/episode_times")


def so100_index(lab):
    lab.configure("[so100]\nheight = 48\nwidth = 64")
    SampleDataset(lengths=(12,)).write(lab.raw / "lerobot/a/b")
    lab.build()
    SampleDataset(lengths=(12, 10)).write(lab.raw / "lerobot/a/b")
    lab.build("lerobot_episodes")
    return Change(lab, "so100_index", lab.out / "so100_index/all", ("index.json",))


def faulted(steps, fault_at, action, saved):
    """Fails `action` at each of `steps` that it reaches, each time from the saved state."""
    faults = 0
    for step in steps:
        saved.restore()
        if not fault_at(step, action):
            break
        faults += 1
        yield step
    assert faults and step > 3


def fail_at(steps, change, fault_at, *elsewhere, action=None, units_finished=True):
    lab, old = change.lab, change.view()
    if units_finished:
        change.finish_units()
    action = action(change) if action else change.build
    saved = Saved(lab.home.records, lab.out, *elsewhere)
    assert {report.outcome for report in change.build()} <= {"built", "removed", "fresh"}
    new, clean = change.view(), litter(lab, *elsewhere)
    assert new != old
    assert all(path.name == change.asset for path in clean)  # the named folder may be empty
    for step in faulted(steps, fault_at, action, saved):
        change.assert_no_mix(old, new)
        change.assert_records_are_true()
        repairs = change.build()
        assert change.view() == new, step
        change.assert_records_are_true()
        assert {report.outcome for report in repairs} <= {"built", "removed", "fresh"}, step
        assert not (units_finished and any(report.units_run for report in repairs)), step
        assert litter(lab, *elsewhere) == clean, step


@either_fault
@pytest.mark.parametrize("changed", [yor, pruned, clip_cache, gen, episode_times, so100_index])
def test_commit_survives_a_fault_at_every_step(lab, steps, changed, fault_at):
    fail_at(steps, changed(lab), fault_at)


@either_fault
def test_a_table_leaves_its_old_name_despite_a_fault_at_every_step(tmp_path, steps, fault_at):
    lab = unpacked(ARCHIVES[0], tmp_path)
    change = Change(lab, "lerobot_episodes", lab.out / "lerobot_episodes")
    change.finish_units()
    saved = Saved(lab.home.records, lab.out)
    change.build()
    new = change.view()
    for step in faulted(steps, fault_at, change.build, saved):
        change.assert_records_are_true()
        assert {report.outcome for report in change.build()} <= {"built", "fresh"}, step
        assert change.view() == new and not (lab.out / "so100_episodes").exists(), step
        assert len(manifests.history(lab.home, change.asset, "ada/blocks")) == 2, step


@either_fault
def test_whole_build_survives_a_fault_at_every_step(lab, steps, fault_at):
    fail_at(steps, shards(lab), fault_at, units_finished=False)


@either_fault
def test_value_of_a_users_own_asset_survives_a_fault_at_every_step(lab, fault_at):
    def publish(content):
        with suppress(OSError):
            write = partial(Path.write_text, data=content)
            with staged_value(lab.home, "mine", "key", write=write, suffix=".json") as staged:
                commit(staged)

    publish("1")
    saved, output = Saved(lab.home.records, lab.out), lab.out / "mine/key.json"
    for step in faulted(count(), fault_at, partial(publish, "22"), saved):
        assert output.read_text() in ("1", "22")
        journal.recover(lab.home)
        assert lab.manifest("mine", "key").files[0].file.hash == hash_file(output)
        publish("333")
        assert output.read_text() == "333" and not litter(lab), step


def die_in_mid_commit(change):
    """Leaves a commit in which the first file has arrived."""
    home, real = change.lab.home, os.replace

    def replace(source, target):
        real(source, target)
        if "units" in Path(source).parts:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", replace)
        change.build()
    assert journal.pending(home)
    return partial(journal.recover, home)


@either_fault
@pytest.mark.parametrize("changed", [yor, gen])
def test_recovery_survives_a_fault_at_every_step(lab, steps, changed, fault_at):
    fail_at(steps, changed(lab), fault_at, action=die_in_mid_commit)


@either_fault
def test_commit_survives_without_hard_links(lab, steps, fault_at, monkeypatch):
    monkeypatch.setattr(os, "link", partial(refuse, code=errno.EPERM))
    fail_at(steps, yor(lab), fault_at)


@either_fault
def test_commit_survives_with_outputs_on_another_file_system(lab, steps, other_disk, fault_at):
    lab.out.symlink_to(other_disk)
    fail_at(steps, shards(lab), fault_at)


def test_gen_may_be_a_link_to_another_file_system(lab, steps, other_disk):
    (lab.out / "mimicgen").mkdir(parents=True)
    (lab.out / "mimicgen/gen").symlink_to(other_disk)
    change = gen(lab)
    change.folder = other_disk  # a consumer may know it by its real name
    fail_at(steps, change, death_at, other_disk)
    assert (lab.out / "mimicgen/gen").is_symlink()


def test_gen_may_be_a_mount_point(lab, steps):
    def test(mount):
        mount(lab.out / "mimicgen/gen")
        fail_at(steps, gen(lab), death_at)
        shutil.rmtree(lab.raw / "mimicgen")
        assert set(lab.build(prune=True).outcomes.values()) == {"removed"}
        assert os.listdir(lab.out / "mimicgen/gen") == ["notes.txt"]

    with_own_mounts(test)


def test_gen_as_a_dangling_link_is_refused_before_anything_changes(lab, tmp_path):
    change = gen(lab)
    change.folder.rename(tmp_path / "unmounted")
    change.folder.symlink_to(tmp_path / "nowhere")
    assert {report.findings[0].rule for report in change.build()} == {"output_unreachable"}
    assert not journal.pending(lab.home)


def test_catalog_claims_no_file_of_a_commit_that_cannot_be_finished_yet(lab):
    change = yor(lab)
    assert lab.sql("SELECT path FROM files")
    die_in_mid_commit(change)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(journal, "_apply", refuse)
        assert lab.sql("SELECT path FROM files") == []
    files = lab.sql("SELECT path, hash FROM files")  # the query finishes the commit
    assert len(files) == len(change.view()) - 1
    assert all(hash_file(lab.root / path) == recorded for path, recorded in files)


def test_home_may_move_in_mid_commit(lab, tmp_path):
    die_in_mid_commit(yor(lab))
    moved = Lab(lab.root.rename(tmp_path / "moved"))
    assert moved.build().units_run == 0
    assert set(moved.status().values()) == {"fresh"}
    assert not litter(moved)


def test_outputs_deleted_in_mid_commit_are_built_again(lab):
    change = shards(lab)
    die_in_mid_commit(change)
    shutil.rmtree(lab.out)
    assert set(lab.build().outcomes.values()) == {"built"}
    change.assert_records_are_true()
    assert not litter(lab)


def test_staging_lost_in_mid_commit_is_reported_and_the_remedy_works(lab):
    change = shards(lab)
    die_in_mid_commit(change)
    shutil.rmtree(lab.home.records / "staging")
    [finding] = lab.build().found("commit_unfinished")
    [left] = (lab.home.records / "journal").iterdir()
    assert left.name in finding.remedy
    left.unlink()
    assert set(lab.build(replace=True).outcomes.values()) == {"built"}
    change.assert_records_are_true()


def test_staged_files_reach_the_disk_before_the_journal_and_outputs_before_it_goes(lab):
    change, events, real = shards(lab), [], (os.replace, os.unlink)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda file: events.append(("sync", os.fstat(file).st_ino)))

        def replace(source, target):
            inodes = os.stat(source).st_ino, Path(source).parent.stat().st_ino
            events.append(("move", Path(target), *inodes))
            real[0](source, target)

        def unlink(path, **options):
            events.append(("unlink", Path(path).parent.name, Path(path).suffix))
            real[1](path, **options)

        patch.setattr(os, "replace", replace)
        patch.setattr(os, "unlink", unlink)
        change.build()
    moves = [(at, *event[1:]) for at, event in enumerate(events) if event[0] == "move"]
    committed = next(at for at, target, *_ in moves if target.parent.name == "journal")
    ended = events.index(("unlink", "journal", ".json"))
    arrivals = [move for move in moves if committed < move[0] < ended]
    assert len(arrivals) >= 4
    for at, target, file, staged_in in arrivals:
        assert {("sync", file), ("sync", staged_in)} <= set(events[:committed])
        assert ("sync", target.parent.stat().st_ino) in events[at:ended]
