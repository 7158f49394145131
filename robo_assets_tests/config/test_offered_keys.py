import re

import pytest

from robo_assets import UsageError, export
from robo_assets.config.loading import load_config
from robo_assets.config.reference import TABLES
from robo_assets.samples.lerobot import SampleDataset


def offered(error):
    return set(re.search(r"Choose from: (.*)\.$", str(error.value))[1].split(", "))


def offered_in(lab, toml):
    lab.configure(f"version = 2\n{toml}")
    with pytest.raises(UsageError) as error:
        load_config(lab.home)
    return offered(error)


@pytest.mark.parametrize("heading", [heading for heading in TABLES if heading != "top"])
def test_a_table_offers_just_its_own_keys(lab, heading):
    typed = heading.replace("<name>", "a").replace("<glob>", '"*.x"')
    assert offered_in(lab, f"[{typed}]\nqqq = 1") - {"variants"} == set(TABLES[heading][1])


@pytest.mark.parametrize(
    ("toml", "keys"),
    [
        ("[sets.a]\nweights = [{ qqq = 1 }]", {"where", "weight"}),
        ('[bags.files."*"]\nepisodes = { qqq = 1 }', {"topic", "gap_s", "start", "stop"}),
        ('[bags.variants.v.files."*"]\ntask = { qqq = 1 }', {"topic", "folder"}),
    ],
)
def test_a_nested_rule_offers_just_its_own_keys(lab, toml, keys):
    assert offered_in(lab, toml) == keys


def test_a_key_of_a_nested_rule_is_told_where_it_belongs(lab):
    lab.configure('[sets.a]\ncontrol = "delta"')
    with pytest.raises(UsageError, match="It is a key of convert"):
        load_config(lab.home)


def test_an_export_offers_no_key_that_it_refuses_or_sets_itself(tmp_path):
    pick = SampleDataset().write(tmp_path / "pick")
    for settings in ({"qqq": 1}, *({"config": {name: {"qqq": 1}}} for name in ("lerobot", "hdf5"))):
        with pytest.raises(UsageError) as error:
            export(pick, tmp_path / "out", **settings)
        assert not offered(error) & {"cache", "out", "export", "raw", "only", "variants", "height"}
