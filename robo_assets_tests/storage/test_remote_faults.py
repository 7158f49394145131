"""How buckets and the Hub fail. Each fault is retried or named, and none shrinks a dataset."""

import gzip
import json
from itertools import count
from pathlib import Path

import pytest

from robo_assets.api.arguments import missing_paths
from robo_assets.core.errors import TransientError, UsageError
from robo_assets.core.inputs import RawFile
from robo_assets.core.named_paths import named_path
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.sources.zarr.discovery import videos_beside
from robo_assets.storage import (
    exists,
    forget_remote_files,
    is_folder,
    open_file,
    remote_versions,
    stamp_of,
)
from robo_assets.storage.clients import client_of
from robo_assets.storage.downloads import BLOCK_BYTES
from robo_assets.storage.listing import list_folder, walk
from robo_assets.storage.regular_files import read_regular
from robo_assets_tests import buckets
from robo_assets_tests import hub as hubs
from robo_assets_tests.lab import tree

SECRETS = (buckets.KEY, buckets.SECRET, hubs.TOKEN, hubs.SIGNATURE)


class Store:
    """A folder of a bucket, or a dataset on the Hub."""

    def __init__(self, server, uri):
        self.server, self.uri, self.path, self._files = server, uri, named_path(uri), {}

    def put(self, files):
        self._files |= files
        if self.uri.startswith("hf"):
            self.server.commit("ada/pick", self._files)
        for name, content in {} if self.uri.startswith("hf") else files.items():
            self.server.put(f"pick/{name}", content)


@pytest.fixture(params=["s3", "hf"])
def store(request, monkeypatch):
    monkeypatch.setenv("ROBO_ASSETS_RETRY_SECONDS", "0.6")
    if request.param == "hf":
        return Store(request.getfixturevalue("hub"), "hf://datasets/ada/pick")
    bucket = request.getfixturevalue("bucket")
    if request.param == "gs":  # MinIO speaks the XML API that both have, but takes no Google token
        bucket.make_public()
    return Store(bucket, f"{request.param}://{bucket.name}/pick")


def dataset(folder, episodes):
    return tree(
        SampleDataset(version="v2.1", lengths=(4,) * episodes, cameras=("top",)).write(folder)
    )


def build_from(lab, store):
    above, _, name = store.uri.rpartition("/")
    lab.configure(f'[lerobot]\nraw = "{above}"\nonly = ["{name}"]\n[sets.s]')
    return lab.cli("build", "training_set")


def members(lab):
    return len(lab.manifest("training_set", "s").set_entries)


@pytest.mark.parametrize("store", ["s3", "gs", "hf"], indirect=True)
def test_a_new_episode_costs_only_its_own_files(store, lab, tmp_path):
    store.put(before := dataset(tmp_path / "two", 2))
    assert build_from(lab, store).exit_code == 0
    store.put(after := dataset(tmp_path / "three", 3))
    store.server.requests.clear()
    assert (build_from(lab, store).exit_code, members(lab)) == (0, 3)
    fetched = [one.target for one in store.server.requests if one.is_download]
    changed = [name for name in after if after[name] != before.get(name)]
    assert fetched and all(
        target.endswith(tuple(changed)) or "/lfs/" in target for target in fetched
    )


@pytest.mark.parametrize("fault", [429, 503, "silence", "cut"])
def test_a_fault_that_passes_is_retried(store, fault, monkeypatch):
    monkeypatch.setenv("ROBO_ASSETS_RETRY_SECONDS", "1.5" if fault == "silence" else "30")
    store.put({"a.mp4": b"frames" * 1000})
    seen = set()

    def first_time(request):
        is_first = request not in seen and not (fault == "cut" and request.is_listing)
        seen.add(request)
        return fault if is_first and (fault != "silence" or len(seen) == 1) else None

    store.server.fault = first_time
    assert list_folder(store.path).files == ["a.mp4"]
    assert read_regular(f"{store.path}/a.mp4") == b"frames" * 1000
    assert len(store.server.requests) > len(seen)


