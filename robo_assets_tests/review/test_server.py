"""The review server's answers, without a browser."""

import base64
import json
import signal
import subprocess
from socket import create_server
from urllib.request import urlopen

import cv2
import numpy as np
import pytest

from robo_assets.catalog.refresh import refresh
from robo_assets.review import live_catalog
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import draw, read_number
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import Written, set_column, write_episodes

FIRST, SECOND = "lerobot/ada/blocks#0", "lerobot/ada/blocks#1"


@pytest.fixture(scope="module")
def _built(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("built") / "home")
    recordings.dataset(lab, "ada/blocks", 1)
    lab.build()
    refresh(lab.home)
    return lab


@pytest.fixture
def server(_built, lab, serve):
    return serve(_built.copy_to(lab))


def numbers(server, episode_id, camera, count):
    version = server.get("recording", id=episode_id)["version"]
    frames = server.get("frames", id=episode_id, version=version, camera=camera, count=count)
    jpegs = (base64.b64decode(frame["picture"].partition(",")[2]) for frame in frames)
    return [read_number(cv2.imdecode(np.frombuffer(j, np.uint8), cv2.IMREAD_COLOR)) for j in jpegs]


def test_facets_count_under_the_other_choices_and_orders_put_the_worst_first(lab, serve):
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.yor(lab, "fold/ep_2", 2, broken=True)
    SampleDataset(lengths=[12] * 11, idle_steps={3: 4, 10: 9}).write(lab.raw / "lerobot/a")
    lab.build()
    server = serve(lab)
    listing = server.get("episodes", source="yor")
    assert listing["facets"]["source"]["counts"] == [["lerobot", 11], ["yor", 2]]
    assert listing["facets"]["status"]["counts"] == [["ok", 1], ["quarantined", 1]]
    assert server.get("ids")[:2] == ["lerobot/a#10", "yor/fold/ep_2"]
    assert server.get("ids", sort="idle_share")[:2] == ["lerobot/a#10", "lerobot/a#3"]
    assert server.get("ids", sort="recorded", set="all") == [f"lerobot/a#{n}" for n in range(11)]
    assert server.get("ids", output="yor_patch_dataset/fold", status="ok") == ["yor/fold/ep_1"]
    for order in listing["orders"]:
        assert len(server.get("episodes", sort=order, page=9)["episodes"]) == 13


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("num_frames", "It gives BIGINT"),
        ("colour = 'red'", "colour"),
        ("true; DROP TABLE memory.cards", "cannot be used"),
        ("true) OR (true", "syntax error"),
        ("(SELECT count(*) FROM read_text('{secret}')) > 0", "disabled"),
        ("(SELECT sum(a * b) FROM range(9999999) x(a), range(9999999) y(b)) > 0", "was stopped"),
    ],
)
def test_a_condition_is_one_expression_over_the_catalog(
    server, tmp_path, monkeypatch, where, cause
):
    (secret := tmp_path / "secret").write_text("x")
    with monkeypatch.context() as patch:
        patch.setattr(live_catalog, "QUERY_SECONDS", 1 if "range" in where else 60)
        assert cause in server.get("episodes", where=where.format(secret=secret))["error"]
    assert server.get("ids", where="num_frames = 5 -- the second") == [SECOND]


def test_only_the_page_itself_reads_and_changes_the_home(lab, server, serve):
    body = json.dumps({"kind": "exclude", "episode_ids": [FIRST], "reason": "x"}).encode()
    own = {"origin": server.origin, "content_type": "application/json"}
    for foreign in (
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"content_type": "text/plain"},
        {"sec_fetch_site": "cross-site"},
        {"host": "other.example", "origin": "http://other.example"},
    ):
        assert server.send("/api/decide", body, **own | foreign)[0] == 403, foreign
    assert server.send("/api/episodes", host="other.example")[0] == 403
    assert server.send("/api/episodes", sec_fetch_site="cross-site")[0] == 403
    assert server.send("/episode?id=x", sec_fetch_site="cross-site")[0] == 200  # a passed-on link
    shown = serve(lab, read_only=True)
    for route in ("decide", "undo", "save", "build", "stop"):
        assert "read-only" in shown.post(route)["error"]
    assert not lab.home.exclusions_file.exists()
    assert server.send("/api/decide", body, **own)[0] == 200


def test_it_serves_only_what_the_catalog_lists(lab, server):
    (lab.root / "copy.json").write_bytes((lab.out / "so100_index/all/index.json").read_bytes())
    assert "is no output" in server.get("trace", path=str(lab.root / "copy.json"))["error"]
    assert "no episode" in server.get("thumbnail", id="raw/lerobot/ada/blocks")["error"]
    assert server.send("/page/../routes.py")[0] == 404
    assert "not valid" in server.get("frames", id=FIRST, start=-1)["error"]


