"""An edit keeps several ranges and marks subtasks, and no output uses a part of that in silence."""

import re

import pytest

from robo_assets.catalog.decisions import typed_edit
from robo_assets.catalog.edits import add_edits, read_edits
from robo_assets.catalog.exclusions import read_exclusions
from robo_assets.catalog.refresh import refresh
from robo_assets.core.edit import Edit, Subtask
from robo_assets.core.errors import BadInput, UsageError
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab, tree
from robo_assets_tests.lerobot_datasets import write_episodes

FIRST, SECOND = "lerobot/pick#0", "lerobot/pick#1"
HEADER = "episode_id,keep_from,keep_to,task,labels,subtasks\n"
SUBTASKS = "FROM subtasks ORDER BY ALL"


@pytest.fixture(scope="module")
def _two(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("two") / "home")
    write_episodes(lab.raw / "lerobot/pick", (8, 6))
    lab.configure("[sets.s]\n")
    lab.build()
    refresh(lab.home)
    return lab


@pytest.fixture
def two(_two, lab):
    """Episodes of 8 and 6 steps."""
    return _two.copy_to(lab)


def test_the_ranges_of_a_command_replace_the_earlier_ones(two):
    assert "replaced" not in two.do("edit", FIRST, "--keep", "5:", "--keep", ":3").stderr
    assert two.home.edits_file.read_text().splitlines()[1].startswith(f"{FIRST},0; 5,3;,,,")
    ranges = [{"first_step": 0, "end_step": 3}, {"first_step": 5, "end_step": None}]
    assert two.sql("SELECT keep_from, keep_to, ranges FROM edits") == [(0, None, ranges)]
    two.do("edit", FIRST, "--label", "by=ada")
    assert read_edits(two.home)[FIRST].ranges == [slice(0, 3), slice(5, None)]
    assert "replaced the ranges 0:3, 5:." in two.do("edit", FIRST, "--keep", "1:4").stderr
    assert str(read_edits(two.home)[FIRST]) == "keep 1:4; by=ada"


def test_subtasks_add_up_and_an_open_end_is_each_episodes_own(two):
    two.do("edit", "--query", "FROM episodes", "--subtask", ":2", "reach", "--subtask", "4:", "go")
    changes = ("--subtask", "2:4", "grasp", "--subtask", "4:", "lift", "--subtask", "0:2", "")
    told = two.do("edit", FIRST, *changes).stderr
    assert "replaced the subtask 4:8 'go'; removed the subtask 0:2 'reach'." in told
    marks = [(FIRST, 2, 4, "grasp"), (FIRST, 4, 8, "lift"), (SECOND, 0, 2, "reach")]
    assert two.sql(SUBTASKS) == [*marks, (SECOND, 4, 6, "go")]
    assert "no subtask 2:3 to remove" in two.do("edit", FIRST, "--subtask", "2:3", "").stderr
    before = two.home.edits_file.read_text()
    assert "2:4 and 3:5 overlap" in two.refusal("edit", FIRST, "--subtask", "3:5", "turn")
    assert two.home.edits_file.read_text() == before


def test_a_subtask_makes_sets_stale_and_the_so100_index_says_that_it_holds_none(two):
    two.do("edit", FIRST, "--subtask", "0:2", "reach")
    status = two.status()
    assert (status["training_set/s"], status["so100_index/all"]) == ("stale", "fresh")
    [(message,)] = two.sql("SELECT message FROM findings WHERE rule = 'edit_not_honoured'")
    assert "so100_index cannot hold subtasks" in message
    two.home.edits_file.write_text(f"{HEADER[:-1]},trajectory_hash\n{FIRST},,,,,0:2 reach,abc\n")
    assert (two.sql("SELECT is_outdated FROM edits"), two.sql(SUBTASKS)) == ([(True,)], [])
    two.home.edits_file.write_text(f"{HEADER}{FIRST},,,,,2:9 reach\n")
    assert "Line 2: The subtask 2:9 goes past" in two.cli("build", "--workers", "1").output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--keep", "0:4", "--keep", "3:6"], "0:4 and 3:6 overlap. Each must start where"),
        (["--keep", ":", "--keep", "3:6"], "0: and 3:6 overlap"),
        (["--keep", "0:2", "--keep", "3:9"], "3:9 goes past the end of the episode, which has"),
        (["--subtask", "8:", "a"], "subtask 8: goes past"),
        (["--subtask", "2:2", "a"], "subtask 2:2 is empty"),
        (["--subtask", "2:", "a", "--subtask", "2:8", "b"], "two texts"),
        (["--subtask", "reach", "0:2"], "not a range"),
    ],
)
def test_a_bad_command_says_what_is_allowed(_two, arguments, words):
    done = _two.cli("edit", FIRST, *arguments)
    assert (done.exit_code, words in done.stderr) == (2, True), done.stderr
    assert not _two.home.edits_file.exists()


