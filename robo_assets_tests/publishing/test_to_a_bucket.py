import io
import os
import threading
from itertools import count

import pyarrow.parquet as pq
import pytest

import robo_assets
from robo_assets import RoboAssetsError, RoboAssetsWarning, UsageError, publish
from robo_assets.api.background import LoggedNotes
from robo_assets.build.planning.inventory import Partition, group_name
from robo_assets.publishing import bucket as publishing_bucket
from robo_assets.publishing import bucket_objects, bucket_turn
from robo_assets.publishing.finding import held_export
from robo_assets.publishing.local_files import local_dataset
from robo_assets.publishing.record import OWN_PREFIX, RECORD_FILE
from robo_assets.publishing.refusals import require_fit_to_send
from robo_assets.records.locks import is_held
from robo_assets_tests import buckets
from robo_assets_tests.exported import keep
from robo_assets_tests.lab import tree

ENTRY = "meta/info.json"


def held(bucket, prefix="set"):
    files = bucket.tree(prefix).items()
    return {name: content for name, content in files if not name.startswith(OWN_PREFIX)}


def writes(bucket):
    """Of the dataset's files, since the last call."""
    made = [one for one in bucket.requests if one.method in ("PUT", "POST", "DELETE")]
    bucket.requests.clear()
    named = ((one.method, one.target.split("/", 3)[3]) for one in made)
    return [(method, name) for method, name in named if not name.startswith(OWN_PREFIX)]


@pytest.mark.parametrize(
    ("format", "scheme", "entries"),
    [
        ("lerobot_v3", "s3", [ENTRY]),
        ("lerobot_v21", "gs", [ENTRY]),
        ("rlds", "s3", ["dataset_info.json"]),
        ("zarr", "s3", [".zattrs", ".zgroup"]),
    ],
)
def test_each_share_arrives_alone_and_is_sent_once(lab, bucket, format, scheme, entries):
    bucket.make_public()  # MinIO takes no Google token
    folder, uri = lab.out / format / "all", f"{scheme}://{bucket.name}/set"
    done = lab.cli("publish", folder, uri)
    assert done.exit_code == 0, done.stderr
    assert [name for _, name in writes(bucket)[-len(entries) :]] == entries
    assert f"publish {folder}_validation {uri}_validation`" in done.stderr
    with pytest.raises(RoboAssetsError, match="holds the training share"):
        publish(f"{folder}_validation", uri)
    assert publish(folder, uri).sent == []
    assert {one.method for one in bucket.requests} == {"GET"}
    publish(f"{folder}_validation", f"{uri}_validation")
    assert held(bucket) == tree(folder)
    assert held(bucket, "set_validation") == tree(f"{folder}_validation")
    for name, content in bucket.tree("set").items():
        if name.endswith(".parquet"):
            content = str(pq.read_table(io.BytesIO(content)).to_pylist()).encode()
        assert b"pytest-of" not in content and b"/home/raw" not in content, name


def test_a_kill_at_any_write_leaves_no_mix_and_is_resumed(
    bucket, old, new, short_lease, monkeypatch
):
    """No other request changes what a reader finds."""
    monkeypatch.setattr(publishing_bucket, "_THREADS", 1)
    monkeypatch.setattr(bucket_turn.Turn, "keep", lambda self: None)
    publish(old, uri := f"{bucket.uri}/set")
    for allowed in count():
        made = count()
        bucket.fault = lambda one: (
            403 if one.method in ("PUT", "DELETE") and next(made) >= allowed else None  # noqa: B023
        )
        try:
            publish(new, uri)
            break
        except RoboAssetsError as cause:
            assert "write and delete" in str(cause) and buckets.KEY not in str(cause)
        finally:
            bucket.fault = lambda one: None
        found = held(bucket)
        assert ENTRY not in found or found in (tree(old), tree(new))
        writes(bucket)
        publish(new, uri)
        again = {name for method, name in writes(bucket) if method == "PUT"}
        assert again - {ENTRY} == {n for n, _ in tree(new).items() - found.items()} - {ENTRY}
        assert bucket.tree("set").keys() == {RECORD_FILE, *tree(new)}
        assert held(bucket) == tree(new)
        old, new = new, old
    assert allowed > 12


def test_what_a_killed_publish_left_goes_with_the_next(bucket, old, new):
    bucket.fault = lambda one: 403 if one.method == "PUT" and ENTRY in one.target else None
    with pytest.raises(RoboAssetsError):
        publish(old, f"{bucket.uri}/set")
    bucket.fault = lambda one: None
    publish(new, f"{bucket.uri}/set")
    assert held(bucket) == tree(new)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("README.md", "Changed by someone else"),
        ("data/chunk-000/episode_000001.parquet", "Changed by someone else"),
        ("data/chunk-000/theirs.parquet", "Not published by robo-assets"),
    ],
)
def test_a_file_in_the_way_stops_it_and_others_stay(bucket, old, new, name, words):
    uri = f"{bucket.uri}/set"
    publish(old, uri)
    for key in (f"set/{name}", "set/notes.txt", "set_2/README.md"):
        bucket.put(key, b"theirs")
    bucket.requests.clear()
    with pytest.raises(RoboAssetsError, match=f"{words}.*: {name}.*replace=True"):
        publish(new, uri)
    assert name in (plan := publish(new, uri, replace=True, dry_run=True)).sent + plan.deleted
    assert {one.method for one in bucket.requests} == {"GET"}
    assert publish(new, uri, replace=True) == plan
    assert held(bucket) == tree(new) | {"notes.txt": b"theirs"} and bucket.tree("set_2")


