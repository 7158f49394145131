"""A stand-in for the Hugging Face Hub on loopback, written from its client and its API's docs."""

import json
import re
from base64 import b64decode
from hashlib import sha1, sha256
from urllib.parse import parse_qs, quote, unquote, urlsplit

from robo_assets_tests.buckets import LoopbackServer

TOKEN, SIGNATURE = "hf_madeUpToken", "madeUpSignature"
_PAGE = 3
_IN_LFS = (".mp4", ".parquet", ".hdf5")


class StandInHub(LoopbackServer):
    """A dataset is private unless it is in `public`. It takes large files by LFS, not by Xet."""

    def __init__(self):
        super().__init__()
        self.refs = {}  # by dataset, the commit of each branch and tag
        self.commits = {}  # each one's files
        self.lfs = {}  # by SHA-256
        self.public = set()

    @property
    def environment(self):
        return {"HF_ENDPOINT": self.url, "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}

    def commit(self, dataset, files, ref="main"):
        commit = sha1(f"commit {len(self.commits)}".encode()).hexdigest()
        self.commits[commit], self.refs.setdefault(dataset, {})[ref] = dict(files), commit
        self.lfs |= {sha256(content).hexdigest(): content for content in files.values()}
        return commit

    def files(self, dataset, ref="main"):
        return self.commits[self.refs[dataset][ref]]

    def answer(self, method, target, headers, body):
        url = urlsplit(target)
        if url.path.startswith("/lfs/") and method == "PUT":
            self.lfs[sha256(body).hexdigest()] = body
            return _json({})
        if url.path.startswith("/lfs/"):
            return _ranged(self.lfs[url.path.removeprefix("/lfs/")], headers["Range"], {})
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return _error(401, "RepoNotFound")
        if url.path == "/api/repos/create":
            return self._create(json.loads(body))
        if url.path == "/api/validate-yaml":
            return _validated(json.loads(body)["content"])
        if url.path.endswith(".git/info/lfs/objects/batch"):
            return _json({"objects": [self._offer(one) for one in json.loads(body)["objects"]]})
        route = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+)/(\w+)/?([^/]*)/?(.*)", url.path)
        dataset, action, revision, path = map(unquote, route.groups())
        if dataset not in self.refs:
            return _error(401, "RepoNotFound")
        if action == "refs":
            refs = [
                {"name": name, "ref": f"refs/tags/{name}", "targetCommit": commit}
                for name, commit in self.refs[dataset].items()
            ]
            return _json({"branches": refs[:1], "converts": [], "tags": refs[1:]})
        if (commit := self.refs[dataset].get(revision, revision)) not in self.commits:
            return _error(404, "RevisionNotFound")
        if action == "revision":
            return _json({"id": dataset, "sha": commit, "private": dataset not in self.public})
        if action == "preupload":
            return _json({"files": [_upload_mode(one) for one in json.loads(body)["files"]]})
        if action == "commit":
            return self._take_commit(dataset, commit, map(json.loads, body.splitlines()))
        if action == "tag" and method == "DELETE":
            return _json(self.refs[dataset].pop(revision))
        if action == "tag":
            if (tag := json.loads(body)["tag"]) in self.refs[dataset]:
                return _error(409, "Conflict")
            return _json(self.refs[dataset].setdefault(tag, commit))
        if action == "tree":
            return self._tree(self.commits[commit], path, url)
        return self._resolve(commit, path, headers["Range"])

    def _create(self, asked):
        dataset = f"{asked['organization']}/{asked['name']}"
        told = _json({"url": f"{self.url}/datasets/{dataset}"})
        if dataset in self.refs:
            return 409, *told[1:]
        self.commit(dataset, {".gitattributes": b"*.mp4 filter=lfs\n"})
        if not (asked.get("private") or asked.get("visibility") == "private"):
            self.public.add(dataset)
        return told

    def _offer(self, file):
        upload = {"href": f"{self.url}/lfs/{file['oid']}?Signature={SIGNATURE}"}
        return file if file["oid"] in self.lfs else file | {"actions": {"upload": upload}}

    def _take_commit(self, dataset, head, lines):
        files = dict(self.commits[head])
        for kind, value in ((line["key"], line["value"]) for line in lines):
            if kind == "header" and value.get("parentCommit", head) != head:
                return _error(412, "A commit has happened since")
            if kind == "deletedFile" and files.pop(value["path"], None) is None:
                return _error(404, "EntryNotFound")
            if kind == "file":
                files[value["path"]] = b64decode(value["content"])
            if kind == "lfsFile":
                files[value["path"]] = self.lfs[value["oid"]]
        commit = self.commit(dataset, files)
        url = f"{self.url}/datasets/{dataset}/commit/{commit}"
        return _json({"commitOid": commit, "commitUrl": url})

    def _tree(self, files, folder, url):
        query, prefix, found = parse_qs(url.query), f"{folder}/".lstrip("/"), {}
        is_recursive = query.get("recursive", [""])[0].lower() == "true"
        for path in sorted(path for path in files if path.startswith(prefix)):
            parts = path.removeprefix(prefix).split("/")
            for depth in range(1, len(parts) + 1 if is_recursive else 2):
                name = prefix + "/".join(parts[:depth])
                found[name] = {"path": name, "type": "directory", "oid": "0" * 40, "size": 0}
            if path in found:
                found[path] |= {
                    "type": "file",
                    "oid": _git_hash(files[path]),
                    "size": len(files[path]),
                }
                if path.endswith(_IN_LFS):
                    oid = sha256(files[path]).hexdigest()
                    found[path]["lfs"] = {"oid": oid, "size": len(files[path]), "pointerSize": 130}
        if folder and not found:
            return _error(404, "EntryNotFound")
        end = int(query.get("cursor", [0])[0]) + _PAGE
        following = f'<{self.url}{url.path}?recursive={is_recursive}&cursor={end}>; rel="next"'
        page = list(found.values())[end - _PAGE : end]
        return _json(page, {"Link": following} if end < len(found) else {})

    def _resolve(self, commit, path, wanted):
        if (content := self.commits[commit].get(path)) is None:
            return _error(404, "EntryNotFound")
        headers = {"X-Repo-Commit": commit}
        if not path.endswith(_IN_LFS):
            return _ranged(content, wanted, headers | {"ETag": f'"{_git_hash(content)}"'})
        oid = sha256(content).hexdigest()
        # Another name of this host, as the Hub sends large files from another host.
        signed = (
            f"{self.url.replace('127.0.0.1', 'localhost')}/lfs/{oid}?Signature={quote(SIGNATURE)}"
        )
        linked = {"X-Linked-Etag": f'"{oid}"', "X-Linked-Size": len(content), "Location": signed}
        return 302, headers | linked, b""


def _upload_mode(file):
    mode = "lfs" if file["path"].endswith(_IN_LFS) else "regular"
    return {"path": file["path"], "uploadMode": mode, "shouldIgnore": False}


def _validated(card):
    if re.search(r"(?m)^license: (?!(apache-2.0|mit|other)$)", card):
        return 400, *_json({"errors": [{"message": '"license" must be one of …'}]})[1:]
    return _json({})


def _git_hash(content):
    return sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


def _json(value, headers=None):
    return 200, {"Content-Type": "application/json", **(headers or {})}, json.dumps(value).encode()


def _error(status, code):
    return status, {"X-Error-Code": code}, json.dumps({"error": code}).encode()


def _ranged(content, wanted, headers):
    if not wanted:
        return 200, headers, content
    first, last = map(int, wanted.removeprefix("bytes=").split("-"))
    told = {"Content-Range": f"bytes {first}-{last}/{len(content)}"}
    return 206, headers | told, content[first : last + 1]
