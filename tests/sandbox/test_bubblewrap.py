import pytest

from razzou_harness.sandbox.driver import SandboxError
from razzou_harness.sandbox.local.bubblewrap import Bubblewrap, explain

DENIED = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"


@pytest.mark.parametrize(
    ("files", "output", "fix"),
    [
        ({"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}, DENIED, "profile bwrap /usr/bin/bwrap"),
        ({".dockerenv": ""}, "bwrap: No permissions to create new namespace", "seccomp=unconfined"),
        ({"proc/sys/kernel/unprivileged_userns_clone": "0\n"}, DENIED, "unprivileged_userns_clone=1"),
        ({}, "bwrap: Creating new namespace failed: No space left on device", "max_user_namespaces"),
        ({".dockerenv": ""}, "bwrap: Unknown option --as-pid-1", "Check that bubblewrap works"),
    ],
)
def test_a_failure_to_start_comes_with_its_cause_and_the_fix_for_this_machine(tmp_path, files, output, fix):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    message = explain(output, "/usr/bin/bwrap", tmp_path)
    assert output in message
    assert fix in message


def test_without_bubblewrap_the_error_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    with pytest.raises(SandboxError, match="apt-get install bubblewrap"):
        Bubblewrap()
