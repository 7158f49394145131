"""A stand-in for the Hugging Face Hub on loopback, written from its client and its API's docs."""

import json
import re
from hashlib import sha1, sha256
from urllib.parse import parse_qs, quote, unquote, urlsplit

from robo_assets_tests.buckets import LoopbackServer

TOKEN, SIGNATURE = "hf_madeUpToken", "madeUpSignature"
_PAGE = 3
_IN_LFS = (".mp4", ".parquet", ".hdf5")


class StandInHub(LoopbackServer):
    """Every dataset is private."""

    def __init__(self):
        super().__init__()
        self.refs = {}  # by dataset, the commit of each branch and tag
        self.commits = {}  # each one's files
        self.lfs = {}  # by SHA-256

    @property
    def environment(self):
        return {"HF_ENDPOINT": self.url, "HF_TOKEN": TOKEN}

    def commit(self, dataset, files, ref="main"):
        commit = sha1(f"commit {len(self.commits)}".encode()).hexdigest()
        self.commits[commit], self.refs.setdefault(dataset, {})[ref] = dict(files), commit
        self.lfs |= {sha256(content).hexdigest(): content for content in files.values()}
        return commit

    def answer(self, method, target, headers, body):
        url = urlsplit(target)
        if url.path.startswith("/lfs/"):
            return _ranged(self.lfs[url.path.removeprefix("/lfs/")], headers["Range"], {})
        route = re.fullmatch(r"(?:/api)?/datasets/([^/]+/[^/]+)/(\w+)/([^/]+)/?(.*)", url.path)
        dataset, action, revision, path = map(unquote, route.groups())
        if dataset not in self.refs or headers["Authorization"] != f"Bearer {TOKEN}":
            return _error(401, "RepoNotFound")
        if (commit := self.refs[dataset].get(revision, revision)) not in self.commits:
            return _error(404, "RevisionNotFound")
        if action == "revision":
            return _json({"id": dataset, "sha": commit})
        if action == "tree":
            return self._tree(self.commits[commit], path, url)
        return self._resolve(commit, path, headers["Range"])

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
