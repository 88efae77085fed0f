"""Swapping placeholders for keys in one request."""

import base64
import binascii
import json
import re
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

from razzou_harness.sandbox.local.proxy.grant import Grant, Login
from razzou_harness.sandbox.local.proxy.refusal import Refusal
from razzou_harness.sandbox.local.proxy.rules import HTTPS_PORT
from razzou_harness.sandbox.local.proxy.scrub import Scrubber, secret_forms

_PLACEHOLDER = re.compile(rb"openshell(?::|%3[Aa])resolve(?::|%3[Aa])env(?::|%3[Aa])(?:\w|%5[Ff])+")
_BASIC = re.compile(rb"(basic\s+)([A-Za-z0-9+/]+=*)", re.IGNORECASE)
# No placeholder: an index that was asked for a package of that name would give the key back in lower case.
_WITHHELD = b"key-withheld"


class Keys:
    """The keys of one host, as stored at this moment. Any other placeholder is refused."""

    def __init__(self, grant: Grant, host: str, port: int) -> None:
        self._secrets: dict[bytes, bytes] = {}
        self._replacements: dict[bytes, bytes] = {}
        # Read even for a request with no placeholder: the host may return a key that it was sent earlier.
        for credential in grant["credentials"]:
            if credential["host"] == host:
                placeholder, secret = credential["placeholder"].encode(), _read_secret(credential["key_file"], host)
                self._replacements |= dict.fromkeys(secret_forms(secret), placeholder)
                if port == credential.get("port", HTTPS_PORT):
                    self._secrets[placeholder] = secret.encode()
        self.login: bytes | None = None  # a private registry's Authorization
        if (registry := grant.get("registries", {}).get(host)) and (login := registry["login"]):
            secret = _read_secret(login["key_file"], host)
            value = _header_value(login["user"], secret)
            self._replacements |= dict.fromkeys((*secret_forms(secret), value.split()[1]), _WITHHELD)
            self.login = value if port == registry["port"] else None

    def in_target(self, target: bytes) -> bytes:
        return _PLACEHOLDER.sub(lambda match: quote_from_bytes(self._secret(match), safe="").encode(), target)

    def in_header(self, name: bytes, value: bytes) -> bytes:
        swapped = self._in_basic(value) or _PLACEHOLDER.sub(self._secret, value)
        return value if name.lower() == b"cookie" else swapped

    def scrubber(self) -> Scrubber | None:
        """For the response, once the request has been swapped. None on a host that has no key."""
        return Scrubber(self._replacements) if self._replacements else None

    def _in_basic(self, value: bytes) -> bytes | None:
        if not (basic := _BASIC.fullmatch(value)):
            return None
        try:
            pair, swaps = _PLACEHOLDER.subn(self._secret, base64.b64decode(basic[2] + b"=="))
        except binascii.Error:
            return None
        if not swaps:
            return None
        sent = base64.b64encode(pair)
        self._replacements[sent] = basic[2]
        return basic[1] + sent

    def _secret(self, placeholder: re.Match[bytes]) -> bytes:
        if secret := self._secrets.get(unquote_to_bytes(placeholder[0])):
            return secret
        raise Refusal(
            "The request holds the placeholder of a key that is not this host's.", "credential_endpoint_mismatch"
        )


def authorization(login: Login, host: str) -> bytes:
    """A header's value, from the key as it is stored at this moment."""
    return _header_value(login["user"], _read_secret(login["key_file"], host))


def _header_value(user: str | None, secret: str) -> bytes:
    return b"Basic " + base64.b64encode(f"{user}:{secret}".encode()) if user else f"Bearer {secret}".encode()


def _read_secret(key_file: str, host: str) -> str:
    try:
        stored = json.loads(Path(key_file).read_bytes())
    except (OSError, ValueError):
        stored = None
    match stored:
        case {"version": 1, "host": key_host} if key_host != host:
            raise Refusal("The stored key belongs to another host.", "credential_endpoint_mismatch")
        case {"version": 1, "host": _, "secret": str(secret)} if secret.strip() and secret.isprintable():
            return secret.strip()
    raise Refusal(f"No usable key is stored: the owner must run `harness keys set {host}`.", "credential_unavailable")