def test_statistics_that_a_trainer_has_computed_there_never_outlive_the_rows(bucket, old, new):
    publish(old, uri := f"{bucket.uri}/set")
    bucket.put("set/meta/relative_stats.json", b"of the old rows")
    (old / "LICENSE").write_text("mine")
    assert publish(old, uri, include="LICENSE").deleted == []
    with pytest.raises(RoboAssetsError, match=r"would mislead readers: meta/relative_stats\.json"):
        publish(new, uri, prune=True)
    publish(new, uri, prune=True, replace=True)
    assert held(bucket) == tree(new)


def test_what_zarr_would_read_in_place_of_ours_is_in_the_way(lab, bucket):
    folder, uri = lab.out / "zarr/all_validation", f"{bucket.uri}/set"
    for name in (".zmetadata", "zarr.json", "data/action/zarr.json"):
        bucket.put(f"set/{name}", b"{}")
    words = r"place: data/action/zarr\.json, zarr\.json\..* readers: \.zmetadata\."
    with pytest.raises(RoboAssetsError, match=words):
        publish(folder, uri)
    publish(folder, uri, replace=True)
    assert writes(bucket)[:2] == [("DELETE", "zarr.json"), ("DELETE", ".zmetadata")]
    assert held(bucket) == tree(folder)
    bucket.put("set/.zmetadata", b"{}")
    assert publish(folder, uri).deleted == []


def test_users_files_are_neither_sent_nor_dropped_unasked(bucket, old):
    uri, exported = f"{bucket.uri}/set", tree(old)
    for name in (".env", "LICENSE", "README.md"):
        (old / name).write_text("mine")
    with pytest.raises(RoboAssetsError, match=r"Changed or deleted since the export: README\.md"):
        publish(old, uri)
    with pytest.warns(RoboAssetsWarning, match=r"Not sent.*: \.env\. "):
        publish(old, uri, include=["README.md", old / "LICENSE"])
    assert held(bucket) == exported | {"README.md": b"mine", "LICENSE": b"mine"}
    (old / ".env").unlink()
    (old / "LICENSE").write_text("changed")
    writes(bucket)
    publish(old, uri, include=["README.md", "LICENSE"])
    assert writes(bucket) == [("PUT", "LICENSE")]
    (old / "LICENSE").unlink()
    (old / "README.md").write_bytes(exported["README.md"])
    with pytest.raises(RoboAssetsError, match=r"would be lost: LICENSE, README\.md"):
        publish(old, uri)
    with pytest.raises(RoboAssetsError, match=r"would be lost: LICENSE, README\.md"):
        publish(old, uri, include="README.md")  # which a build has written anew
    assert publish(old, uri, prune=True).deleted == ["LICENSE"]
    assert held(bucket) == exported
    with pytest.raises(UsageError, match="has no file"):
        publish(old, uri, include="../new/README.md")


