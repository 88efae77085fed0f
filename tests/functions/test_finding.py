import grp
import os
import sys
from types import SimpleNamespace

import pytest

from razzou_harness.functions import Refused, built_in
from razzou_harness.functions.testing import Fake
from razzou_harness.machine.functions import finding
from razzou_harness.machine.functions.finding import find, find_all
from tests.support.own_functions import declare, put, source


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])
    (folder := tmp_path / "config/harness/functions").mkdir(parents=True)
    yield folder
    for name in [name for name in sys.modules if name.startswith(("acme", "_shared", "harness_function_"))]:
        del sys.modules[name]


@pytest.fixture
def root(tmp_path):
    (root := tmp_path / "project").mkdir()
    return root


@pytest.fixture
def mark(tmp_path):
    """`code` leaves `file` behind if it is ever run."""
    return SimpleNamespace(file=tmp_path / "ran", code=f"open({str(tmp_path / 'ran')!r}, 'w').close()")


def refusal(name, root):
    with pytest.raises(Refused) as raised:
        find(name, root)
    return str(raised.value)


def owners(root):
    found, problems = find_all(root)
    return [each.name for each in found if each.source != "built in"], problems


def test_a_file_is_found_with_its_helper_and_no_other_is_imported(folder, root, mark, capfd):
    put(folder / "_shared.py", "WORD = 'shared'")
    put(folder / "other.py", source("other", mark.code))
    noisy = "import _shared, os\nprint('noise')\nos.write(1, b'raw')"
    file = put(folder / "echo.py", source("echo", noisy, body="return _shared.WORD"))
    function, where = find("echo", root)
    assert (Fake().call(function), where, mark.file.exists()) == ("shared", str(file), False)
    assert capfd.readouterr().out == ""
    assert "Did you mean echo?" in refusal("ecoh", root)
    assert "There is no function" in refusal("../functions/echo", root)


def test_a_broken_file_harms_no_other(folder, root):
    broken = {
        "raises": ("\n1 / 0", "Line 2 raised ZeroDivisionError"),
        "exits": ("raise SystemExit(3)", "raised SystemExit"),
        "dies": ("import os; os._exit(7)", "ended the process, with status 7"),
        "garbled": ("def (", "SyntaxError"),
        "empty": ("", "holds no function of that name"),
        "aliased": (source("other") + "aliased = other", "holds no function of that name"),
        "lax": (source("lax", policy='hosts=("no host",)'), "Policy.hosts.0"),
        "untypable": (source("untypable").replace("str", "'Nope'"), "NameError"),
    }
    for name, (text, _) in broken.items():
        put(folder / f"{name}.py", text)
    for name in ("good", "_private", "test_good", "conftest"):
        put(folder / f"{name}.py", source(name))
    names, problems = owners(root)
    assert names == ["good"]
    for problem, (name, (_, cause)) in zip(problems, sorted(broken.items()), strict=True):
        assert str(folder / f"{name}.py") in problem
        assert cause in problem
    assert "raised SystemExit" in refusal("exits", root)


def test_an_import_that_never_ends_is_given_up(folder, root, monkeypatch):
    monkeypatch.setattr(finding, "IMPORT_SEC", 1)
    put(folder / "hangs.py", "import time; time.sleep(60)")
    assert "took over 1 s" in find_all(root, ["hangs"])[1][0]


@pytest.mark.parametrize("name", ["web_read", "ask_manager", "run_python", "print"])
def test_a_name_of_ours_or_pythons_is_not_to_be_had(folder, root, mark, name):
    put(folder / f"{name}.py", source(name, mark.code))
    found, (problem,) = find_all(root, [name])
    assert [each.source for each in found] == ["built in"] * (name in built_in.NAMES)
    assert ("That name is taken" in problem, mark.file.exists()) == (True, False)


@pytest.mark.parametrize(
    ("place", "signs"),
    [
        ("project", ()),
        ("another", ("harness/config.json", ".git/HEAD")),
        ("another", (".harness/events.db",)),
        ("state/harness", ()),
    ],
)
def test_nothing_is_imported_from_where_agents_write(folder, root, mark, tmp_path, place, signs):
    for sign in signs:
        put(tmp_path / place / sign, "")
    (folder / "echo.py").symlink_to(put(tmp_path / place / "deep/echo.py", source("echo", mark.code)))
    (folder / "_shared.py").symlink_to(put(tmp_path / place / "deep/shared.py", mark.code))
    put(folder / "helped.py", source("helped", "import _shared"))
    for name in ("echo", "helped"):
        assert f"{tmp_path / place}, where agents write" in refusal(name, root)
    assert not mark.file.exists()