@pytest.mark.parametrize(
    ("where", "fault", "words"),
    [
        ("listing", 403, "The store refuses access (HTTP 403 Forbidden)."),
        ("listing", 503, "The store is busy or down (HTTP 503 Service Unavailable)."),
        ("video", 403, "The store refuses access (HTTP 403 Forbidden)."),
        ("video", "silence", "The store does not answer"),
        ("video", "cut", "breaks its answers off"),
    ],
)
def test_a_lasting_fault_is_named_and_shrinks_nothing(store, where, fault, words, lab, tmp_path):
    store.put(dataset(tmp_path / "two", 2))
    assert build_from(lab, store).exit_code == 0
    published = tree(lab.out)
    store.put(dataset(tmp_path / "three", 3))

    def failing(request):
        is_video = request.is_download and (".mp4" in request.target or "/lfs/" in request.target)
        return fault if (request.is_listing if where == "listing" else is_video) else None

    store.server.fault = failing
    failed = build_from(lab, store)
    assert failed.exit_code == 1 and words in failed.output and store.uri in failed.output
    assert tree(lab.out) == published
    records = (
        gzip.decompress(one) if one[:2] == b"\x1f\x8b" else one for one in tree(lab.root).values()
    )
    told = failed.output.encode() + b"".join(records)
    assert not [secret for secret in SECRETS if secret.encode() in told]

    store.server.fault = lambda request: None
    assert (build_from(lab, store).exit_code, members(lab)) == (0, 3)
    assert lab.sql("SELECT DISTINCT status FROM episodes") == [("ok",)]


@pytest.mark.parametrize("is_recursive", [False, True])
def test_a_listing_has_all_its_pages_or_fails(store, is_recursive):
    names = [f"{number:04}" for number in range(7)]
    store.put(dict.fromkeys(names, b"1"))
    if store.uri.startswith("s3"):  # the Hub's stand-in always has small pages
        events = client_of(store.path).meta.events
        events.register(
            "provide-client-params.s3.ListObjectsV2", lambda params, **_: params.update(MaxKeys=3)
        )

    def listed():
        forget_remote_files()
        return next(walk(store.path))[1].files if is_recursive else list_folder(store.path).files

    assert listed() == names
    for status in (403, 404):
        store.server.fault = lambda request, status=status: (
            status if "cursor" in request.target or "continuation-token" in request.target else None
        )
        with pytest.raises(TransientError):
            listed()


def test_an_object_that_is_replaced_during_a_read_is_never_mixed(bucket):
    bucket.put("a.bag", b"1" * (BLOCK_BYTES + 1))
    with open_file(f"{bucket.path}/a.bag") as file:
        assert file.read(1) == b"1"
        bucket.put("a.bag", b"2" * (BLOCK_BYTES + 1))
        with pytest.raises(TransientError, match="replaced or deleted while it was being read"):
            file.read()
    forget_remote_files()
    assert set(read_regular(f"{bucket.path}/a.bag")) == set(b"2")


def test_a_build_starts_over_when_an_object_is_replaced_under_it(bucket, lab, tmp_path):
    store, turns = Store(bucket, f"{bucket.uri}/pick"), count()
    store.put(dataset(tmp_path / "two", 2))

    def replacing(request):
        if request.is_download and ".parquet" in request.target and next(turns) == 0:
            longer = SampleDataset(version="v2.1", lengths=(5, 5), cameras=("top",))
            store.put(tree(longer.write(tmp_path / "longer")))

    bucket.fault = replacing
    assert build_from(lab, store).exit_code == 0
    assert lab.sql("SELECT status, num_frames FROM episodes") == [("ok", 5), ("ok", 5)]


def test_deleted_objects_shrink_no_dataset(bucket, lab, tmp_path):
    store, files = Store(bucket, f"{bucket.uri}/pick"), dataset(tmp_path / "two", 2)
    store.put(files)
    build_from(lab, store)
    bucket.delete(f"pick/{max(files)}")
    failed = build_from(lab, store)
    assert failed.exit_code == 1 and f"{store.uri}/{max(files)}: The last build" in failed.output
    assert members(lab) == 2


def test_a_branch_that_moves_is_read_at_the_commit_that_was_listed(hub):
    hub.commit("ada/pick", {"a.json": b"old", "b.json": b"old"}, "v2.1")
    hub.refs["ada/pick"]["main"] = hub.refs["ada/pick"]["v2.1"]
    assert list_folder("/hf:/datasets/ada/pick").files == ["a.json", "b.json"]
    hub.commit("ada/pick", {"a.json": b"new"})
    assert read_regular("/hf:/datasets/ada/pick/b.json") == b"old"
    forget_remote_files()
    assert not exists("/hf:/datasets/ada/pick/b.json")
    assert read_regular("/hf:/datasets/ada/pick/a.json") == b"new"
    assert read_regular("/hf:/datasets/ada/pick@v2.1/a.json") == b"old"


