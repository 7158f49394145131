"""Writing and deleting single objects."""

import hashlib
import mimetypes
from base64 import b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from robo_assets.core.errors import TransientError
from robo_assets.publishing.local_files import LocalDataset
from robo_assets.publishing.record import SentFile
from robo_assets.storage.buckets import retried
from robo_assets.storage.clients import client_of, split_bucket
from robo_assets.storage.failures import REFUSED

PART_BYTES = 16 << 20
_MOST_PARTS = 10_000
# An ETag cannot be foretold under every encryption, so an object says itself what it holds.
_MARK = "robo-assets-hash"


class BucketObjects:
    """Those below one folder. `before` is called before each try of a request, and may raise."""

    def __init__(self, folder: str, before: Callable[[], None] = lambda: None) -> None:
        self._folder, self._before, self._client = folder, before, client_of(folder)

    def put(self, name: str, content: bytes, **further: Any) -> str:
        """Gives its ETag."""
        answer = self._ask("put_object", name, **_body(content), **_type_of(name), **further)
        return str(answer["ETag"].strip('"'))

    def send(self, dataset: LocalDataset, name: str) -> str:
        """Gives its ETag, if the store has told it."""
        file = dataset.files[name]
        part_bytes = max(PART_BYTES, file.bytes // _MOST_PARTS + 1)
        if file.bytes > part_bytes:
            return self._send_parts(name, file, dataset.blocks(name, part_bytes))
        return self.put(name, b"".join(dataset.blocks(name, part_bytes)), Metadata=_mark(file))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):  # as Google answers
            self._ask("delete_object", name)

    def holds(self, name: str, file: SentFile) -> bool:
        """Whether `send` has put this content there."""
        try:
            head = self._ask("head_object", name)
        except FileNotFoundError:
            return False
        headers = head["ResponseMetadata"]["HTTPHeaders"]
        mark = headers.get(f"x-amz-meta-{_MARK}") or headers.get(f"x-goog-meta-{_MARK}")
        return (mark, head["ContentLength"]) == (file.hash, file.bytes)

    def drop_parts(self, name: str) -> None:
        """Those of unfinished uploads, which no listing shows and which are paid for."""
        bucket, key = split_bucket(f"{self._folder}/{name}")
        try:
            # MinIO lists them only by their whole key.
            answer = retried(
                self._folder, lambda: self._client.list_multipart_uploads(Bucket=bucket, Prefix=key)
            )
            for upload in (one for one in answer.get("Uploads", ()) if one["Key"] == key):
                self._ask("abort_multipart_upload", name, UploadId=upload["UploadId"])
        except FileNotFoundError:
            pass
        except TransientError as cause:
            if cause.finding.rule != REFUSED:  # these take rights of their own
                raise

    def try_once(self, operation: str, name: str, **arguments: Any) -> None:
        """For tidying up after a failure, which must neither wait nor hide that failure."""
        with suppress(Exception):
            self._request(operation, name, arguments)

    def _send_parts(self, name: str, file: SentFile, blocks: Iterable[bytes]) -> str:
        begun = self._ask("create_multipart_upload", name, Metadata=_mark(file), **_type_of(name))
        upload, parts = {"UploadId": begun["UploadId"]}, []
        try:
            for number, block in enumerate(blocks, start=1):
                part = self._ask("upload_part", name, PartNumber=number, **_body(block), **upload)
                parts.append({"PartNumber": number, "ETag": part["ETag"]})
            whole = self._ask(
                "complete_multipart_upload", name, MultipartUpload={"Parts": parts}, **upload
            )
        except FileNotFoundError:
            # An upload is also gone once it is complete, though that answer was lost.
            if not self.holds(name, file):
                self.try_once("abort_multipart_upload", name, **upload)
                raise
            whole = {}
        except BaseException:
            self.try_once("abort_multipart_upload", name, **upload)
            raise
        self.drop_parts(name)  # a try whose answer was lost has begun one too
        return str(whole.get("ETag", "").strip('"'))

    def _ask(self, operation: str, name: str, **arguments: Any) -> Any:
        def request() -> Any:
            self._before()
            return self._request(operation, name, arguments)

        return retried(f"{self._folder}/{name}", request)

    def _request(self, operation: str, name: str, arguments: dict[str, Any]) -> Any:
        bucket, key = split_bucket(f"{self._folder}/{name}")
        return getattr(self._client, operation)(Bucket=bucket, Key=key, **arguments)


def _mark(file: SentFile) -> dict[str, str]:
    return {_MARK: file.hash}


def _body(content: bytes) -> dict[str, Any]:
    checksum = hashlib.md5(content, usedforsecurity=False).digest()  # that every store checks
    return {"Body": content, "ContentMD5": b64encode(checksum).decode()}


def _type_of(name: str) -> dict[str, str]:
    return {"ContentType": mimetypes.guess_type(name)[0] or "application/octet-stream"}
