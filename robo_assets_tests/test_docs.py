"""The docs against the product."""

import ast
import re
from pathlib import Path

import pytest

from robo_assets.config.loading import General, load_config
from robo_assets.pipelines import PIPELINES
from robo_assets.settings.sets import SetSettings

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FINDING_MAKERS = {"BadInput", "TransientError", "info", "warning", "error"}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def test_every_rule_is_listed():
    rules = {
        node.args[0].value
        for source in (ROOT / "robo_assets").rglob("*.py")
        for node in ast.walk(ast.parse(source.read_text()))
        if isinstance(node, ast.Call)
        and getattr(node.func, "id", "") in FINDING_MAKERS
        and isinstance(node.args[0], ast.Constant)
    }
    listed = {word for page in PAGES for word in re.findall(r"`(\w+)`", page.read_text())}
    assert len(rules) > 100
    assert rules - listed == set()


@pytest.mark.parametrize(
    ("page", "settings"),
    [("config", General), *((one.name, one.settings) for one in PIPELINES if one.source)],
)
def test_every_setting_is_on_its_page(page, settings):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    assert [name for name in settings.__struct_fields__ if f"`{name}`" not in text] == []


def test_every_setting_of_a_set_is_listed():
    text = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in ("sets", "export"))
    assert [name for name in SetSettings.__struct_fields__ if f"| `{name}` |" not in text] == []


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
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
