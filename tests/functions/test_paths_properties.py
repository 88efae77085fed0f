"""Whatever path a function is given, it gets only a file that the kernel finds in an allowed place."""

import os

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from razzou_harness.functions.paths import file_request
from razzou_harness.functions.policy import Limits, Policy
from razzou_harness.sandbox.guest.workfiles import perform
from tests.support.properties import joined, seeded

# The policy allows docs/ and src/, and the grant docs/ and the root's files. Each file holds its own path.
LIMITS = Limits(Policy(read=("docs/**", "src/**")), Policy(read=("docs/**", "*")))
FILES = ("root/docs/f", "root/docs/sub/f", "root/src/f", "root/f", "root/docs2/f", "root2/f", "f")
LINKS = {"docs/out": "../../root2", "docs/up": "..", "docs/file": "../src/f", "src/in": "../docs", "docs/loop": "loop"}
STEPS = ["docs", "docs", "..", "..", ".", "", "sub", "src", "out", "up", "in", "loop", "root", "root2", "docs2", "\0"]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paths")
    for name in FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    for name, target in LINKS.items():
        (folder / "root" / name).symlink_to(target)
    return folder / "root"


def ask(root, operation, **arguments):
    return perform(file_request(operation, arguments, LIMITS, str(root), on_host=True)).get("result")


@seeded(80)
@given(st.sampled_from(["docs", "src", "docs/loop/.."]), joined(STEPS, "/", 0), st.sampled_from(["f", "file", "out/f"]))
@example("docs/loop/..", "", "out/f")
def test_a_path_reads_an_allowed_file_or_nothing(root, start, folder, name):
    path = f"{start}/{folder}/{name}"
    result = ask(root, "read", path=path)
    assert result is None or result.startswith("root/docs/")
    if os.path.isfile(root / path):
        reached = (root / path).read_text()
        assert result == (reached if reached.startswith("root/docs/") else None)


@seeded(30)
@given(joined(STEPS[:-1], "/"))
def test_a_listing_names_only_files_that_may_be_read(root, folder):
    for path in ask(root, "glob", path=folder, pattern="f*") or ():
        assert (root / path).read_text().startswith("root/docs/")
