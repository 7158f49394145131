"""The docs against the product."""

import ast
import json
import re
import shlex
from pathlib import Path

import pytest

from robo_assets.checks.registry import all_rules
from robo_assets.cli import main
from robo_assets.config.loading import load_config
from robo_assets_tests import tutorial
from robo_assets_tests.lab import Lab

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FINDING_MAKERS = {"BadInput", "TransientError", "info", "warning", "error"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def test_the_table_of_rules_has_all_that_the_code_gives_and_no_other():
    sources = [path.read_text() for path in (ROOT / "robo_assets").rglob("*.py")]
    given = {
        node.args[0].value
        for source in sources
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", "") in FINDING_MAKERS
        and isinstance(node.args[0], ast.Constant)
    }
    sources += [path.read_text() for path in (ROOT / "robo_assets").rglob("*.sql")]
    quoted = set(re.findall(r"""["'](\w+)(?=["'])""", "".join(sources)))
    quoted |= {f"{name}_malformed" for name in quoted}
    listed = [rule.rule for rule in all_rules()]
    assert len(given) > 100 and len(listed) == len(set(listed))
    assert (given - set(listed), set(listed) - quoted) == (set(), set())


def test_rules_and_settings_explain_themselves(lab):
    (rule,) = json.loads(lab.cli("rules", "lfs_pointer", "--format", "json").stdout)
    assert (rule["topic"], rule["severity"]) == ("input", "error")
    keys = json.loads(lab.cli("settings", "--format", "json").stdout)
    assert {(key["table"], key["key"], key["default"]) for key in keys} > {
        ("top", "review_port", "3001"),
        ("sets.<name>", "size", None),
        ("hdf5.files.<glob>", "bgr", None),
    }
    assert "Did you mean 'sets'?" in lab.cli("settings", "set").stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_topic_and_table_that_it_names_exists(lab, page):
    for command, word in re.findall(
        r"(?m)(?:^|`|bin/)robo-assets ([a-z]+) ?(\w*)", page.read_text()
    ):
        assert command in main.list_commands(None)
        if command in ("rules", "settings") and word.islower():
            assert lab.cli(command, word).exit_code == 0


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The demo and what it printed. It lies where the tutorial would otherwise make it again."""
    lab = Lab(tmp_path_factory.mktemp("tutorial") / "data/demo")
    with lab.spawn("demo") as command:
        printed, told = command.communicate()
    assert command.returncode == 0, told
    return lab, printed, told


def test_the_demo_builds_everything_and_its_suggestions_work(demo):
    lab, printed, told = demo
    assert re.findall(r"^(?:error|warning): (\S+):", told, re.M) == [
        "raw/lerobot/lin/move_block/data/chunk-000/episode_000000.parquet",
        "raw/yor/fold_towel/ep_0002/odin.mp4",
    ]
    rows = json.loads(lab.cli("status", "--format", "json").stdout)
    assert len({row["asset"] for row in rows}) == 17
    query = "SELECT num_steps FROM set_episodes WHERE set_name = 'blocks' AND episode_id = $1"
    assert lab.sql(query, "lerobot/lin/move_block#1") == [(84,)]
    suggestions = re.findall(r"^  robo-assets (?!ui|report|review)(.*)", printed, re.M)
    assert [lab.cli(*shlex.split(words)).exit_code for words in suggestions] == [0, 0, 0]
    assert "Nothing to build." in lab.cli("demo").stdout


def test_the_tutorial_ends_in_a_frozen_export(demo):
    folder = demo[0].root.parents[1]
    done = tutorial.follow(folder)
    info = (folder / "data/lab/snapshots/first/lerobot_v3/blocks/meta/info.json").read_text()
    assert json.loads(info)["total_episodes"] == 5
    for shown in blocks(tutorial.PAGE, "text"):
        assert shown.strip() in done.stdout + done.stderr


def test_every_config_example_loads(lab):
    examples = [block for page in PAGES for block in blocks(page, "toml")]
    assert examples
    for example in examples:
        lab.configure(example)
        load_config(lab.home)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]


def test_the_readme_names_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []
