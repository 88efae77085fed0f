"""Assuming the view role. This blocks, and its imports are slow: call it in a thread."""

import os
import ssl
import tempfile
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from razzou_harness.network.addresses import bracketed
from razzou_harness.sandbox.local.proxy.company import Via
from razzou_harness.sandbox.local.proxy.refusal import Unreachable
from razzou_harness.sandbox.local.proxy.upstream import Destination
from razzou_harness.text import one_line

SESSION_NAME = "harness-agents"
_SESSION_SECONDS = 3600  # the most that every role allows


@dataclass(frozen=True, repr=False)
class Role:
    arn: str
    region: str
    access_key_id: str
    secret_access_key: str

    @property
    def sts_host(self) -> str:
        return f"sts.{self.region}.amazonaws.com"


@dataclass(frozen=True, repr=False)
class Session:
    access_key_id: str
    secret_access_key: str
    session_token: str
    expires: float  # Unix time


class NotAssumed(Exception):
    """Its text holds nothing of the reply but the error's code, since AWS may quote the key's id."""

    def __init__(self, reason: str, *, refused: bool) -> None:
        super().__init__(reason)
        self.refused = refused  # by AWS itself, so that asking again is no use


def assume(role: Role, sts: Destination) -> Session:
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.parsers import ResponseParserError

    asked = time.time()
    try:
        with _authorities(sts) as trusted, closing(_client(role, sts, trusted)) as client:
            reply = client.assume_role(RoleArn=role.arn, RoleSessionName=SESSION_NAME, DurationSeconds=_SESSION_SECONDS)
        given = reply["Credentials"]
        expires = min(given["Expiration"].timestamp(), asked + _SESSION_SECONDS)
        return Session(given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"], expires)
    except ClientError as error:
        code = one_line(str(error.response.get("Error", {}).get("Code") or "an error"), 60)
        status = error.response["ResponseMetadata"]["HTTPStatusCode"]
        raise NotAssumed(f"{role.sts_host} answered {code}", refused=status < 500 and code != "Throttling") from None
    except Unreachable as error:
        raise NotAssumed(error.detail.removesuffix("."), refused=False) from None
    except (BotoCoreError, ResponseParserError, KeyError, OSError) as error:
        raise NotAssumed(f"{role.sts_host} gave no usable answer ({type(error).__name__})", refused=False) from None


@contextmanager
def _authorities(sts: Destination) -> Iterator[str | None]:
    """botocore takes one file."""
    usual = sts.ca or ssl.get_default_verify_paths().cafile
    if not sts.extra_cas:
        yield usual
        return
    with tempfile.NamedTemporaryFile(buffering=0) as joined:
        joined.write(b"\n".join(Path(file).read_bytes() for file in (usual, *sts.extra_cas) if file))
        yield joined.name


def _proxies(via: Via | None) -> dict[str, str]:
    if via is None:
        return {}
    login = f"{quote(b64decode(header.split()[1]), safe=':')}@" if (header := via.login()) else ""
    return dict.fromkeys(("http", "https"), f"http://{login}{bracketed(via.host)}:{via.port}")


def _client(role: Role, sts: Destination, trusted: str | None) -> Any:
    """One that knows nothing of this machine's AWS variables, profiles, models, proxies or metadata service."""
    import boto3
    import botocore.session
    from botocore.config import Config
    from botocore.configprovider import BOTOCORE_DEFAUT_SESSION_VARIABLES as SETTINGS
    from botocore.loaders import Loader

    defaults = {name: (None, None, default, convert) for name, (_, _, default, convert) in SETTINGS.items()}
    defaults |= dict.fromkeys(("config_file", "credentials_file"), (None, None, os.devnull, None))
    core = botocore.session.Session(session_vars=defaults)
    core.register_component("data_loader", Loader([Loader.BUILTIN_DATA_PATH], include_default_search_paths=False))
    client = boto3.Session(role.access_key_id, role.secret_access_key, None, role.region, core).client(
        "sts",
        endpoint_url=f"{'https' if sts.tls else 'http'}://{bracketed(sts.host)}:{sts.port}{sts.prefix}",
        verify=trusted or True,
        config=Config(
            proxies=_proxies(sts.via), connect_timeout=10, read_timeout=20, retries={"total_max_attempts": 2}
        ),
    )

    def name_the_host(request: Any, **_: object) -> None:
        request.headers["Host"] = sts.host_header

    client.meta.events.register("before-sign", name_the_host)
    return client
