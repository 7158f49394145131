"""What every export promises, over every source that a set can take."""

import json
import shutil
from dataclasses import dataclass
from functools import cache

import pytest

from robo_assets.samples.scene import read_number
from robo_assets_tests.contracts.export_readers import EXPORTS
from robo_assets_tests.contracts.source_samples import (
    ACTION,
    ROWS,
    SAMPLES,
    SOURCES_OF_SETS,
    Recording,
    assert_steps,
    camera,
    is_camera,
)
from robo_assets_tests.lab import InlineEngine, Lab, tree

pytestmark = pytest.mark.usefixtures("with_toys")

TRIMMED, KEPT = 1, range(2, 7)  # an episode, and the steps that an edit leaves it
# The folders of each export, with the steps from one row to the next.
DATASETS = {"split": 1, "split_validation": 1, "slow": 2}


@dataclass
class ExportedHome:
    lab: Lab
    recordings: list[Recording]
    fps: int

    def kept_steps(self, episode_id, dataset):
        is_trimmed = episode_id == self.recordings[TRIMMED].id
        return (KEPT if is_trimmed else ROWS)[:: DATASETS[dataset]]

    def recording(self, episode_id):
        return next(one for one in self.recordings if one.id == episode_id)

    def read(self, export, dataset):
        return _read_once(export, self.lab.out / export / dataset)


@cache
def _read_once(export, root):
    return EXPORTS[export](root)


@pytest.fixture(scope="module")
def home_of(with_toys, tmp_path_factory):
    """Gives a source's home, in which two sets have every export. Copy it before any change."""
    homes = {}

    def home_of(source):
        if source.name not in homes:
            homes[source.name] = _export(source, tmp_path_factory.mktemp(source.name) / "home")
        return homes[source.name]

    yield home_of
    _read_once.cache_clear()


def _export(source, root):
    lab, exports = Lab.create(root), json.dumps(list(EXPORTS))
    recordings = source.write(lab)
    lab.configure(f"""{source.config}
        [sets.split]
        export = {exports}
        validation_share = {source.validation_share}
        [sets.slow]
        export = {exports}
        fps = {source.fps / 2}
        convert = [{{ control = "absolute" }}]
    """)
    edit = f"{recordings[TRIMMED].id},{KEPT.start},{KEPT.stop},,"
    lab.home.edits_file.write_text(f"episode_id,keep_from,keep_to,task,labels\n{edit}\n")
    built = lab.build(*EXPORTS)
    assert set(built.outcomes.values()) == {"built"}, built.findings
    return ExportedHome(lab, recordings, source.fps)


@pytest.fixture(scope="module", params=SOURCES_OF_SETS, ids=lambda sample: sample.name)
def home(request, home_of):
    return home_of(request.param)


@pytest.fixture(scope="module")
def any_home(home_of):
    """For the promises in which the source plays no part."""
    return home_of(SAMPLES["lerobot"][0])


@pytest.fixture(params=EXPORTS)
def export(request):
    return request.param


def test_it_has_the_recorded_numbers_and_frames_also_trimmed_and_at_a_lower_rate(home, export):
    for dataset, stride in DATASETS.items():
        for episode in home.read(export, dataset):
            steps = home.kept_steps(episode.id, dataset)
            assert episode.fps == home.fps / stride
            assert_steps(episode.streams, home.recording(episode.id), steps, home.recordings)
    ids = [episode.id for episode in home.read(export, "slow")]
    assert ids == [recording.id for recording in home.recordings]


def test_each_episode_is_either_trained_on_or_held_out(home, export):
    train, held_out = (
        [episode.id for episode in home.read(export, dataset)]
        for dataset in ("split", "split_validation")
    )
    assert sorted(train + held_out) == sorted(recording.id for recording in home.recordings)
    query = "SELECT episode_id FROM set_episodes WHERE set_name = 'split' AND split = 'validation'"
    assert set(held_out) == {name for (name,) in home.lab.sql(query)} and train and held_out


def test_lineage_leads_each_frame_to_its_raw_frame(home, export):
    relative, expected = home.lab.home.relative, []
    for dataset in DATASETS:
        for episode in home.read(export, dataset):
            for key, (file, start) in episode.starts.items():
                raw = home.recording(episode.id).streams[key]
                for frame, step in enumerate(home.kept_steps(episode.id, dataset), start):
                    origin = episode.id, relative(raw.file), raw.places[step]
                    expected.append((relative(file), key, frame, *origin))
    query = """
        SELECT output_path, stream, output_frame, episode_id, source_path, source_frame
        FROM frame_lineage WHERE starts_with(output_path, ?) AND list_contains(?, stream)
    """
    traced = home.lab.sql(query, f"out/{export}/", list(home.recordings[0].streams))
    assert sorted(traced) == sorted(expected)


