"""The logins that the owner has stored. `folder` is the machine's config folder. A damaged file raises ForgeRefused."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from razzou_harness.errors import InvalidInput
from razzou_harness.files import write_atomically
from razzou_harness.forge.contract import ForgeRefused
from razzou_harness.protect.decoding import DecodeError, decode_json
from razzou_harness.text import one_line

CREATE_APP = "harness github-app create"
STORE_TOKEN = "harness github-token set"
_TOKEN = re.compile(r"[A-Za-z0-9_.-]{1,4000}")


class App(NamedTuple):
    id: int
    slug: str
    name: str
    owner: str
    html_url: str
    pem: str

    @property
    def bot(self) -> str:
        return f"{self.slug}[bot]"

    def install_page(self, site_url: str) -> str:
        return f"{self.html_url or f'{site_url}/apps/{self.slug}'}/installations/new"

    def __repr__(self) -> str:
        return f"App({self.slug})"


def load_app(folder: Path) -> App | None:
    """None if there is no `app.json`."""
    file, fix = folder / "app.json", f"Correct it from the App's settings page, or make a new App: {CREATE_APP}"
    if (content := _read(file)) is None:
        return None
    try:
        record = decode_json(content)
    except DecodeError as error:
        raise ForgeRefused(f"{file}: {error}", fix) from None
    if not isinstance(record, dict):
        raise ForgeRefused(f'{file} must hold an object, with "appId" and "slug".', fix)
    if not re.fullmatch(r"[0-9]{1,18}", str(record.get("appId"))):
        raise ForgeRefused(f"{file}: appId: must be the App's number.", fix)
    if not (isinstance(slug := record.get("slug"), str) and re.fullmatch(r"[\w.-]+", slug, re.ASCII)):
        raise ForgeRefused(f'{file}: slug: must be the App\'s name as in its URL, like "acme-harness".', fix)
    name, owner, url = (one_line(str(record.get(key) or ""), 500) for key in ("name", "owner", "htmlUrl"))
    return App(int(record["appId"]), slug, name or slug, owner, url, _private_key(folder / "app.pem"))


def _private_key(file: Path) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    fix = f"Generate a private key on the App's settings page, and save it as {file} with mode 600."
    if (content := _read(file)) is None:
        raise ForgeRefused(f"{file} is missing.", fix)
    try:
        pem = content.decode("utf-8-sig")
        if isinstance(load_pem_private_key(pem.encode(), None, unsafe_skip_rsa_key_validation=True), RSAPrivateKey):
            return pem
    except (ValueError, TypeError, UnsupportedAlgorithm):
        pass
    raise ForgeRefused(f"{file} is not an RSA private key in PEM form, with no passphrase.", fix)


def save_app(folder: Path, app: App) -> None:
    """The key goes first, since GitHub shows it only once."""
    record = {"appId": app.id, "slug": app.slug, "name": app.name, "owner": app.owner, "htmlUrl": app.html_url}
    _write(folder, folder / "app.pem", app.pem)
    _write(folder, folder / "app.json", json.dumps(record, indent=2) + "\n")


def check_repo(repo: str) -> str:
    """It becomes a part of paths and URLs."""
    if not re.fullmatch(r"[\w.-]+/[\w.-]+", repo, re.ASCII) or {".", ".."} & {*repo.split("/")}:
        raise InvalidInput(f'project.repo: {json.dumps(repo)} is not a GitHub repository; write it like "acme/shop".')
    return repo


def token_file(folder: Path, repo: str) -> Path:
    return folder / "github-tokens" / check_repo(repo).lower()


def load_token(folder: Path, repo: str) -> str | None:
    file = token_file(folder, repo)
    if (content := _read(file)) is None:
        return None
    if not _TOKEN.fullmatch(token := content.decode("utf-8-sig", "replace").strip()):
        raise ForgeRefused(f"{file} must hold one GitHub token and nothing else.", f"Store it again: {STORE_TOKEN}")
    return token


def check_token(token: str) -> str:
    """Gives it without the space around it."""
    if not _TOKEN.fullmatch(token := token.strip()):
        raise InvalidInput("That is not a GitHub token, which is one word like github_pat_... Nothing was stored.")
    return token


def save_token(folder: Path, repo: str, token: str) -> None:
    _write(folder, token_file(folder, repo), check_token(token) + "\n")


def _read(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ForgeRefused(f"{file} can't be read: {error.strerror}.", "Make it a file that you may read.") from None


def _write(folder: Path, file: Path, text: str) -> None:
    for each in reversed(file.parents):
        if each.is_relative_to(folder):
            each.mkdir(0o700, parents=True, exist_ok=True)
    write_atomically(file, text.encode(), sync=True)