def test_a_worker_reads_the_version_that_the_build_listed_or_none(store):
    store.put({"a": b"old"})
    file = RawFile(path := f"{store.path}/a", "", stamp_of(path))
    versions = remote_versions([file])
    store.put({"a": b"new"})
    store.server.requests.clear()
    forget_remote_files(but=versions)
    if store.uri.startswith("hf"):
        assert read_regular(path) == b"old"
    else:
        with pytest.raises(TransientError, match="replaced"):
            read_regular(path)
    assert [one.method for one in store.server.requests] == ["GET"]
    forget_remote_files()
    with pytest.raises(TransientError, match="replaced"):
        remote_versions([file])


def test_a_file_can_be_read_again_after_an_outage(bucket):
    bucket.put("a", b"1")
    bucket.fault = lambda request: 403 if request.is_download else None
    for ask in (read_regular, stamp_of):
        with pytest.raises(TransientError):
            ask(f"{bucket.path}/a")
    bucket.fault = lambda request: None
    assert read_regular(f"{bucket.path}/a") == b"1"


def test_a_key_that_may_read_only_one_folder_is_enough(bucket, monkeypatch):
    bucket.put("team/ada/a", b"1")
    name, within = f"arn:aws:s3:::{bucket.name}", {"StringLike": {"s3:prefix": "team/ada/*"}}
    rules = [
        {"Action": "s3:GetObject", "Resource": f"{name}/team/ada/*"},
        {"Action": "s3:ListBucket", "Resource": name, "Condition": within},
    ]
    rules = [{"Effect": "Allow", "Principal": "*"} | rule for rule in rules]
    policy = json.dumps({"Version": "2012-10-17", "Statement": rules})
    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=policy)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    assert all(is_folder(f"{bucket.path}/{folder}") for folder in ("team/ada", "team", ""))
    with pytest.raises(TransientError, match="refuses access"):
        exists(f"{bucket.path}/team/bob/a")


def test_nothing_is_sought_beside_or_above_a_whole_dataset(hub):
    assert videos_beside(Path("/hf:/datasets/ada/pick")) is None
    assert "'hf://datasets/ada' is no dataset" in missing_paths([Path("/hf:/datasets/ada")])
    assert not hub.requests


def test_a_compressed_object_is_not_taken_for_a_damaged_file(bucket):
    packed = {"Body": gzip.compress(b"{}"), "ContentEncoding": "gzip"}
    bucket.client.put_object(Bucket=bucket.name, Key="a.json", **packed)
    assert list_folder(bucket.path).files == ["a.json"]
    with pytest.raises(TransientError, match="Content-Encoding: gzip"):
        read_regular(f"{bucket.path}/a.json")


def test_a_wrong_key_or_token_is_named(store, monkeypatch):
    store.put({"a": b"1"})
    monkeypatch.setenv("HF_TOKEN", "hf_other")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "other")
    for ask in (list_folder, lambda path: exists(f"{path}/a")):
        with pytest.raises(TransientError) as raised:
            ask(store.path)
        assert raised.value.finding.rule == "access_refused"


def test_keys_and_the_endpoint_are_found_in_a_profile(bucket, tmp_path, monkeypatch):
    bucket.put("a", b"1")
    keys = f"aws_access_key_id = {buckets.KEY}\naws_secret_access_key = {buckets.SECRET}"
    (tmp_path / "aws").write_text(f"[profile lab]\nendpoint_url = {bucket.url}\n{keys}")
    for name in bucket.environment:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "aws"))
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert read_regular(f"{bucket.path}/a") == b"1"


def test_the_empty_objects_that_mark_folders_are_no_files(bucket):
    for key in ("raw/", "raw/day/", "raw/day/a"):
        bucket.put(key, b"")
    found = [(listing.folders, listing.files) for _, listing in walk(f"{bucket.path}/raw")]
    forget_remote_files()
    shallow = [list_folder(f"{bucket.path}/{name}") for name in ("raw", "raw/day")]
    assert found == [(one.folders, one.files) for one in shallow] == [(["day"], []), ([], ["a"])]


@pytest.mark.parametrize(
    "uri",
    ["s3://AKIA:se/cret@lab/raw", "s3://lab/a?X-Amz-Signature=cret", "https://lab/a?sig=cret"],
)
def test_a_uri_with_a_secret_is_refused_and_not_repeated(uri):
    with pytest.raises(UsageError) as raised:
        named_path(uri)
    assert "cret" not in str(raised.value)


def test_a_raw_folder_that_names_no_dataset_on_the_hub_is_told_of(hub, lab):
    lab.configure('[lerobot]\nraw = "hf://datasets/ada"')
    assert (
        "hf://datasets/ada: It cannot be read (only a bucket or a dataset"
        in lab.cli("build").output
    )
