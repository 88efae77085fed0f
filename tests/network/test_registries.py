import json
import os
from urllib.parse import urlsplit

import pytest
from pip._internal.models.index import PyPI

from razzou_harness.network.registries import discover_registries


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A machine with no npm, whose user has set nothing."""
    for name in [name for name in os.environ if name.upper().startswith(("PIP_", "NPM_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    (tmp_path / "bin").mkdir()
    return tmp_path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def install_npm(folder, script):
    write(folder / "npm", f"#!/bin/sh\necho run >> {folder}/runs\n{script}\n").chmod(0o755)


def test_pips_defaults_are_known_with_no_settings_and_no_npm(home, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    found = discover_registries(home / "cache")
    assert [urlsplit(url).hostname for url in found.pip_urls] == [PyPI.netloc, PyPI.file_storage_domain]
    assert (found.pip_index, found.npm_hosts) == (None, ())


def test_pips_files_and_variables_are_read_in_pips_order_without_passwords(home, monkeypatch):
    write(home / ".pip/pip.conf", "[install]\nindex-url = https://old.test/\n")
    extras = "\n  https://extra.test:8443/simple?token=hunter2\n  http://plain.test/\n  https://bad.test:x/\n  https://u:1/hunter2@x.test"
    write(
        home / ".config/pip/pip.conf",
        f"[install]\nindex_url = https://me:hunter2@New.test/simple\nextra-index-url ={extras}",
    )
    found = discover_registries(home / "cache")
    assert (found.pip_index, found.pip_extra_indexes) == (
        "https://new.test/simple",
        ("https://extra.test:8443/simple",),
    )
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:hunter2@variable.test/")
    assert discover_registries(home / "cache").pip_index == "https://variable.test/"
    assert "hunter2" not in (home / "cache/registries.json").read_text()


@pytest.mark.npm
def test_the_real_npm_tells_its_registries_and_a_projects_npmrc_is_not_read(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith("NPM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / ".npmrc", "registry=https://npm.test/all/\n@corp:registry=https://scope.test/\n")
    write(tmp_path / "project/.npmrc", "registry=https://project.test/\n")
    monkeypatch.chdir(write(tmp_path / "project/package.json", "{}").parent)
    found = discover_registries(tmp_path / "cache")
    assert found.npm_registry == "https://npm.test/all/"
    assert "scope.test" in found.npm_hosts
    assert not found.npm_hosts[-1].endswith(".test")  # npm's own default


def test_a_projects_own_npm_and_pip_config_are_never_used(home, monkeypatch):
    install_npm(home / "node_modules/.bin", "")
    install_npm(home / "bin", "")
    write(home / "project.conf", "[global]\nindex-url = https://project.test/\n")
    monkeypatch.chdir(home)
    monkeypatch.setenv("PATH", f"bin:{home}/node_modules/.bin")
    monkeypatch.setenv("PIP_CONFIG_FILE", "project.conf")
    monkeypatch.setattr("subprocess.run", lambda *_, **__: pytest.fail("a project's npm was run"))
    assert discover_registries(home / "cache").pip_index != "https://project.test/"


def test_npm_is_asked_again_only_when_its_settings_change(home, monkeypatch):
    settings = json.dumps({"registry": "https://npm.test/", "userconfig": str(home / ".npmrc")})
    install_npm(home / "bin", f"echo '{settings}'")

    def asks():
        write(home / "bin/runs", "")
        assert discover_registries(home / "cache").npm_hosts == ("npm.test",)
        return bool((home / "bin/runs").read_text())

    assert [asks(), asks()] == [True, False]
    write(home / ".npmrc", "")
    assert [asks(), asks()] == [True, False]
    monkeypatch.setenv("npm_config_registry", "https://npm.test/")
    assert [asks(), asks()] == [True, False]


@pytest.mark.parametrize("script", ["exit 1", "echo nonsense", "echo []"])
def test_broken_tools_and_files_teach_nothing_and_are_not_remembered(home, script):
    install_npm(home / "bin", script)
    write(home / ".pip/pip.conf", "no section")
    cache = write(home / "cache/registries.json", "[")
    found = discover_registries(home / "cache")
    assert found.npm_hosts == ()
    assert found.pip_defaults
    assert cache.read_text() == "["