def test_a_change_made_elsewhere_is_kept(lab, server):
    trim = {"kind": "edit", "episode_ids": [FIRST], "keep": [[1, 3]]}
    lab.cli("edit", FIRST, "--label", "by=ada")
    token = server.post("decide", **trim)["undo"]
    assert lab.sql("SELECT keep_from, labels FROM edits") == [(1, {"by": "ada"})]
    lab.cli("edit", FIRST, "--keep", "2:")
    assert "changed elsewhere" in server.post("decide", **trim)["error"]
    assert "has been changed since" in server.post("undo", token=token)["error"]
    assert lab.sql("SELECT keep_from, labels FROM edits") == [(2, {"by": "ada"})]


def test_a_label_replaces_only_one_that_was_seen_and_says_so(lab, server):
    lab.cli("edit", FIRST, "--label", "by=ada")
    relabel = {"kind": "edit", "episode_ids": [FIRST, SECOND], "labels": ["by=lin"]}
    assert "has the label by=ada" in server.post("decide", **relabel)["error"]
    answer = server.post("decide", **relabel, seen=server.get("episodes")["decided"])
    assert answer["warnings"] == [f"{FIRST}: replaced the label by=ada. Undo brings that back."]


def test_after_a_renumbering_undo_is_refused_and_a_reload_decides_on_what_is_there(lab, serve):
    write_episodes(lab.raw / "lerobot/pick", (3, 4))
    lab.build()
    lab.cli("snapshot", "create", "paper")
    server, name = serve(lab), "lerobot/pick#0"
    token = server.post("decide", kind="exclude", episode_ids=[name], reason="dark")["undo"]
    write_episodes(lab.raw / "lerobot/pick", (4, 3))
    lab.build("lerobot_episodes")
    seen = {name: {"content_hash": server.get("recording", id=name)["content_hash"]}}
    assert "no longer the recording" in server.post("undo", token=token)["error"]
    assert server.post("decide", kind="edit", episode_ids=[name], task="x", seen=seen)["count"] == 1
    held = server.get("episode", id=name)["holders"]
    assert "paper" in [holder["snapshot"] for holder in held]


def test_undo_restores_a_line_whole_and_leaves_the_others(lab, server):
    lab.home.exclusions_file.write_text(f"episode_id,reason,who\n{FIRST},blurred,ada\n")
    answer = server.post("decide", kind="exclude", episode_ids=[FIRST], reason="other")
    assert (answer["count"], len(answer["warnings"])) == (0, 1)
    seen = server.get("episodes")["decided"]
    token = server.post("decide", kind="include", episode_ids=[FIRST], seen=seen)["undo"]
    lab.cli("exclude", SECOND, "--reason", "dark")
    assert server.post("undo", token=token) is None
    lines = lab.home.exclusions_file.read_text().splitlines()
    assert [line.split(",")[:3] for line in lines[1:]] == [
        [FIRST, "blurred", "ada"],
        [SECOND, "dark", ""],
    ]


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"kind": "edit", "keep": [[2, 9]]}, "goes past the end"),
        ({"kind": "edit", "keep": [[-1, 2]]}, "count from 0"),
        ({"kind": "edit", "keep": [[0, 0]]}, "is empty"),
        ({"kind": "edit", "task": "two\nlines"}, "not one line"),
        ({"kind": "edit", "labels": ["good"]}, "not KEY=VALUE"),
        ({"kind": "exclude", "reason": " "}, "blank"),
        ({"kind": "include", "episode_ids": ["gone"]}, "no episode gone"),
    ],
)
def test_a_bad_decision_writes_nothing(lab, server, request_, cause):
    assert cause in server.post("decide", **{"episode_ids": [FIRST]} | request_)["error"]
    assert not list(lab.root.glob("*.csv"))


def test_findings_lie_at_their_steps_in_the_middle_of_a_packed_video(lab, serve):
    written = Written(lab, version="v3.0", lengths=(30, 40))
    dark = np.zeros((48, 64, 3), np.uint8)
    written.film(0, (dark if 42 <= n < 52 else draw(n, 48, 64) for n in range(70)))
    set_column(
        written.data(0),
        "action",
        lambda rows: [[row[0] + 500 * (n >= 55), *row[1:]] for n, row in enumerate(rows)],
    )
    lab.build()
    spans = {f["rule"]: f["span"] for f in serve(lab).get("episode", id=SECOND)["findings"]}
    assert (spans["black_camera"], spans["action_jump"]) == ([12, 13], [24, 26])


def test_a_sound_camera_beside_a_broken_one_is_shown_as_a_set_gets_it(lab, serve):
    written = Written(lab, lengths=(40,))
    set_column(written.data(0), "timestamp", [n / 27 for n in range(40)])
    written.video(0, "image2").write_bytes(b"cut")
    lab.build("lerobot_episodes")
    server = serve(lab)
    assert numbers(server, FIRST, 0, 40) == list(range(40))
    recording = server.get("recording", id=FIRST)
    assert set(recording["signals"]) == {"state", "action"}
    [frame] = server.get("frames", id=FIRST, version=recording["version"], camera=1)
    assert "image2/episode_000000.mp4" in frame["failure"]


