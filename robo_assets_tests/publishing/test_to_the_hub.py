import logging
from itertools import count

import pytest
from huggingface_hub import constants

from robo_assets import RoboAssetsError, UsageError, publish
from robo_assets.publishing import hub as publishing_hub
from robo_assets.publishing.record import RECORD_FILE
from robo_assets_tests.hub import SIGNATURE, TOKEN
from robo_assets_tests.lab import tree

URI = "hf://datasets/lab/set"
pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=:DeprecationWarning")  # its own call


@pytest.fixture(autouse=True)
def _without_xet(monkeypatch):
    """The library has read the variable already."""
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)


def dataset_in(files):
    return {name: one for name, one in files.items() if name not in (RECORD_FILE, ".gitattributes")}


def held(hub, ref="v2.1", dataset="lab/set"):
    return dataset_in(hub.files(dataset, ref))


def is_write(request):
    return request.method != "GET" and "validate" not in request.target


def test_each_publish_is_one_private_commit_and_moves_the_tag(lab, hub, old, new):
    assert publish(old, URI, dry_run=True).sent and not hub.refs
    assert "is private. The tag v2.1" in lab.cli("publish", old, URI).stdout
    assert held(hub) == tree(old) and not hub.public
    hub.commit("lab/set", hub.files("lab/set") | {"notes.txt": b"theirs"})
    commits = len(hub.commits)
    assert len(publish(new, URI).deleted) == 2
    assert held(hub) == tree(new) | {"notes.txt": b"theirs"} and len(hub.commits) == commits + 1
    hub.requests.clear()
    assert publish(new, URI).sent == []
    assert {one.method for one in hub.requests} == {"GET"}


def test_visibility_never_changes_and_is_never_assumed(hub, old):
    publish(old, URI)
    publish(old, f"{URI}-open", public=True)
    assert hub.public == {"lab/set-open"}
    with pytest.raises(RoboAssetsError, match="is private"):
        publish(old, URI, public=True, replace=True)
    with pytest.raises(RoboAssetsError, match=r"is public\. To send to it, pass public=True"):
        publish(old, f"{URI}-open", replace=True)


def test_a_failure_at_any_write_is_resumed(hub, old, new, caplog):
    caplog.set_level(logging.DEBUG, "httpx2")
    publish(old, URI)
    before = dict(hub.refs["lab/set"]), dict(hub.lfs)
    for allowed in count():
        hub.refs["lab/set"], hub.lfs, made = dict(before[0]), dict(before[1]), count()
        hub.fault = lambda one: 403 if is_write(one) and next(made) >= allowed else None  # noqa: B023
        try:
            publish(new, URI)
            break
        except RoboAssetsError as cause:
            assert "may write" in str(cause)
            assert TOKEN not in str(cause) and SIGNATURE not in str(cause) + caplog.text
        assert all(held(hub, ref) in (tree(old), tree(new)) for ref in hub.refs["lab/set"])
        hub.fault, arrived = lambda one: None, set(hub.lfs)
        hub.requests.clear()
        publish(new, URI)
        assert held(hub) == tree(new)
        assert not any(oid in one.target for one in hub.requests for oid in arrived)
    assert allowed > 5


def test_a_commit_in_between_is_not_written_over(hub, old, new):
    publish(old, URI)

    def meddle(request):
        if "/commit/" in request.target:
            hub.commit("lab/set", hub.files("lab/set") | {"README.md": b"theirs"})

    hub.fault = meddle
    with pytest.raises(RoboAssetsError, match="at the same time"):
        publish(new, URI)
    with pytest.raises(RoboAssetsError, match=r"Changed by someone else.*README\.md"):
        publish(new, URI)
    assert held(hub) == tree(old)


def test_a_commit_whose_answer_is_lost_counts(hub, old):
    answers = iter(["cut"])
    hub.fault = lambda one: next(answers, None) if "/commit/" in one.target else None
    publish(old, URI)
    assert held(hub) == tree(old) and len(hub.commits) == 2


def test_a_commit_that_gets_no_answer_is_made_again(hub, old, monkeypatch):
    monkeypatch.setattr(publishing_hub, "_SILENT_SECONDS", 0.3)
    answers = iter(["silence"])
    hub.fault = lambda one: next(answers, None) if "/commit/" in one.target else None
    publish(old, URI)
    assert held(hub) == tree(old) and len(hub.commits) == 2


def test_many_files_take_several_commits_of_which_none_is_a_mix(lab, hub, old, new, monkeypatch):
    monkeypatch.setattr(publishing_hub, "_MOST_IN_A_COMMIT", 3)
    publish(old, URI)
    publish(new, URI)
    found = [dataset_in(files) for files in hub.commits.values() if "meta/info.json" in files]
    assert found == [tree(old), tree(new)] and len(hub.commits) > 6
    assert publish(lab.out / "zarr/all", f"{URI}-zarr").tag is None
    assert held(hub, "main", "lab/set-zarr") == tree(lab.out / "zarr/all")
    monkeypatch.setattr(publishing_hub, "_MOST_IN_A_FOLDER", 3)
    with pytest.raises(RoboAssetsError, match="Publish to a bucket"):
        publish(lab.out / "zarr/all", f"{URI}-large")


def test_what_the_hub_cannot_take_is_named(lab, hub, old, monkeypatch):
    for uri in ("hf://datasets/lab", f"{URI}/folder", f"{URI}@v1"):
        with pytest.raises(UsageError, match="Name a whole dataset"):
            publish(old, uri)
    monkeypatch.setattr(hub, "_offer", lambda file: file | {"error": {"code": 422, "message": ""}})
    with pytest.raises(RoboAssetsError, match="refuses a file"):
        publish(old, URI)
    (old / "README.md").write_text("By José", encoding="latin-1")
    with pytest.raises(RoboAssetsError, match=r"Save README\.md as UTF-8"):
        publish(old, URI, include="README.md")
    (old / "README.md").write_text("---\nlicense: Ours\n---\n")
    with pytest.raises(RoboAssetsError, match="one of the Hub's ids"):
        publish(old, URI, include="README.md")
    lab.configure('[lerobot]\nraw = "hf://datasets/Lab/Set@v2.1"')
    with pytest.raises(UsageError, match="lie in one another"):
        publish(old, URI, include="README.md", replace=True)
