"""S3, stores that speak its protocol, and Google Cloud Storage."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

from botocore.exceptions import ClientError, CredentialRetrievalError, SSOError, TokenRetrievalError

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
    is_googles = type(cause).__name__ == "RefreshError"  # its library is loaded only for gs://
    return 401 if is_googles or isinstance(cause, _NOT_RENEWED) else None


class Buckets(Remote):
    top_depth = 1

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
        return _file(path, file["ContentLength"], file)

    def read(self, file: RemoteEntry, start: int, end: int) -> bytes:
        bucket, key = split_bucket(file.path)

        def download() -> bytes:
            answer = client_of(file.path).get_object(
                Bucket=bucket, Key=key, Range=f"bytes={start}-{end - 1}", IfMatch=f'"{file.etag}"'
            )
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


def _file(path: str, size: int, told: Mapping[str, Any]) -> RemoteEntry:
    if not (etag := told.get("ETag", "").strip('"')):
        cause = "The store gives no ETag, so a change to the file could not be told."
        raise failures.unreachable(path, cause, "Copy the files to this machine.")
    return RemoteEntry(path, size, etag, int(told["LastModified"].timestamp()))
