import ast
import errno
import os
import sys
from hashlib import sha256
from pathlib import Path

import pytest

from razzou_harness.protect import scan as module
from razzou_harness.protect.rules import build_rules
from razzou_harness.protect.scan import scan

PATTERN = build_rules([], {}, {}, []).pattern
DIGEST = sha256(b"x").hexdigest()


def write(root, *paths):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(b"x")


def test_protected_files_are_digested_whatever_their_names(tmp_path):
    protected = ["init.sh", "harness/a/é\n\udcff.sh", "web/package.json"]
    write(tmp_path, *protected, "src/a.py")
    assert scan(str(tmp_path), PATTERN) == dict.fromkeys(protected, DIGEST)


@pytest.mark.parametrize("folder", [".git", "node_modules", ".terraform", "__pycache__", ".pytest_cache"])
def test_installed_and_cached_files_are_skipped(tmp_path, folder):
    write(tmp_path, f"{folder}/a/conftest.py", f"harness/{folder}/a")
    assert scan(str(tmp_path), PATTERN) == {}


def test_a_virtual_environment_is_reported_and_not_entered_unless_it_is_the_root(tmp_path):
    write(tmp_path, "pyvenv.cfg", "init.sh", "a/env/pyvenv.cfg", "a/env/conftest.py", "b/pyvenv.cfg/conftest.py")
    assert scan(str(tmp_path), PATTERN) == {"a/env/": "venv", "init.sh": DIGEST, "b/pyvenv.cfg/conftest.py": DIGEST}


def test_links_are_not_followed_and_differ_from_a_file_with_the_same_text(tmp_path):
    write(tmp_path, "outside/conftest.py", "root/x")
    (tmp_path / "root/init.sh").symlink_to("x")
    (tmp_path / "root/tests").symlink_to("../outside")
    assert scan(str(tmp_path / "root"), PATTERN) == {"init.sh": f"link:{DIGEST}"}


def test_a_fifo_is_never_opened(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "init.sh")
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", None)
        assert scan(str(tmp_path), PATTERN) == {"init.sh": "special"}


def test_a_file_swapped_for_a_fifo_during_the_scan_is_not_read(tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "init.sh")
    with monkeypatch.context() as patch:
        patch.setattr(os, "lstat", lambda path: os.stat(__file__))
        assert scan(str(tmp_path), PATTERN) == {"init.sh": "special"}


def test_what_cannot_be_read_is_marked(tmp_path, monkeypatch):
    # File modes would not stop root.
    def denying(function):
        def call(path, *arguments):
            if "secret" in path:
                raise PermissionError(errno.EACCES, "denied")
            return function(path, *arguments)

        return call

    write(tmp_path, "secret/conftest.py", "harness/secret.sh")
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", denying(os.open))
        patch.setattr(os, "scandir", denying(os.scandir))
        assert scan(str(tmp_path), PATTERN) == {"secret/": "unreadable", "harness/secret.sh": "unreadable"}
    assert scan(str(tmp_path / "gone"), PATTERN) == {"./": "unreadable"}


def test_a_tree_deeper_than_the_recursion_limit_is_scanned(tmp_path):
    folders = [tmp_path / ("a/" * depth) for depth in range(1, sys.getrecursionlimit() + 10)]
    for folder in folders:
        folder.mkdir()
    write(folders[-1], "conftest.py")
    try:
        assert scan(str(tmp_path), PATTERN) == {"a/" * len(folders) + "conftest.py": DIGEST}
    finally:  # pytest's own clean-up recurses
        (folders[-1] / "conftest.py").unlink()
        for folder in reversed(folders):
            folder.rmdir()


def imports(path, **options):
    nodes = list(ast.walk(ast.parse(path.read_text(), **options)))
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {"." * node.level + node.module for node in nodes if isinstance(node, ast.ImportFrom)}


def test_the_scan_stands_alone_on_an_old_python():
    assert imports(Path(module.__file__), feature_version=(3, 9)) == {"hashlib", "os", "re", "stat"}


def test_a_copy_of_the_package_needs_only_the_standard_library():
    names = {name for path in Path(module.__file__).parent.glob("*.py") for name in imports(path)}
    assert not [name for name in names if name.startswith("..")]
    assert {name.partition(".")[0] for name in names} - {""} <= sys.stdlib_module_names
