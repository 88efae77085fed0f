"""The owner's files as editors save them, through each of their readers: `validate`, the daemon and CI."""

import asyncio
import io
import json
import os
import tracemalloc
from codecs import BOM_UTF16_BE
from contextlib import chdir

import pytest
from hypothesis import given
from hypothesis import strategies as st

from razzou_harness.cli import keys, script
from razzou_harness.daemon.trunk import design_at
from razzou_harness.design import limits
from razzou_harness.design.lines import line_numbers
from razzou_harness.design.loading import parse_design
from razzou_harness.design.problems import DesignError
from razzou_harness.forge.local import LocalForge
from razzou_harness.machine.keys import checked_key
from razzou_harness.machine.settings import Folders, load_settings
from razzou_harness.machine.worktree import read_config, read_design
from razzou_harness.protect.ci import design as ci
from razzou_harness.protect.ci.repository import Tree
from razzou_harness.protect.decoding import MAX_BYTES
from razzou_harness.protect.scripts import for_bash, scripts_in
from tests.protect.pulls import Link, Repository, documents, encoded
from tests.support.designs import check, config, design, feature, gate, plan
from tests.support.properties import seeded

CONFIG, P1, ACTIONS = "harness/config.json", "harness/modules/m/plans/P1.json", "harness/modules/m/owner-actions.json"
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-le"),
}
every_form = pytest.mark.parametrize("save", SAVED.values(), ids=list(SAVED))


def commented(document):
    text = json.dumps(document, indent=2, ensure_ascii=False)
    return f"// Mine\n{text[:-2]}, /* the end */\n{text[-1]}\n"


def faults(files):
    with pytest.raises(DesignError) as raised:
        parse_design({path: encoded(content) for path, content in files.items()}, dict.fromkeys(files, ""), "shop")
    return str(raised.value).splitlines()


class Readers:
    def __init__(self, folder):
        self.repo = Repository(folder)
        self.forge = LocalForge(self.repo.root, folder / "mirror")

    def take(self, files):
        self.commit = self.repo.commit(files)
        self.repo.git("read-tree", "--reset", "-u", self.commit)
        asyncio.run(self.forge.fetch(self.commit))

    def validate(self):
        return read_design(self.repo.root)[0]

    def daemon(self):
        return asyncio.run(design_at(self.forge.mirror, self.commit, "repo"))[1]

    def ci(self):
        with chdir(self.repo.root):
            return ci.Design.of(Tree(self.commit))


@pytest.fixture
def readers(tmp_path):
    return Readers(tmp_path)


@pytest.mark.command
def test_every_reader_gets_the_same_design_and_definitions_however_the_files_were_saved(readers):
    def files(host):
        plans = plan(feature("F01", "npm test", title="Café 😀"))
        return documents(plans, network={"extraHosts": [host]}) | {ACTIONS: [gate("key", blocks=["P1"])]}

    prompt = {"harness/prompts/developer.md": "Règles\n\nBe brief.\n"}
    readers.take(files("api.example.com") | prompt)
    expected, in_ci = readers.daemon(), readers.ci()
    for save in SAVED.values():
        texts = {path: commented(document) for path, document in files("https://API.Example.com/").items()} | prompt
        readers.take({path: save(text) for path, text in texts.items()})
        assert readers.daemon() == readers.validate() == expected
        assert (readers.ci().plans, readers.ci().rules) == (in_ci.plans, expected.rules)


@every_form
def test_the_machines_settings_a_key_and_a_script_read_the_same(save, tmp_path, monkeypatch):
    (tmp_path / "settings.json").write_bytes(save(commented({"registries": [{"host": "packages.test"}]})))
    assert load_settings(Folders(tmp_path, tmp_path, tmp_path)).registries[0].host == "packages.test"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(save("made-up-key\n"))))
    assert checked_key(keys.piped_secret()) == "made-up-key"
    (tmp_path / "script.py").write_bytes(save("print('é')\n"))
    assert script._source(None, tmp_path / "script.py") == "print('é')\n"
    assert for_bash(save("set -e\necho é\n")) == "set -e\necho é\n".encode()


@pytest.mark.parametrize("data", [b"", b"cat <<E\nGET /\r\nE\n", b"echo caf\xe9\n", b"\xff\xfea"])
def test_a_shell_script_that_is_meant_as_it_is_stays_so(data):
    assert for_bash(data) == data


def test_only_the_owners_own_shell_scripts_are_rewritten():
    ours = ["init.sh", "harness/a.sh", "harness/modules/m/checks/a.bash"]
    others = ["src/a.sh", "a/init.sh", "harness/a.csv", "harness/fixtures/a.sh", "harness/m/testdata/x/a.sh"]
    assert scripts_in(dict.fromkeys(ours + others, "0" * 64) | {"harness/link.sh": "link:" + "0" * 64}) == ours


@pytest.mark.command
def test_ci_runs_scripts_that_were_saved_on_windows_as_they_were_meant(tmp_path):
    repo = Repository(tmp_path)
    checks = [check("made", "bash harness/made.sh"), check("stops", "bash harness/stops.sh")]
    files = {
        "init.sh": SAVED["utf-16"]("set -eu\ntouch made\n"),
        "harness/made.sh": SAVED["bom"]("test -f made\n"),
        "harness/stops.sh": SAVED["crlf"]("set -e\nfalse\necho fine\n"),
    }
    repo.push(repo.commit(documents(checks=checks) | files))
    status, log = repo.run("checks")
    assert status == 1 and "2 passed, 0 not run, 1 failed: stops" in log