def test_no_file_names_a_folder_of_this_machine(home, export):
    path, files = bytes(home.lab.root.parents[1]), tree(home.lab.out / export)
    assert files and [name for name, content in files.items() if path in content] == []


@pytest.fixture(scope="module")
def after_exclusion(home, tmp_path_factory):
    lab = home.lab.copy_to(Lab(tmp_path_factory.mktemp("excluded") / "home"))
    lab.home.exclusions_file.write_text(f"episode_id,reason\n{home.recordings[0].id},dropped\n")
    return lab, lab.build(*EXPORTS, keys=["slow"])


def test_an_exclusion_reuses_the_work_on_the_other_episodes(home, after_exclusion, export):
    lab, built = after_exclusion
    [report] = [one for one in built.reports if str(one.partition) == f"{export}/slow"]
    assert report.outcome == "built"
    assert report.units_run <= 1  # a format may write the rows of many episodes as one unit
    episodes = EXPORTS[export](lab.out / export / "slow")
    for episode, recording in zip(episodes, home.recordings[1:], strict=True):
        assert episode.id == recording.id
        steps = home.kept_steps(episode.id, "slow")
        assert_steps(episode.streams, recording, steps, home.recordings)


def test_a_new_size_fits_the_pictures_between_bars(any_home, export, lab):
    config = any_home.lab.copy_to(lab).home.config_file
    config.write_text(config.read_text() + "size = [64, 64]\n")
    lab.build(export, keys=["slow"])
    first, *_ = EXPORTS[export](lab.out / export / "slow")
    [pictures] = (values for key, values in first.streams.items() if is_camera(key))
    assert pictures.shape[1:] == (64, 64, 3) and pictures[:, :6].max() < 24
    assert [read_number(picture[8:56]) for picture in pictures] == ROWS[::2]


@pytest.mark.parametrize("key", [ACTION, camera("top")])
def test_a_raw_file_that_changes_after_its_check_is_never_exported(any_home, export, lab, key):
    any_home.lab.copy_to(lab)
    before = tree(lab.out / export)
    names = [any_home.lab.home.relative(one.streams[key].file) for one in any_home.recordings]

    class Swapping(InlineEngine):
        """Puts another episode's file, which reads well, in the place of the first one's."""

        def submit(self, call, **limits):
            shutil.copyfile(lab.root / names[2], lab.root / names[0])
            return super().submit(call, **limits)

    built = lab.build(export, keys=["slow"], force=True, engine=Swapping())
    assert [finding.path for finding in built.found("changed_since_check")] == names[:1]
    assert tree(lab.out / export) == before


def test_why_traces_an_episode_of_the_held_out_share_and_of_a_copy(any_home, export, tmp_path):
    lab, folder = any_home.lab, any_home.lab.out / export / "split_validation"
    *earlier, episode = any_home.read(export, folder.name)
    raw = any_home.recording(episode.id).streams[ACTION]
    step = any_home.kept_steps(episode.id, folder.name)[3]
    for place in (folder, shutil.copytree(folder, tmp_path / "copy")):
        words = "--episode", len(earlier), "--frame", 3, "--stream", ACTION, "--format", "json"
        [row] = json.loads(lab.cli("why", place, *words).stdout)
        assert (row["episode_id"], row["source_frame"]) == (episode.id, raw.places[step])
    file, start = episode.starts[ACTION]
    words = "--frame", start + 3, "--stream", ACTION, "--format", "json"
    assert json.loads(lab.cli("why", file, *words).stdout) == [row]


def test_a_snapshot_holds_it_and_verify_covers_it(any_home, export, lab):
    any_home.lab.copy_to(lab)
    assert lab.cli("snapshot", "create", "paper", export).exit_code == 0
    assert tree(lab.root / "snapshots/paper" / export) == tree(lab.out / export)
    assert lab.cli("verify").exit_code == 0
    file, _ = any_home.read(export, "slow")[0].starts[ACTION]
    name = file.relative_to(any_home.lab.root)
    (lab.root / name).unlink()
    verified = lab.cli("verify")
    assert verified.exit_code == 1 and str(name) in verified.output
