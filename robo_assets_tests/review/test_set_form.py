"""Making, changing, building and deleting a set on the page."""

import base64
import tomllib

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

import robo_assets
from robo_assets.catalog.refresh import refresh
from robo_assets.core.errors import UsageError
from robo_assets.pipelines import SETS
from robo_assets.review.camera_matching import Group, Matching, cameras_setting
from robo_assets.review.output_places import places
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import read_number
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab, tree

MARKUP = "<img src=x onerror=\"document.title='run'\"> it's"
FIRST, SECOND = "lerobot/ada#0", "lerobot/ada#1"
ADA = "[sets.ada]\nwhere = \"dataset = 'ada'\"\n"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def _mixed(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("mixed") / "home")
    ada = SampleDataset(lengths=(60, 50), cameras=("top", "wrist"), height=96, width=128)
    ada.write(lab.raw / "lerobot/ada")
    other = {"cameras": ("hand", "side"), "fps": 15, "units": "radians", "tasks": (MARKUP,)}
    SampleDataset(lengths=(40,), seed=7, **other).write(lab.raw / "lerobot/bob")
    lab.build("lerobot_episodes")
    refresh(lab.home)
    return lab


@pytest.fixture
def mixed(_mixed, lab):
    """Its two datasets differ in their cameras' names, their size, their rate and their units."""
    return _mixed.copy_to(lab)


def sets_of(lab):
    return tomllib.loads(lab.home.config_file.read_text(encoding="utf-8-sig")).get("sets", {})


def number_in(uri):
    jpeg = np.frombuffer(base64.b64decode(uri.partition(",")[2]), np.uint8)
    return read_number(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def test_a_mixed_home_goes_from_conflicts_to_an_export_without_an_editor(mixed, serve, page):
    page.set_viewport_size({"width": 390, "height": 844})
    serve(mixed).visit(page, "/sets")
    page.get_by_role("link", name="New set").click()
    page.get_by_label("Name", exact=True).fill("both")
    expect(page.locator("#verdict")).to_have_text("4 conflicts to settle")
    expect(page.locator(".camera img")).to_have_count(4)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for camera, ours in (
        ("top", "scene"),
        ("side", "scene"),
        ("wrist", "wrist"),
        ("hand", "wrist"),
    ):
        page.get_by_label(f"{camera} in ").select_option(ours)
    for count, remedy in ((3, "Use 15 steps a second"), (2, "Fit the pictures"), (1, "radians to")):
        expect(page.locator("#verdict")).to_contain_text(f"{count} conflict")
        page.get_by_role("button", name=remedy).click()
    page.get_by_text("bob: from radians to degrees").wait_for()
    page.get_by_label("LeRobot v3.0").check()
    assert not mixed.home.config_file.exists() and not (mixed.out / "sets").exists()
    page.get_by_role("button", name="Save and build").click()

    page.get_by_text("The build is done").wait_for()
    folder = mixed.out / "lerobot_v3/both"
    expect(page.locator(".code-line pre")).to_contain_text(f'root="{folder}")')
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    taken = mixed.manifest("training_set", "both").memory["recorded_cameras"]
    assert taken == [["ada", "top", "wrist"], ["bob", "side", "hand"]]
    assert [len(episode) for episode in robo_assets.read(folder)] == [30, 25, 40]


@pytest.mark.usefixtures("outputs_unchecked")
def test_ticked_episodes_become_a_set_and_its_name_is_no_row_of_shortcuts(mixed, serve, page):
    serve(mixed).visit(page, sort="recorded")
    page.locator(".episode input").nth(1).check()
    waiting = []
    page.route("**/api/ticked", lambda route: waiting.append(route))
    page.get_by_role("button", name="Save as a set…").click()
    page.keyboard.type("mugs\n")
    while not waiting:
        page.wait_for_timeout(20)
    waiting[0].continue_()
    page.get_by_text("This set has not been built").wait_for()
    assert sets_of(mixed)["mugs"]["where"].startswith(f"episode_id IN ('{SECOND}' /* ")
    page.get_by_role("link", name="Change").click()
    expect(page.locator("#chosen")).to_have_text("1 episode: 1 of ada")


def test_failed_and_removed_sets_look_so_and_deleting_keeps_the_files(mixed, serve, page):
    mixed.configure(f"[sets.all]\n# Mine.\n{ADA}")
    mixed.build("training_set")
    files = tree(mixed.out)
    serve(mixed).visit(page, "/set", name="ada")
    page.get_by_role("button", name="Delete…").click()
    expect(page.locator("dialog")).to_contain_text("out/sets/ada")
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator(".set-card.removed h3")).to_have_text("ada")
    expect(page.locator(".set-card.failed h3")).to_have_text("all")
    assert (mixed.home.config_file.read_text(), tree(mixed.out)) == ("[sets.all]\n# Mine.\n", files)