@pytest.mark.parametrize("steps", [slice(0, 8, 2), slice(-2, None), slice(0.5, 2), (0, 2)])
def test_only_a_plain_slice_is_a_range(steps):
    with pytest.raises(UsageError, match="whole numbers that count from 0"):
        typed_edit([steps], None, [])


def test_any_text_survives_the_file(lab):
    texts = ["a; 3:4 b", '"red"', 'the "red" cup, é', '";"', "at 3:15 stop", "=1+1", "3 cups"]
    subtasks = tuple(Subtask(step, step + 1, text) for step, text in enumerate(texts))
    lab.home.edits_file.write_text(f"episode_id,keep_from,keep_to,task,labels,who\n{SECOND},1,,,,A")
    add_edits(lab.home, {FIRST: Edit(subtasks=subtasks)}, {})
    assert read_edits(lab.home)[FIRST].subtasks == subtasks
    header, _, other = lab.home.edits_file.read_text().splitlines()
    assert (header, other) == (f"{HEADER[:-1]},who", f"{SECOND},1,,,,,A")


def test_a_markdown_fence_is_no_episode(lab):
    lab.home.edits_file.write_text(f"```csv\n{HEADER}{FIRST},1,,,,\n```\n")
    add_edits(lab.home, {SECOND: Edit(task="Go.")}, {})
    assert list(read_edits(lab.home)) == [FIRST, SECOND]
    lab.home.exclusions_file.write_text(f"```\nepisode_id,reason\n{FIRST},bad\n```")
    assert list(read_exclusions(lab.home)) == [FIRST]


def test_a_typed_line_may_be_in_any_order(lab):
    header = "Subtasks,episode_id,keep_from,keep_to,task,labels\n"
    lab.home.edits_file.write_text(f"{header}20:45  grasp it ;:20 reach;,{FIRST},40;,60 ; 20,,\n")
    edit = read_edits(lab.home)[FIRST]
    assert edit.ranges == [slice(0, 20), slice(40, 60)]
    assert edit.subtasks == (Subtask(0, 20, "reach"), Subtask(20, 45, "grasp it"))


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ("0; 40,20,,,", "each range needs a place in both"),
        ("0; 10,20; 60,,,", "The ranges 0:20 and 10:60 overlap"),
        ("0; 40,20; 40,,,", "The range 40:40 is empty"),
        (",,,,0:20 reach 20:45 grasp", "'0:20 reach 20:45 grasp' is not a subtask"),
        (",,,,0:20 reach; then grasp", "'then grasp' is not a subtask"),
        (",,,,40: 3 cups", "with both ends"),
        (",,,,0:20", "'0:20' is not a subtask"),
        (",,,,0:20 a; 0:20 b", "The subtasks 0:20 and 0:20 overlap"),
    ],
)
def test_a_bad_cell_is_refused(lab, cells, words):
    lab.home.edits_file.write_text(f"{HEADER}{FIRST},{cells}\n")
    with pytest.raises(BadInput, match=f"Line 2: .*{re.escape(words)}"):
        read_edits(lab.home)


def test_only_a_set_takes_several_ranges_of_a_yor_recording(lab):
    recordings.yor(lab, "fold/ep_1", 1)
    lab.configure("[yor]\nimg_size = 16\n[sets.s]")
    lab.home.edits_file.write_text(f"{HEADER}yor/fold/ep_1,0; 5,3;,,,\n")
    told = " ".join(lab.cli("build", "--workers", "1").output.split())
    assert "holds only one range of a recording" in told
    assert not list(lab.out.rglob("*.pth"))
    assert lab.sql("SELECT first_step FROM set_episodes ORDER BY 1") == [(0,), (5,)]


def test_no_clip_crosses_a_cut(lab):
    recordings.png_episode(lab, "grip/a", 1)
    lab.configure("[clips]\nnum_frames = 2\nsize = 8\nclips_per_episode = 9")
    lab.home.edits_file.write_text(f"{HEADER}keygrip/grip/a,0; 2; 4,2; 4; 5,,,\n")
    lab.build()
    raw = [f"raw/keygrip/grip/a/{path.name}" for path in sorted(lab.raw.glob("keygrip/grip/a/*"))]
    query = "SELECT list(source_path ORDER BY output_frame) FROM frame_lineage GROUP BY output_path"
    assert sorted(lab.sql(query)) == [(raw[0:2],), (raw[2:4],)]
    assert lab.sql("SELECT rule FROM findings WHERE message LIKE '%kept range 4:5%'")


def test_mimicgen_refuses_several_ranges_and_keeps_its_shards(lab):
    recordings.campaign(lab, workers=1)
    lab.build()
    before = tree(lab.out)
    lab.do("edit", "--query", "FROM episodes", "--keep", ":1", "--keep", "2:")
    told = " ".join(lab.cli("build", "--workers", "1").output.split())
    assert "hold only one range of a demo" in told
    assert "train on a set" in told
    assert tree(lab.out) == before