def test_frames_of_a_replaced_video_never_mix_with_the_earlier_ones(lab, serve):
    written = Written(lab)
    lab.build()
    server = serve(lab)
    version = server.get("recording", id=FIRST)["version"]
    assert numbers(server, FIRST, 0, 2) == [0, 1]
    written.film(0, (draw(100 + n, 48, 64, noise=0.01) for n in range(6)))
    assert "have changed" in server.get("frames", id=FIRST, version=version)["error"]
    assert numbers(server, FIRST, 0, 2) == [100, 101]
    assert server.get("episode", id=FIRST)["status"] == "changed"


def test_a_set_shows_ranges_cameras_and_copies_by_dataset(lab, serve):
    SampleDataset(lengths=(90,)).write(lab.raw / "lerobot/a")
    SampleDataset(lengths=(80,), cameras=("top",)).write(lab.raw / "lerobot/b")
    SampleDataset(lengths=(90,), units="radians", seed=4).write(lab.raw / "lerobot/c")
    SampleDataset(lengths=(9,), cameras=("side",), seed=9).write(lab.raw / "lerobot/d")
    same = 'convert = [{ units = "same" }]'
    lab.configure(f'[sets.mix]\ncameras = {{ scene = ["image", "top"] }}\n{same}')
    lab.build("training_set")
    shown = serve(lab).get("set", name="mix")
    assert shown["recorded_cameras"] == [["a", "image"], ["b", "top"], ["c", "image"]]
    assert [(row["name"], round(row["seconds"] * 30)) for row in shown["shares"]["dataset"]] == [
        ("a", 90),
        ("c", 90),
        ("b", 80),
    ]
    pan = SampleDataset(lengths=(90,), units="radians", seed=4).state(0)[:, 0]
    assert shown["ranges"][0]["name"] == "shoulder_pan.pos"
    assert shown["ranges"][0]["datasets"][2][1:] == pytest.approx(np.quantile(pan, [0.05, 0.95]))
    assert shown["left_out"] == [
        {"reason": "no camera for scene", "count": 1, "examples": ["lerobot/d#0"]}
    ]
    [pair] = shown["near_duplicates"]
    assert (pair["episode_id"], pair["original_id"]) == ("lerobot/b#0", "lerobot/a#0")


def test_every_outputs_frames_lead_to_a_step_and_a_snapshot_is_listed(lab, serve):
    recordings.everything(lab)
    lab.build()
    assert lab.cli("snapshot", "create", "paper").exit_code == 0
    server = serve(lab)
    query = """
        SELECT arg_max((output_path, output_frame), source_frame) FROM frame_lineage
        JOIN materializations USING (materialization_id) GROUP BY asset
    """
    for ((path, frame),) in lab.sql(query):
        origins = server.get("trace", path=path, frame=frame)["origins"]
        assert None not in [origin["step"] for origin in origins], path
    path = "snapshots/paper/yor_patch_dataset/fold/obses/episode_00001.pth"
    origins = server.get("trace", path=path, frame=2)["origins"]
    assert {(origin["episode_id"], origin["step"]) for origin in origins} == {("yor/fold/ep_3", 6)}
    holders = server.get("episode", id="yor/fold/ep_3")["holders"]
    assert [(held["snapshot"], held["frames"]) for held in holders] == [(None, 3), ("paper", 3)]
    assert holders[1]["files"][0] == {"path": path, "frame": 0}


def test_the_command_listens_on_loopback_and_ends_with_the_ui(lab):
    with create_server(("127.0.0.1", 0)) as taken:
        lab.configure(f"review_port = {taken.getsockname()[1]}")
        assert "Choose another --port" in lab.cli("review").stderr
        with lab.spawn("review", "--beside-ui", stdin=subprocess.PIPE) as review:
            try:
                origin = review.stdout.readline().split()[-1]
                assert origin.startswith("http://127.0.0.1:")
                with urlopen(f"{origin}/page/uplot/LICENSE", timeout=60) as response:
                    assert b"MIT" in response.read()
                assert "is taken" in review.communicate(timeout=60)[1]
                assert review.returncode == 0
            finally:
                review.send_signal(signal.SIGKILL)


def test_a_file_that_is_swapped_for_one_of_its_size_is_shown_as_changed(lab, server):
    data = lab.raw / "lerobot/ada/blocks/data/chunk-000/episode_000000.parquet"
    data.touch()
    assert server.get("episode", id=FIRST)["status"] == "ok"
    data.write_bytes(data.read_bytes().replace(b"parquet-cpp", b"parquet-cxx"))
    assert server.get("episode", id=FIRST)["status"] == "changed"