@every_form
def test_a_fault_in_a_value_names_its_line(save, tmp_path):
    text = '{\n"harnessVersion": "1", /* a\nb */ "project": {},\n"checks": [\n{"id": "a", "run": "[{,"},\n],\n'
    text += '"swarm": {"maxPlans": 2,\n"maxDevelopers":\n201}}'
    missing, high = faults({CONFIG: save(text)})
    assert "checks[0].phase: is missing" in missing and missing.endswith("(line 5)")
    assert high.endswith("swarm.maxDevelopers: 201 is too high; the nearest valid value is 200 (line 8)")
    (tmp_path / "settings.json").write_bytes(save('{"registries": [{"host": "a.test",\n"port": 65536}]}'))
    with pytest.raises(DesignError, match=r"port: 65536 is too high.*\(line 2\)"):
        load_settings(Folders(tmp_path, tmp_path, tmp_path))


SHAPES = st.recursive(
    st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a",]\\/', max_size=2), inner),
    max_leaves=8,
)


@seeded(30)
@given(SHAPES)
def test_each_value_is_found_on_the_line_where_it_was_written(shape):
    def walk(value, at=()):
        """With an indent, each entry has a line, and so has the closing bracket of what isn't empty."""
        for key, item in value.items() if isinstance(value, dict) else enumerate(value or ()):
            yield (*at, key)
            yield from walk(item, (*at, key))
        yield from [None] * bool(value)

    expected = {place: line for line, place in enumerate(walk(shape), 2) if place}
    assert line_numbers(json.dumps(shape, indent=1).encode()) == expected


@pytest.mark.parametrize(
    ("more", "twin", "of"),
    [
        (documents(plan(feature("F02"), key="m/p1")), "harness/modules/m/plans/p1.json", P1),
        (documents(plan(feature("F02"), key="M/P2")), "harness/modules/m", "harness/modules/M"),
        ({"harness/Config.json": {}}, "harness/Config.json", CONFIG),
    ],
)
def test_names_that_differ_only_in_case_are_refused(more, twin, of):
    (fault,) = faults(documents(plan(feature("F01"))) | more)
    assert fault.startswith(f"{twin}: differs only in case from {of},")


@pytest.mark.command
def test_a_file_past_the_limit_is_refused_unread_through_a_link_too(readers, monkeypatch):
    links = {P1: Link("../../../../huge"), ACTIONS: Link("gone"), "huge": b" " * 1001}
    readers.take(documents() | links | {"harness/modules/m/plans/P2.json": links["huge"]})
    for module in (limits, ci):
        monkeypatch.setattr(module, "MAX_BYTES", 1000)
    monkeypatch.delattr(Tree, "read")
    monkeypatch.delattr(type(readers.forge.mirror), "read")
    for read, name in ((readers.validate, "P1"), (readers.daemon, "P1"), (readers.ci, "P2")):
        with pytest.raises((DesignError, ci.Unreadable), match=rf"{name}\.json: is larger than 16 MB"):
            read()


def test_only_the_start_of_a_huge_config_is_read(tmp_path):
    (tmp_path / "harness").mkdir()
    (tmp_path / CONFIG).touch()
    os.truncate(tmp_path / CONFIG, 8 * MAX_BYTES)
    tracemalloc.start()
    try:
        with pytest.raises(DesignError, match="is larger than 16 MB"):
            read_config(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 4 * MAX_BYTES
    finally:
        tracemalloc.stop()


def test_the_number_of_files_and_their_sum_are_limited():
    limits.verify_sizes({f"{number}": 6000 for number in range(limits.MAX_FILES)})
    with pytest.raises(DesignError, match="has 10,001 design files"):
        limits.verify_sizes({f"{number}": 1 for number in range(limits.MAX_FILES + 1)})
    with pytest.raises(DesignError, match="have over 64 MB"):
        limits.verify_sizes(dict.fromkeys("abcde", MAX_BYTES))


def test_a_flood_of_faults_ends_early():
    *listed, last = faults({CONFIG: config(protect={"files": [1] * 1000})})
    assert len(listed) == limits.MAX_FAULTS and "more than these 200 faults" in last


def test_a_chain_of_dependencies_may_be_longer_than_the_stack_is_deep():
    features = [feature(f"F{number}", dependsOn=[f"F{number - 1}"] * bool(number)) for number in range(1200)]
    assert design(plan(*features)).chains["m/P1/F0"] == 1200


@pytest.mark.command
def test_the_daemon_warns_of_a_design_file_that_is_a_link(readers):
    readers.take({"elsewhere.json": json.dumps(config())})
    (readers.repo.root / "harness").mkdir()
    (readers.repo.root / "harness/config.json").symlink_to("../elsewhere.json")
    readers.repo.git("add", "-A")
    readers.repo.git("commit", "-qm", "Link it")
    asyncio.run(readers.forge.fetch(commit := readers.repo.git("rev-parse", "HEAD")))
    (warning,) = asyncio.run(design_at(readers.forge.mirror, commit, "repo"))[2]
    assert str(warning).startswith("harness/config.json: it is a symbolic link")
