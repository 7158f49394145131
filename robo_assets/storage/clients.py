"""The client of a bucket. Each cloud's own library finds the credentials, as its tools do.

Google Cloud Storage is reached by its XML API, which is S3's with another kind of credential.
"""

import os
from datetime import datetime
from functools import cache
from typing import Any

import boto3
import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.utils import parse_timestamp

from robo_assets.core.uris import scheme_of
from robo_assets.storage import failures

_GOOGLE_ENDPOINT = "https://storage.googleapis.com"
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/devstorage.read_write"
_VARIABLES = ("AWS_", "GOOGLE_", "STORAGE_EMULATOR_HOST", failures.RETRY_VARIABLE)


def split_bucket(path: str) -> tuple[str, str]:
    """The bucket's name and the key, of a virtual path."""
    _, _, bucket, *key = path.split("/", 3)
    return bucket, "".join(key)


def client_of(path: str) -> Any:
    """boto3's. Without any credentials it can still read public buckets."""
    settings = frozenset(pair for pair in os.environ.items() if pair[0].startswith(_VARIABLES))
    try:
        return _client(scheme_of(path), settings, os.getpid())
    except (BotoCoreError, ClientError, ValueError) as cause:
        why = f"The credentials or the endpoint cannot be used ({type(cause).__name__})."
        raise failures.refused(path, why) from None


@cache
def _client(scheme: str, settings: object, process: int) -> Any:
    """A notebook may set other keys, and a forked process must not share connections."""
    core = botocore.session.Session()
    core.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=_timestamp)
    session = boto3.Session(botocore_session=core)
    config = Config(
        connect_timeout=failures.silence_seconds(),
        read_timeout=failures.silence_seconds(),
        retries={"total_max_attempts": 1},  # `failures.retried` also covers an answer's body
        max_pool_connections=32,
        # Google and many stores like S3 refuse the newer checksums.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    unsigned = config.merge(Config(signature_version=UNSIGNED))
    if scheme == "s3":
        region = os.environ.get("AWS_REGION") or None  # the command line tool reads it; boto3 not
        return session.client("s3", region, config=config if core.get_credentials() else unsigned)
    emulator = os.environ.get("STORAGE_EMULATOR_HOST")
    client = session.client(
        "s3", "auto", endpoint_url=emulator or _GOOGLE_ENDPOINT, config=unsigned
    )
    if not emulator:
        _use_google_credentials(client)
    return client


def _use_google_credentials(client: Any) -> None:
    import google.auth
    from google.auth.transport.requests import Request

    try:
        credentials, _ = google.auth.default([_GOOGLE_SCOPE])
    except google.auth.exceptions.DefaultCredentialsError:
        if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            raise ValueError from None
        return

    def authorize(request: Any, **_: Any) -> None:
        credentials.before_request(Request(), request.method, request.url, request.headers)

    client.meta.events.register("before-send.s3", authorize)


def _timestamp(text: str) -> Any:
    """botocore's own parser would take most of a listing's time."""
    return datetime.fromisoformat(text) if text.endswith("Z") else parse_timestamp(text)