def test_outputs_name_an_exports_own_folders_and_rules_are_explained(mixed, serve):
    mixed.configure(f'[sets.all]\n{ADA}validation_share = 0.5\nexport = ["lerobot_v3"]\n')
    mixed.build("lerobot_v3", "training_set")
    server = serve(mixed)
    folders = {row[0]: row[2] for row in server.get("summary", name="outputs")["rows"]}
    assert folders["lerobot_v3"] == "out/lerobot_v3/ada, out/lerobot_v3/ada_validation"
    (finding,) = server.get("set", name="all")["findings"]
    assert finding["meaning"].startswith("The set's episodes differ")


def test_a_new_set_takes_neither_a_removed_sets_name_nor_a_replaced_recording(mixed, serve):
    mixed.configure(ADA)
    mixed.build("training_set")
    mixed.configure("")
    server = serve(mixed)
    assert "A removed set has the name" in str(server.post("save", name="ada", changes={}))
    contents = server.get("contents")
    assert FIRST in server.post("ticked", episodes={FIRST: contents[FIRST]})["where"]
    assert "Tick the episodes again" in str(
        server.post("ticked", episodes={FIRST: contents[SECOND]})
    )


def test_a_first_set_keeps_to_the_yor_episodes_that_a_measure_chose(lab, serve):
    recordings.yor(lab, "fold/ep_1", 1)
    lab.build()
    server = serve(lab)
    where = server.get("where", where="num_frames > 1")["where"]
    assert where.startswith("episode_id IN ('yor/fold/ep_1'")
    draft = {"name": "", "changes": {"where": where}}
    assert server.post("chosen", **draft)["unready"] == ["fold"]
    assert server.post("conflicts", **draft)["warnings"] == []


def test_one_export_is_built_without_the_other_sets(mixed):
    mixed.configure(f'[sets.all]\n{ADA}validation_share = 0.5\nexport = ["rlds"]\n')
    assert mixed.cli("build", *SETS.assets, "--partition=ada").exit_code == 0
    assert mixed.status()["training_set/all"] == "missing"
    lines = [place["code"] for place in places(mixed.home, mixed.manifest("rlds", "ada"))]
    assert [line.rpartition("split=")[2] for line in lines] == ['"train")', '"val")']


def test_a_set_and_an_index_of_one_name_list_their_own_episodes(mixed, serve):
    mixed.configure(f"[sets.all]\nwhere = \"episode_id = '{FIRST}'\"")
    mixed.build("training_set", "so100_index")
    server = serve(mixed)
    assert server.get("ids", set="all") == [FIRST]
    assert SECOND in server.get("ids", set="all (SO-100 index)")