def test_a_file_that_has_rotted_is_never_sent(bucket, old):
    status = (video := next(old.rglob("*.mp4"))).stat()
    video.write_bytes(bytes(status.st_size))
    os.utime(video, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(RoboAssetsError, match=f"{video}: It is damaged"):
        publish(old, f"{bucket.uri}/set")
    assert held(bucket).keys().isdisjoint({ENTRY, str(video.relative_to(old))})


def test_a_large_file_goes_in_parts_and_leaves_none(bucket, old, short_lease, monkeypatch):
    for module in (bucket_objects, publishing_bucket):
        monkeypatch.setattr(module, "PART_BYTES", 5 << 20)
    (old / "large").write_bytes(os.urandom(6 << 20))

    def fails(fault):
        bucket.fault = fault
        with pytest.raises(RoboAssetsError):
            publish(old, f"{bucket.uri}/set", include="large")
        return begun()

    def begun():
        uploads = bucket.client.list_multipart_uploads(Bucket=bucket.name, Prefix="set/large")
        return len(uploads.get("Uploads", ()))

    assert fails(lambda one: 403 if "partNumber=2" in one.target else None) == 0
    assert fails(lambda one: 403 if "uploadId" in one.target else None) == 1
    answers = iter(["cut", None, "cut"])  # to its beginning, and to its completion
    bucket.fault = lambda one: next(answers, None) if one.method == "POST" else None
    publish(old, f"{bucket.uri}/set", include="large")
    assert held(bucket) == tree(old) and begun() == 0


def held_up(bucket, folder, at):
    """Starts a publish that stands still at one write. The result lets it end."""
    reached, go_on, errors = threading.Event(), threading.Event(), []

    def pause(request):
        if request.method == "PUT" and at in request.target and not reached.is_set():
            reached.set()
            go_on.wait(20)

    def run():
        try:
            publish(folder, f"{bucket.uri}/set")
        except RoboAssetsError as cause:
            errors.append(str(cause))

    def finish():
        go_on.set()
        thread.join()
        return errors

    bucket.fault, thread = pause, threading.Thread(target=run)
    thread.start()
    assert reached.wait(20)
    return finish


def test_publishes_and_builds_take_turns(lab, bucket, old, new, monkeypatch):
    finish, errors = held_up(bucket, old, "episode_000000.mp4"), []
    assert is_held(lab.home, group_name(Partition("lerobot_v21", "old")))
    monkeypatch.setattr(bucket_turn.time, "sleep", lambda seconds: errors.append(finish()))
    publish(new, f"{bucket.uri}/set")
    assert errors == [[]] and held(bucket) == tree(new)


def test_a_write_that_outlasts_its_lease_leaves_no_mix(bucket, old, new, short_lease, monkeypatch):
    monkeypatch.setattr(publishing_bucket, "_THREADS", 1)  # others would write on meanwhile
    finish = held_up(bucket, old, "episode_000000.mp4")
    publish(new, f"{bucket.uri}/set", replace=True)
    cause = "Another publish, or someone else, wrote there at the same time."
    assert finish() == [f"{bucket.uri}/set: {cause} Publish again."]
    assert ENTRY not in held(bucket)


@pytest.mark.parametrize("place", ["", "/raw", "/raw/ada/blocks", "/raw/exports"])
def test_recordings_are_never_in_its_way(lab, bucket, old, place):
    lab.configure(f'[lerobot]\nraw = "{bucket.uri}/raw"')
    with pytest.raises(UsageError, match="lie in one another"):
        publish(old, bucket.uri + place, replace=True)
    assert not bucket.requests


def test_an_episode_that_was_excluded_or_cut_since_is_not_sent(lab, bucket, old, new):
    keep(lab, {0: "0,2"})
    robo_assets.Home(lab.root).exclude("lerobot/ada/blocks#2", reason="a face is seen")
    with pytest.raises(RoboAssetsError, match=r"still in it as before: \S+#0, \S+#2\."):
        publish(old, f"{bucket.uri}/set")
    for format in ("lerobot_v3", "rlds", "zarr"):
        with pytest.raises(RoboAssetsError, match="still in it as before"):
            publish(lab.out / format / "all", f"{bucket.uri}/set")
    publish(new, f"{bucket.uri}/set")
    lab.build("lerobot_v21", keys=["old"])
    publish(old, f"{bucket.uri}/set")


def test_a_card_that_names_a_local_folder_is_not_sent(lab, bucket, old):
    lab.configure(f"[sets.old]\nexport = ['lerobot_v21']\nwhere = \"path != '{lab.raw}/x'\"")
    lab.build("lerobot_v21", keys=["old"])
    with pytest.raises(RoboAssetsError, match=r"README\.md: It names this machine's folder"):
        publish(old, f"{bucket.uri}/set")


@pytest.mark.parametrize(
    ("name", "text"),
    [("meta/tasks.jsonl", r'"/home/jos\u00e9_b/x"'), ("README.md", r"/home/josé\_b/x")],
)
def test_a_local_folder_is_also_found_where_it_is_escaped(old, monkeypatch, name, text):
    monkeypatch.setenv("HOME", "/home/josé_b")
    with held_export(old, None, LoggedNotes()) as export:
        dataset = local_dataset(export, ())
    (old / name).write_text(text)
    with pytest.raises(RoboAssetsError, match=f"{name}: It names this machine's folder /home/josé"):
        require_fit_to_send(dataset, "/s3:/lab/set")


def test_wrong_arguments_are_named(lab, bucket, old):
    for arguments, words in [
        ((lab.out, bucket.uri), "Those known here are"),
        ((old, "lab/name"), "is no URI"),
        ((old, bucket.uri, "--public"), "is for the Hub"),
        ((old, f"{bucket.uri}-absent/set"), "no such bucket"),
    ]:
        assert words in lab.cli("publish", *arguments).stderr


def test_the_real_so100_set_goes_from_a_bucket_and_back(shared, bucket, tmp_path):
    raw = shared / "real/raw/lerobot/phospho"
    bucket.upload(raw, "raw/phospho")
    local = robo_assets.export(raw, tmp_path / "local")
    remote = robo_assets.export(f"{bucket.uri}/raw/phospho", tmp_path / "remote")
    publish(remote, f"{bucket.uri}/set")
    files = tree(local.folder).items()
    assert held(bucket) == {name: one for name, one in files if ".robo-assets/" not in name}
    assert local.num_episodes == 20
    with pytest.raises(UsageError, match="lie in one another"):
        publish(remote, f"{bucket.uri}/raw", replace=True)
