"""The package as its users get it: installed by an ordinary user, in a clean home, away from this checkout."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import httpx
import pytest

from tests.support.designs import feature, plan
from tests.support.newcomer import DOCKER_SOCKET, docker_stand_in, isolate
from tests.support.owner import Owner, eventually
from tests.support.ports import unused_port

pytestmark = [pytest.mark.sandbox, pytest.mark.installs, pytest.mark.timeout(900)]
ROOT = Path(__file__).parents[2]
FETCHED = Path(sys.prefix) / "installable"
USUAL = [("pip", "wheel", "3.13"), ("pip", "git", "system")]
OTHERS = [("pip", "wheel", "system"), ("pip", "git", "3.13"), ("pip", "sdist", "system"), ("pip", "sdist", "3.13")]
OTHERS += [("uv", "git", "3.13")]
SCHEMAS = "import json; from razzou_harness.design.schemas import json_schemas; print(json.dumps(json_schemas()))"


def pytest_generate_tests(metafunc):
    metafunc.parametrize(("installer", "source", "python"), USUAL + OTHERS * metafunc.config.getoption("exhaustive"))


class User(Owner):
    """Root plays `nobody`, who may not be able to read this checkout or pytest's folders."""

    def __init__(self, folder):
        super().__init__(folder, folder / "home")
        self.home, self._who = folder / "home", pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.bin = self.home / ".local/bin"
        self.bin.mkdir(parents=True)
        (self.bin / "bwrap").symlink_to(shutil.which("bwrap"))
        self.env |= {"PATH": f"{self.bin}:/usr/local/bin:/usr/bin:/bin", "TMPDIR": str(self.home)}
        self.env |= {"PYTHONWARNINGS": "default::DeprecationWarning"}

    def take(self, path):
        if self._who:
            subprocess.run(["chown", "-Rh", f"{self._who.pw_uid}:{self._who.pw_gid}", path], check=True)

    def _start(self, argv, **how):
        ids = {"user": self._who.pw_uid, "group": self._who.pw_gid, "extra_groups": []} if self._who else {}
        self.daemons.append(subprocess.Popen(argv, cwd=self.root, stdin=subprocess.DEVNULL, text=True, **ids, **how))
        return self.daemons[-1]

    def sh(self, *argv, **variables):
        process = self._start(argv, env=self.env | variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, errors = process.communicate()
        assert process.returncode == 0 and "Traceback" not in errors, out + errors
        assert not [line for line in errors.splitlines() if "razzou_harness" in line and "Warning" in line]
        return out

    def background(self, *argv):
        return self._start(argv, env=self.env)


@pytest.fixture
def user():
    assert (FETCHED / "complete").exists(), "`scripts/install dev` fetches the wheels and Python"
    with tempfile.TemporaryDirectory(prefix="harness-install-") as folder:
        owner = User(Path(folder))
        try:
            yield owner
        finally:
            owner.close()


def package(user, source):
    """Each is made from the work tree's sdist, so a file that it lacks is missed in all."""

    def build(kind, folder):
        command = [sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", user.folder / kind]
        subprocess.run(command, cwd=folder, check=True)
        return next((user.folder / kind).iterdir())

    with tarfile.open(sdist := build("sdist", ROOT)) as archive:
        subprocess.run(["tar", "-xzf", sdist], cwd=user.folder, check=True)
        tree = user.folder / Path(archive.next().name).parts[0]
    if source != "git":
        return (sdist if source == "sdist" else build("wheel", tree)).as_uri()
    for command in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@a.test", "commit", "-m", "All"]):
        user.git("-C", tree, *command)
    return f"git+file://localhost{tree}"  # an older pip insists on a host


def install(user, installer, url, python):
    """Gives the environment. The wheels that `scripts/install dev` fetched are its only registry."""
    user.take(user.folder)
    fetched = user.folder / "fetched"
    if subprocess.run(["cp", "-al", FETCHED, fetched], capture_output=True).returncode:  # another file system
        shutil.rmtree(fetched, ignore_errors=True)
        shutil.copytree(FETCHED, fetched, symlinks=True)
    program = fetched / "3.13/bin/python3" if python == "3.13" else "python3"
    wheels, venv, wanted = str(fetched / "wheels"), user.home / "venv", f"razzou-harness[claude] @ {url}"
    offline = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels}
    user.sh(program, "-m", "venv", venv)
    user.sh(venv / "bin/pip", "install", "--no-compile", wanted if installer == "pip" else "uv", **offline)
    if installer == "pip":
        (user.bin / "harness").symlink_to(venv / "bin/harness")
        return venv
    offline = ["--no-config", "--no-index", "--no-python-downloads", "--find-links", wheels]
    user.sh(venv / "bin/uv", "tool", "install", *offline, "--python", program, wanted)
    return user.home / ".local/share/uv/tools/razzou-harness"


def names(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in files if "__pycache__" not in path.parts and not path.name.startswith(".DS_")}


def test_it_runs_the_demo_and_a_plan_and_finds_all_that_it_ships(user, installer, source, python):
    isolate(user)
    user.design(plan(feature("F01")), dashboard={"port": unused_port()})
    venv = install(user, installer, package(user, source), python)
    (installed,) = venv.glob("lib/python*/site-packages/razzou_harness")
    shipped = {Path("shipped", part, name) for part in ("docker", "systemd") for name in names(ROOT / part)}
    assert names(installed) == names(ROOT / "src/razzou_harness") | shipped
    for name, schema in json.loads(user.sh(venv / "bin/python", "-c", SCHEMAS)).items():
        assert schema == json.loads((ROOT / f"schemas/{name}.schema.json").read_text())

    assert "is built and merged into main (3 of 3 accepted" in user.sh("harness", "demo")

    user.background("harness", "up")
    eventually(lambda: user.events("plan.validated"))
    link = user.sh("harness", "dashboard", "--url").strip()
    with httpx.Client(base_url=link.partition("/login")[0], trust_env=False, timeout=90) as browser:
        assert "Title of F01" in browser.get(link, follow_redirects=True).text
        for path in ("/static/page.js", "/static/style.css", "/xterm/index.js"):
            browser.get(path).raise_for_status()
    user.sh("harness", "merge", "m/P1")
    assert (user.root / "F01").exists()
    user.sh("harness", "down")

    (user.home / "claude").write_text("small")
    (user.home / "claude").chmod(0o755)
    user.save_settings(programs={"claude": str(user.home / "claude")})
    user.take(user.folder / "config")
    with docker_stand_in(user) as images:
        user.take(user.root / DOCKER_SOCKET)
        user.sh("harness", "doctor", "--build-images")
    assert images

    user.sh("harness", "service", "install", "--no-linger")
    (unit,) = (user.folder / "config/systemd/user").iterdir()
    assert f'"{venv}/bin/python' in unit.read_text()
    user.sh("harness", "install-ci")
    assert "jobs:" in (user.root / ".github/workflows/harness.yml").read_text()
    assert any((user.root / ".github/harness").rglob("*.py"))
