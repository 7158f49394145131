"""The asset and the search, with a model that reads each picture's number."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

import robo_assets
from robo_assets.api.searching import Hit, Search, SearchUnavailable
from robo_assets.core.errors import BadInput, UsageError
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import read_number
from robo_assets_tests.contracts.source_samples import SOURCES_OF_SETS
from robo_assets_tests.stand_in_model import CONFIG, turn_search_on

KEY = "embeddings/all_episodes"
FIRST, SECOND, THIRD = (f"lerobot/ada/pick#{number}" for number in range(3))
SOURCES = [source for source in SOURCES_OF_SETS if source.name != "toy"]


def record(lab, lengths=(12, 6), name="ada/pick", **settings):
    """Pictures 2, 6 and 10 of the first episode are embedded, and 13, 15 and 17 of the second."""
    folder = lab.raw / "lerobot" / name
    shutil.rmtree(folder, ignore_errors=True)
    return SampleDataset(lengths=lengths, **settings).write(folder)


def embed(lab, **policy):
    """How many episodes were embedded."""
    built = lab.build("embeddings", **policy)
    assert built.outcomes[KEY] in ("built", "fresh"), built.findings
    return sum(type(call.job).__name__ == "EmbedEpisode" for call in built.calls)


@pytest.fixture
def search(lab, monkeypatch):
    turn_search_on(lab, monkeypatch)
    record(lab)
    assert embed(lab) == 2
    return Search(lab.home)


def test_it_is_off_without_its_table_and_says_what_each_step_needs(lab, monkeypatch):
    record(lab)
    search = Search(lab.home)
    assert not search.is_on and KEY not in lab.status()
    with pytest.raises(UsageError, match=r"robo_assets.toml: Search is not on. Add .*\[search\]"):
        search.like(FIRST)
    turn_search_on(lab, monkeypatch)
    assert search.is_on and lab.status()[KEY] == "missing"
    with pytest.raises(SearchUnavailable, match="Run `robo-assets build embeddings`"):
        search.by_text("2")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("", "It names no model"),
        ('model = "m"\nframes = 0', "frames = 0"),
        ('model = "m"\nraw = "x"', "It takes no `raw`"),
        ('model = "m"\n[search.variants.x]', "Unknown key 'variants'"),
    ],
)
def test_a_wrong_table_is_refused(lab, table, message):
    lab.configure(f"[search]\n{table}")
    result = lab.cli("status")
    assert result.exit_code == 2 and "[search]" in result.stderr and message in result.stderr


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_a_hit_names_the_frame_that_was_embedded_in_every_source(lab, monkeypatch, source):
    turn_search_on(lab, monkeypatch, source.config + CONFIG)
    recordings = source.write(lab, 2)
    embed(lab)
    camera = next(one for one in recordings[1].streams.values() if one.values.ndim == 4)
    results = Search(lab.home).by_text(str(read_number(camera.values[4])))
    hit = next(hit for hit in results.hits if hit.episode_id == recordings[1].id)
    assert (hit.step, hit.score, results.unsearched) == (4, 1, 0)
    ((cameras,),) = lab.sql("SELECT cameras FROM episodes WHERE episode_id = ?", hit.episode_id)
    assert hit.camera in cameras


def test_only_what_is_new_is_embedded_and_no_vector_is_stored_twice(lab, search):
    assert search.by_text("15").hits == [Hit(SECOND, 3, "image", 1), Hit(FIRST, 2, "image", 0)]
    record(lab, (12, 6, 2))
    lab.build("lerobot_episodes")
    assert search.by_text("19").unsearched == 1
    with pytest.raises(SearchUnavailable, match="#2 has no vectors"):
        search.like(THIRD)
    assert embed(lab) == 1
    record(lab, (3,), "ada/a", seed=7)  # it comes first, so all earlier rows move
    assert embed(lab) == 1
    best = [search.by_text(number).hits[0] for number in ("10", "15", "19")]
    assert best == [
        Hit(FIRST, 10, "image", 1),
        Hit(SECOND, 3, "image", 1),
        Hit(THIRD, 1, "image", 1),
    ]
    units = lab.manifest("embeddings", "all_episodes").units.values()
    stored = {file.path for unit in units for file in unit.files.values()}
    assert stored == {"out/embeddings/embeddings.parquet"}

    assert lab.cli("exclude", FIRST, "--reason", "dull").exit_code == 0
    assert lab.status()[KEY] == "fresh" and search.like(FIRST).hits[0].episode_id == FIRST


def test_a_hit_follows_its_recording_and_not_its_id(lab, search):
    (lab.raw / "lerobot/ada/pick").rename(lab.raw / "lerobot/ada/moved")
    record(lab, (5, 5), seed=9)  # other recordings now have the old ids
    lab.build("lerobot_episodes")
    results = search.by_text("15")
    assert [hit.episode_id for hit in results.hits] == [
        "lerobot/ada/moved#1",
        "lerobot/ada/moved#0",
    ]
    assert results.unsearched == 2
    assert embed(lab) == 2 and search.by_text("15").unsearched == 0


def test_a_lost_mount_costs_no_vectors(lab, search):
    record(lab, (3,), "ada/a", seed=7)
    (lab.raw / "lerobot/ada/pick").rename(lab.root / "away")
    assert embed(lab) == 1
    (lab.root / "away").rename(lab.raw / "lerobot/ada/pick")
    assert embed(lab) == 0


def test_like_needs_no_model_and_a_text_needs_the_one_that_made_the_vectors(lab, search):
    (lab.root / "model/config.json").write_text("{ }")
    assert lab.status()[KEY] == "stale"
    with pytest.raises(SearchUnavailable, match="is not the one that made the vectors"):
        search.by_text("2")
    record(lab, name="ada/copy")
    assert embed(lab) == 2  # a copy shares its original's unit
    shutil.rmtree(lab.root / "model")
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(search.like, [SECOND] * 3))
    for results in answers:
        ranked = [(hit.episode_id, hit.score) for hit in results.hits[:3]]
        assert ranked == [(SECOND, 1), ("lerobot/ada/copy#1", 1), ("lerobot/ada/copy#0", 0)]


def test_a_changed_file_of_vectors_is_not_used(lab, search):
    file = lab.out / "embeddings/embeddings.parquet"
    file.chmod(0o644)
    file.write_bytes(file.read_bytes().replace(b"image2", b"image3"))
    with pytest.raises(SearchUnavailable, match=r"embeddings.parquet: It is missing, or not as"):
        search.like(FIRST)
    assert embed(lab, force=True) == 2 and search.like(FIRST).hits


def test_an_episode_that_cannot_be_read_is_named_and_counted(lab, monkeypatch):
    turn_search_on(lab, monkeypatch)
    record(lab)
    lab.build("lerobot_episodes")
    read = EpisodeReader.picture

    def failing(reader, camera, position):
        if camera.path.endswith("episode_000001.mp4"):
            raise BadInput("video_unreadable", camera.path, "It is damaged.", "Copy it again.")
        return read(reader, camera, position)

    monkeypatch.setattr(EpisodeReader, "picture", failing)
    (finding,) = lab.build("embeddings").found("not_embedded")
    assert finding.episode_id == SECOND and finding.path.endswith("episode_000001.mp4")
    result = lab.cli("search", "2", "--format", "json")
    assert [row["episode_id"] for row in json.loads(result.stdout)] == [FIRST]
    assert "Not searched: 1 episode with pictures." in result.stderr
    with pytest.warns(robo_assets.RoboAssetsWarning, match="Not searched: 1 episode"):
        robo_assets.Home(lab.root).search("2")


def test_the_command_and_python_give_the_same_rows(lab, search):
    rows = [{"episode_id": SECOND, "step": 5, "camera": "image", "score": 1.0}]
    result = lab.cli("search", "17", "--limit", 1, "--format", "json")
    assert (json.loads(result.stdout), result.stderr) == (rows, "")
    assert robo_assets.Home(lab.root).search("17", limit=1) == rows
    for words, message in [
        ([], "either TEXT or --like"),
        (["2", "--like", FIRST], "either TEXT or --like"),
        ([" "], "The text is blank"),
        (["--like", "lerobot/ada/pik#1"], f"Did you mean '{SECOND}'?"),
        (["--like", "raw/lerobot/ada/pick"], "holds 2 episodes"),
    ]:
        result = lab.cli("search", *words)
        assert result.exit_code == 2 and message in result.stderr


def test_a_home_without_pictures_finds_nothing_and_says_so(lab, monkeypatch):
    turn_search_on(lab, monkeypatch)
    assert embed(lab) == 0
    assert "No episode has colour pictures." in lab.cli("search", "2").stderr