def test_a_saved_set_keeps_the_config_and_takes_what_the_filter_shows(mixed, serve):
    mixed.configure(before := "# Ours.\r\nsets.old.trim_idle = true\r\nworkers = 1  # for now")
    mixed.home.config_file.chmod(0o600)
    server, text = serve(mixed), 'it\'s "new" \\ é'
    mixed.cli("edit", SECOND, "--task", text, "--label", "by=o'neil")
    filters = {
        "by_column": {"task": text, "label": "by=o'neil", "dataset": "ada"},
        "by_comment": {"source": "lerobot", "where": "num_frames = 50 OR false -- five"},
        "by_id": {"finding": "episode_edited"},
    }
    for name, chosen in filters.items():
        where = server.get("where", **chosen)["where"]
        assert (SECOND in where) == (name == "by_id")
        assert server.post("save", name=name, changes={"where": where}) is None
    saved = mixed.home.config_file.read_bytes().decode()
    assert saved.startswith(before) and list(sets_of(mixed)) == ["old", *filters]
    assert mixed.home.config_file.stat().st_mode & 0o777 == 0o600
    mixed.build("training_set")
    query = "SELECT set_name, episode_id FROM set_episodes WHERE reason IS NULL"
    assert sorted(mixed.sql(query)) == [(name, SECOND) for name in sorted(filters)]


def test_a_set_that_is_empty_invalid_or_cannot_be_written_is_refused(mixed, serve):
    recordings.png_episode(mixed, "grip/a", 1)
    mixed.configure(config := "sets = {}\n" + recordings.SMALL)
    mixed.build("clip_cache")
    mixed.cli("exclude", FIRST, "--reason", "blurred")
    server = serve(mixed)
    assert "cannot be in a set" in server.get("where", source="keygrip")["error"]
    assert "would be empty" in server.get("where", where="false")["error"]
    for name, changes, cause in (
        ("a.b]", {}, "letters, digits"),
        ("new", {"where": "colour = 1"}, "cannot be used"),
        ("new", {"where": f"episode_id = '{FIRST}'"}, "would be empty. Left out: 1 excluded"),
        ("new", {"size": [0, 1]}, "size"),
        ("new", {"out": "/srv/elsewhere"}, "cannot set `out`"),
        ("new", {"variants": {"v": {"transforms": ["a:B"]}}}, "cannot set `variants`"),
        ("new", {}, "[sets.new]"),
    ):
        assert cause in server.post("save", name=name, changes=changes)["error"]
    assert mixed.home.config_file.read_text() == config


def test_a_change_keeps_other_keys_and_overwrites_no_change_made_elsewhere(mixed, serve):
    mixed.configure(f"\ufeff{ADA}crf = 20  # sharp\n")
    server = serve(mixed)
    seen = server.get("set_form", name="ada")["seen"]
    mixed.configure(before := f"\ufeff{ADA}crf = 20  # sharp\n[sets.other]\n")
    assert server.post("save", name="ada", seen=seen, changes={"fps": 15}) is None
    after = before.replace("sharp\n", "sharp\nfps = 15\n")
    for route in ("save", "delete_set"):
        assert "was changed" in server.post(route, name="ada", seen=seen, changes={})["error"]
    assert "already uses" in server.post("save", name="ada")["error"]
    assert mixed.home.config_file.read_text() == after


def test_a_trial_leaves_the_ids_of_a_saved_set_their_meaning(mixed, serve):
    mixed.configure(f"[sets.one]\nwhere = \"episode_id = '{FIRST}'\"\n")
    mixed.build("training_set")
    server, meanings = serve(mixed), tree(mixed.home.records / "set_ids")
    draft = {"name": "one", "seen": server.get("set_form", name="one")["seen"]}
    answer = server.post("conflicts", **draft, changes={"where": f"episode_id = '{SECOND}'"})
    assert (answer["conflicts"], answer["summary"]["frames"]) == ([], 50)
    assert tree(mixed.home.records / "set_ids") == meanings


