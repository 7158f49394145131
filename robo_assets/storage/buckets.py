"""S3, stores that speak its protocol, and Google Cloud Storage."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

from botocore.exceptions import (
    ClientError,
    CredentialRetrievalError,
    ParamValidationError,
    SSOError,
    TokenRetrievalError,
)

from robo_assets.storage import failures
from robo_assets.storage.clients import client_of, split_bucket
from robo_assets.storage.remote import Remote, RemoteEntry

T = TypeVar("T")

_NOT_RENEWED = (CredentialRetrievalError, SSOError, TokenRetrievalError)
# S3 answers these with the status 400.
_STATUS_OF_CODE = {"ExpiredToken": 401, "InvalidToken": 401, "RequestTimeout": 408}


def retried(path: str, request: Callable[[], T]) -> T:
    return failures.retried(path, request, _status_of)


def _status_of(cause: Exception) -> int | None:
    if isinstance(cause, ClientError):
        status = int(cause.response["ResponseMetadata"]["HTTPStatusCode"])
        return _STATUS_OF_CODE.get(cause.response.get("Error", {}).get("Code"), status)
    if isinstance(cause, ParamValidationError):  # such as a name that no bucket can have
        return 400
    is_googles = type(cause).__name__ == "RefreshError"  # its library is loaded only for gs://
    return 401 if is_googles or isinstance(cause, _NOT_RENEWED) else None


class Buckets(Remote):
    def list(self, folder: str, *, recursive: bool) -> Iterator[RemoteEntry]:
        bucket, key = split_bucket(folder)
        root, prefix = folder.removesuffix(key).rstrip("/"), f"{key}/" if key else ""
        query = {"Bucket": bucket, "Prefix": prefix} | ({} if recursive else {"Delimiter": "/"})
        while True:
            try:
                page = retried(folder, partial(client_of(folder).list_objects_v2, **query))
            except FileNotFoundError:
                remedy = "Check its name, and the endpoint if the store is not the cloud's own."
                raise failures.unreachable(root, "There is no such bucket.", remedy) from None
            if "IsTruncated" not in page:  # such as the page of a proxy, which lists nothing
                cause = "The answer is no listing of a bucket."
                raise failures.unreachable(folder, cause, "Check the endpoint, and any proxy.")
            for inner in page.get("CommonPrefixes", ()):
                yield RemoteEntry(_path(root, inner["Prefix"]))
            for file in page.get("Contents", ()):
                path, is_folder = _path(root, file["Key"]), file["Key"].endswith("/")
                yield RemoteEntry(path) if is_folder else _file(path, file["Size"], file)
            if not page["IsTruncated"]:
                return
            query["ContinuationToken"] = page["NextContinuationToken"]

    def head(self, path: str) -> RemoteEntry:
        bucket, key = split_bucket(path)
        file = retried(path, partial(client_of(path).head_object, Bucket=bucket, Key=key))
        _require_as_stored(path, file)
        return _file(path, file["ContentLength"], file)

    def read(self, file: RemoteEntry, start: int, end: int) -> bytes:
        bucket, key = split_bucket(file.path)

        def download() -> bytes:
            answer = client_of(file.path).get_object(
                Bucket=bucket, Key=key, Range=f"bytes={start}-{end - 1}", IfMatch=f'"{file.etag}"'
            )
            _require_as_stored(file.path, answer)
            if answer["ETag"].strip('"') != file.etag:  # some stores ignore If-Match
                raise failures.replaced(file.path)
            return bytes(answer["Body"].read())

        return retried(file.path, download)


def _path(root: str, key: str) -> str:
    path = f"{root}/{key}".removesuffix("/")
    if os.path.normpath(path) != path:  # it could pass for another
        cause = "Its key has `//`, or a part that is `.` or `..`."
        raise failures.unreachable(f"{root}/{key}", cause, "Rename the object.")
    return path


def _require_as_stored(path: str, answer: Mapping[str, Any]) -> None:
    """Google unpacks such an object and ignores the range. S3 gives bytes that seem damaged."""
    headers = answer["ResponseMetadata"]["HTTPHeaders"]
    if "gzip" in headers.get("x-goog-stored-content-encoding", headers.get("content-encoding", "")):
        cause = "It is stored with `Content-Encoding: gzip`, so its parts cannot be read."
        raise failures.unreachable(path, cause, "Upload it again without compression.")


def _file(path: str, size: int, told: Mapping[str, Any]) -> RemoteEntry:
    etag = told.get("ETag", "").strip('"')
    if not etag.removesuffix("-1").strip("0"):  # older MinIOs give zeros for files copied in
        cause = "The store gives no ETag, so a change to the file could not be told."
        raise failures.unreachable(path, cause, "Copy the files to this machine.")
    return RemoteEntry(path, size, etag, int(told["LastModified"].timestamp()))
