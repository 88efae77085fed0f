import json

import pytest

from razzou_harness.errors import InvalidInput
from razzou_harness.machine.settings import Folders, load_settings

ROUTE = {"host": "api.anthropic.com", "url": "http://127.0.0.1:8080"}


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    (tmp_path / ".config/harness").mkdir(parents=True)
    (tmp_path / "conda").mkdir()

    def load(document):
        text = document if isinstance(document, str) else json.dumps(document)
        (tmp_path / ".config/harness/settings.json").write_text(text, encoding="utf-8-sig")
        return load_settings(Folders.find())

    return load


def test_paths_may_start_at_the_home_folder(load, tmp_path):
    settings = load({"routes": [ROUTE], "toolchains": ["~/conda/"]})
    assert (settings.toolchains, settings.routes[0].url) == ([str(tmp_path / "conda")], ROUTE["url"])


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"rutes": []}, 'rutes: is not a known key; did you mean "routes"'),
        ({"routes": [ROUTE, ROUTE]}, "has two routes"),
        ({"routes": [ROUTE | {"url": "https://me:secret@gateway.test"}]}, r"routes\[0\].url: is not a plain URL"),
        ({"routes": [ROUTE | {"url": "http://host:port"}]}, "is not a plain URL"),
        ({"toolchains": ["~"]}, "would show your home folder"),
        ({"toolchains": ["~/.config"]}, "would show your home folder or your keys"),
        ({"toolchains": ["/etc"]}, "is a system folder"),
        ({"toolchains": ["conda"]}, "is not a full path"),
        ({"programs": {"claude": "~/absent"}}, "does not exist"),
        ('{"routes": [', "settings.json: .*line 1"),
    ],
)
def test_a_fault_names_the_file_the_field_and_the_fix(load, document, message):
    with pytest.raises(InvalidInput, match=message) as error:
        load(document)
    assert "secret" not in str(error.value)
