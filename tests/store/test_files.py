"""What an owner stores beside the log, as each release left it. All of its values are made up."""

import json
import shutil
from pathlib import Path

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from razzou_harness.api.project import Project
from razzou_harness.core.notices import notices
from razzou_harness.forge.github.credentials import load_app, load_token
from razzou_harness.machine import keys
from razzou_harness.machine.functions import keys as function_keys
from razzou_harness.machine.notify import told
from razzou_harness.machine.notify.services import services_in
from razzou_harness.machine.settings import Folders, load_settings, proxy_for
from razzou_harness.machine.worktree import read_config
from razzou_harness.sandbox.local.keys import KeyFiles
from razzou_harness.sandbox.local.proxy.keys import _read_secret
from razzou_harness.sandbox.local.proxy.role import Role
from razzou_harness.store.replay import replay
from tests.store.test_formats import FORMATS, restored

# An API's key is named after its project's folder, which was this one.
PROJECT = Project(Path("/home/owner/shop"))


@pytest.fixture(params=sorted(folder.name for folder in FORMATS.iterdir() if folder.is_dir()))
def release(request, tmp_path, monkeypatch):
    """A copy, and the home folder with the files that its settings name."""
    home = shutil.copytree(FORMATS / request.param, tmp_path / "home")
    (home / "tools").mkdir()
    for name in ("tools/claude", "secret"):
        (home / name).touch()
    trustme.CA().cert_pem.write_to_path(home / "ca.pem")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    return home


def within(found, written):
    """`found`, without the fields that have been added since."""
    if isinstance(written, dict):
        return {name: within(found[name], value) for name, value in written.items()}
    return [*map(within, found, written)] if isinstance(written, list) else found


def test_each_field_of_its_config_and_its_settings_still_means_the_same(release):
    written = json.loads((release / "project/harness/config.json").read_text())
    assert within(read_config(release / "project").model_dump(by_alias=True), written) == written
    written = json.loads((release / "config/harness/settings.json").read_text().replace("~", str(release)))
    settings = load_settings(Folders.find())
    assert within(settings.model_dump(by_alias=True) | {"notify": settings.notify}, written) == written


def test_each_of_its_keys_is_found_under_the_name_that_is_now_looked_for(release):
    folders, config = Folders.find(), read_config(release / "project")
    settings, files = load_settings(folders), KeyFiles(folders.keys)
    wanted = keys.known_providers(config, PROJECT.key(config.project.name)) + keys.machine_providers(settings)
    found = {key.host: files.path(each.name) for each in wanted if (key := files.read(each.name))}
    assert {*found.values()} == {*folders.keys.iterdir()}
    assert Role(**json.loads(found.pop("amazonaws.com").read_text())["role"]).secret_access_key == "made-up-aws"
    assert all("made-up" in _read_secret(str(file), host) for host, file in found.items())
    assert proxy_for(settings.proxy, folders, "far.test") == "http://builder:made-up-proxy@proxy.corp.test:3128"
    assert function_keys.secret(folders, "api.exa.ai") == "made-up-exa"


def test_its_github_logins_are_read(release):
    folder, key = Folders.find().config, rsa.generate_private_key(65537, 2048)  # a repository should hold none
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    (folder / "app.pem").write_bytes(key.private_bytes(*form))
    assert load_app(folder)[:4] == (4711, "acme-harness", "Acme Harness", "acme")
    assert load_token(folder, "Acme/Shop") == "made_up_token"


def test_what_it_told_a_service_is_not_told_again(release):
    project, folders = Project(release / "project"), Folders.find()
    shutil.copy(release / "notified.json", project.make_folder())
    (service,), _ = services_in(load_settings(folders), folders)
    due = notices(replay(restored(project.folder, "1-team")).state)
    assert due and told.read(project) == {service.mark: told.Told({*due}, "It timed out.")}