def test_a_folder_in_a_project_is_refused_though_its_links_lead_out(folder, root, tmp_path):
    folder.rmdir()
    folder.symlink_to(root)
    (root / "echo.py").symlink_to(put(tmp_path / "safe/echo.py", source("echo")))
    assert "where agents write" in refusal("echo", root)


@pytest.mark.parametrize(("part", "mode"), [("echo.py", 0o646), ("echo.py", 0o1666), (".", 0o757), ("..", 0o757)])
def test_nothing_is_imported_that_other_users_can_write(folder, root, mark, part, mode):
    put(folder / "echo.py", source("echo", mark.code))
    (folder / part).chmod(mode)
    assert f"chmod go-w {(folder / part).resolve()}" in refusal("echo", root)
    assert not mark.file.exists()


def test_a_group_may_write_only_if_it_is_the_owners_alone(folder, root, monkeypatch):
    put(folder / "echo.py", source("echo")).chmod(0o664)
    monkeypatch.setattr("pwd.getpwuid", lambda _: SimpleNamespace(pw_name="me"))
    for name, members in (("staff", []), ("me", ["you"]), ("me", [])):
        monkeypatch.setattr(grp, "getgrgid", lambda _, group=SimpleNamespace(gr_name=name, gr_mem=members): group)  # noqa: B008
        assert bool(find_all(root, ["echo"])[0]) == ((name, members) == ("me", []))


def test_another_users_file_is_refused(folder, root, monkeypatch):
    file = put(folder / "echo.py", source("echo"))
    if os.geteuid():
        monkeypatch.setattr(os, "geteuid", lambda: 54321)
    else:
        os.chown(file, 54321, -1)
    assert "belongs to another user" in refusal("echo", root)


def test_a_missing_package_is_named_with_its_install_command(folder, root, mark):
    pip = f"{sys.executable} -m pip install"
    put(folder / "declared.py", source("declared", f'{mark.code}\nREQUIRES = ["httpx>=0.1", "acme-sdk>=2"]'))
    assert refusal("declared", root).endswith(f"{pip} 'acme-sdk>=2'")
    put(folder / "option.py", source("option", f'{mark.code}\nREQUIRES = ["--index-url=x"]'))
    assert "REQUIRES must be a plain list" in refusal("option", root)
    assert not mark.file.exists()
    put(folder / "early.py", source("early", "import acme_sdk.web"))
    put(folder / "late.py", source("late", body="from acme_sdk import web"))
    for name in ("early", "late"):
        assert refusal(name, root).endswith(f"{pip} acme_sdk")
    put(folder / "optional.py", source("optional", "try:\n  import acme_sdk\nexcept ImportError:\n  pass"))
    assert find("optional", root)[0].name == "optional"


def test_a_package_gives_functions_and_a_file_comes_first(folder, root, tmp_path, monkeypatch):
    declare(tmp_path / "site", "acme", echo="acme.chat:echo", both="acme.chat:both", gone="acme_gone:gone")
    put(tmp_path / "site/acme/chat.py", source("echo"))
    put(folder / "both.py", source("both"))
    monkeypatch.syspath_prepend(tmp_path / "site")
    names, (taken, gone) = owners(root)
    assert (names, find("echo", root)[1]) == (["both", "echo"], "acme 1.0")
    assert f"taken by {folder / 'both.py'}" in taken
    assert "acme_gone isn't there" in gone


@pytest.mark.parametrize("way", ["editable", "link"])
def test_a_package_with_code_in_a_project_is_not_imported(folder, root, mark, tmp_path, monkeypatch, way):
    declare(tmp_path / "site", "acme", echo="acme.chat:echo")
    chat = put(root / "acme/chat.py", source("echo"))
    package = put((root if way == "editable" else tmp_path / "site") / "acme/__init__.py", mark.code).parent
    if way == "link":
        (package / "chat.py").symlink_to(chat)
    for path in (tmp_path / "site", package.parent):
        monkeypatch.syspath_prepend(path)
    assert "where agents write" in refusal("echo", root)
    assert not mark.file.exists()