def test_each_output_gives_its_folder_and_both_pictures_of_a_frame(mixed, serve):
    exports = 'export = ["lerobot_v21", "zarr", "rlds"]\ncameras = { scene = "wrist" }\nfps = 15'
    mixed.configure(ADA + exports)
    mixed.build("training_set", "lerobot_v21", "zarr", "rlds")
    server = serve(mixed)
    outputs = server.get("set", name="ada")["outputs"]
    paths = [place["path"] for output in outputs for place in output["places"]]
    assert paths == [f"out/{kind}/ada" for kind in ("lerobot_v21", "rlds", "zarr", "sets")]
    for path in paths:
        origins = server.get("trace", path=path, episode=1, frame=4)["origins"]
        [shown] = [origin for origin in origins if "output" in origin]
        numbers = [number_in(shown[side]["picture"]) for side in ("output", "raw")]
        assert (shown["camera"], numbers) == ("wrist", [68, 68]), path
    loaded = {"robo_assets": robo_assets}
    exec(outputs[-1]["places"][0]["code"], loaded)
    assert len(loaded["dataset"])


def test_a_source_that_is_listed_only_for_sets_can_make_the_first_one(lab, serve):
    recordings.yor(lab, "fold/ep_1", 1)
    lab.configure(recordings.SMALL)
    lab.build()
    server = serve(lab)
    answer = server.post("conflicts", name="")
    assert (answer["conflicts"], answer["is_complete"], answer["unready"]) == ([], False, ["fold"])
    assert server.post("save", name="first") is None


@pytest.mark.usefixtures("outputs_unchecked")
def test_cameras_that_names_cannot_tell_apart_are_not_saved(lab, serve, page):
    for name, cameras in (("a", ("front", "top")), ("b", ("front", "side", "top"))):
        SampleDataset(lengths=(3,), cameras=cameras).write(lab.raw / "lerobot" / name)
    lab.configure(config := '[sets.all]\ncameras = { scene = "front" }\n')
    lab.build("lerobot_episodes")
    serve(lab).visit(page, "/set/edit", name="all")
    page.get_by_label("top in 1 episode of a").select_option("scene")
    page.get_by_text("Not checked", exact=True).wait_for()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".saving .problem")).to_contain_text("cannot be matched")
    assert lab.home.config_file.read_text() == config
    page.get_by_label("top in 1 episode of b").select_option("scene")
    expect(page.locator("#verdict")).to_have_text("No conflicts")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_text("This set has not been built").wait_for()
    assert sets_of(lab)["all"] == {"cameras": {"scene": ["top"]}}


def matched(*groups, before=None):
    chosen = [Group(names.split(), [], {"scene": scene}) for names, scene in groups]
    return dict(cameras_setting(Matching(["scene"], chosen, before))["cameras"])["scene"]


def test_a_name_that_two_groups_share_gives_each_the_camera_that_was_chosen():
    assert matched(("front", "front"), ("front top", "top")) == ["top", "front"]
    assert matched(("top_1", "top_1"), ("top_2", "top_2"), before={"scene": "top*"}) == "top*"
    with pytest.raises(UsageError, match="matches cameras by their names"):
        matched(("front top", "front"), ("front top side", "top"))


@pytest.mark.parametrize(
    ("other", "line"),
    [
        (("top", "hand"), '{wrist = ["gripper", "hand"]}'),
        (("top", "side"), '{scene = ["top"]}. No name among (gripper) says'),
        (("main", "secondary_0"), '{scene = ["…"]}'),  # in public data, main is on the arm
    ],
)
def test_the_suggested_line_puts_no_wrist_camera_under_scene(lab, other, line):
    SampleDataset(lengths=(3, 3), cameras=("gripper",)).write(lab.raw / "lerobot/a")
    SampleDataset(lengths=(3,), cameras=other).write(lab.raw / "lerobot/b")
    lab.configure("[sets.all]")
    [refusal] = lab.build("training_set").found("set_mixed")
    assert f"cameras = {line}" in refusal.remedy
