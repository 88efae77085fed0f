"""What a sandbox sees of the machine: its files and its variables. Whatever isn't listed here doesn't exist there."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import razzou_harness
from razzou_harness.files import write_atomically
from razzou_harness.sandbox import user
from razzou_harness.sandbox.driver import HOME
from razzou_harness.sandbox.guest.relay import PORT
from razzou_harness.sandbox.local.toolchains import Toolchains

UID = 1500
OBJECTS = "/opt/harness/objects"
_BIN = "/opt/harness/bin"
_LIB = "/opt/harness/lib"
_BYTECODE = "lib/inside/sandbox/guest/__pycache__"
_CA = "/run/proxy/ca.pem"
_ETC = (
    "alternatives ld.so.cache ld.so.conf ld.so.conf.d os-release debian_version localtime mime.types protocols "
    "services fonts terminfo ssl/openssl.cnf crypto-policies java* python3* maven/m2.conf maven/logging"
)
_MADE_UP = {
    "passwd": f"agent:x:{UID}:{UID}:agent:{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    "group": f"agent:x:{UID}:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "host.conf": "multi on\n",  # or localhost would have only its first address
    "gai.conf": "precedence ::ffff:0:0/96 100\n",  # a server on localhost then answers at 127.0.0.1 too
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "gitconfig": user.GITCONFIG,
    "chromium.d/README": "",  # Debian's launcher needs a file there, and the host's may hold API keys
}
_CA_VARIABLES = (
    "SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT NODE_EXTRA_CA_CERTS DENO_CERT "
    "AWS_CA_BUNDLE CARGO_HTTP_CAINFO"
)


class Mount(NamedTuple):
    option: str  # bubblewrap's
    source: str | None
    target: str


class View:
    def __init__(self, folder: Path, toolchains: Toolchains, shared: Mapping[str, Path], hidden: Sequence[Path]):
        """`shared` are our own read-only folders; `hidden` stay out of sight even where they lie under /usr."""
        self._folder, self._toolchains, self._shared, self._hidden = folder, toolchains, shared, hidden
        self.python, runtime = _guest_python()
        self._folders = [*toolchains.folders, *runtime]
        self._etc = [path for pattern in _ETC.split() for path in Path("/etc").glob(pattern) if _is_public(path)]
        self._copied: dict[Path, int] = {}
        for name, text in _MADE_UP.items():
            self._write(f"etc/{name}", text.encode())
        for name in ("etc/ssl/certs/ca-certificates.crt", "etc/ssl/cert.pem", "etc/pki/tls/certs/ca-bundle.crt"):
            if not (folder / name).is_symlink():
                self._make_folder(os.path.dirname(name))
                (folder / name).symlink_to(_CA)
        self._write("empty", b"")
        # A copy of the guest is readable whatever the owner's umask, and safe from an upgrade.
        package = Path(razzou_harness.__file__).parent
        for source in (package / "protect/scan.py", *(package / "sandbox/guest").glob("*.py")):
            self._write(f"lib/inside/{source.relative_to(package)}", source.read_bytes())
        self._compiling = None if (folder / _BYTECODE).exists() else self._compile_guest()

    def _compile_guest(self) -> subprocess.Popen[bytes] | None:
        """It can't keep its bytecode itself, and would compile it at each start. Importing it starts nothing."""
        code = "import sys; sys.path.append(sys.argv[1]); import inside.sandbox.guest.main"
        with suppress(OSError):
            command = [self.python, "-I", "-S", "-c", code, str(self._folder / "lib")]
            return subprocess.Popen(command, env={}, cwd="/", umask=0o022, stderr=subprocess.DEVNULL)
        return None

    def _make_folder(self, name: str) -> None:
        for folder in (*reversed(Path(name).parents), Path(name)):
            (self._folder / folder).mkdir(exist_ok=True)
            (self._folder / folder).chmod(0o755)

    def _write(self, name: str, content: bytes) -> None:
        file = self._folder / name
        if not file.exists() or file.read_bytes() != content:
            self._make_folder(os.path.dirname(name))
            write_atomically(file, content, 0o644)
            if file.suffix == ".py":
                shutil.rmtree(self._folder / _BYTECODE, ignore_errors=True)

    def _etc_mounts(self) -> Iterator[Mount]:
        """One folder of our own, since each mount slows the start: the host's files are copied into it."""
        yield Mount("--ro-bind", str(self._folder / "etc"), "/etc")
        for path in filter(Path.exists, self._etc):
            if self._copied.get(path) != (changed := path.stat().st_mtime_ns):
                self._copied[path] = changed
                if path.is_dir():
                    self._make_folder(str(path)[1:])
                else:
                    self._write(str(path)[1:], path.read_bytes())
            if path.is_dir():
                yield Mount("--ro-bind", str(path), str(path))

    def guest_command(self, control_fd: int) -> list[str]:
        if self._compiling:
            self._compiling.wait()
        code = f"import sys; sys.path.append('{_LIB}'); from inside.sandbox.guest.main import main; main({control_fd})"
        return [self.python, "-I", "-S", "-X", "utf8", "-c", code]

    def env(self) -> dict[str, str]:
        proxy = dict.fromkeys(("https_proxy", "http_proxy"), f"http://127.0.0.1:{PORT}")
        proxy["no_proxy"] = "localhost,127.0.0.1,::1"  # urllib would need [::1], on which httpx crashes
        return {
            **user.variables(_BIN, *self._toolchains.path),
            "NODE_USE_ENV_PROXY": "1",
            "YARN_HTTPS_PROXY": proxy["https_proxy"],  # Yarn 2 and later read no other
            **proxy,
            **{name.upper(): value for name, value in proxy.items()},
            **dict.fromkeys(_CA_VARIABLES.split(), _CA),
            **self._toolchains.env,
        }

    def mounts(self, home: Path, tmp: Path, programs: Mapping[str, Path]) -> list[Mount]:
        mounts = [Mount("--ro-bind", "/usr", "/usr"), Mount("--proc", None, "/proc"), Mount("--dev", None, "/dev")]
        mounts += [Mount("--bind", str(home), HOME), Mount("--bind", str(tmp), "/tmp")]
        mounts += [Mount("--symlink", "/tmp", "/var/tmp")]
        for top in ("/bin", "/sbin", "/lib", "/lib32", "/lib64"):
            if os.path.islink(top):
                mounts.append(Mount("--symlink", os.readlink(top), top))
            elif os.path.isdir(top):
                mounts.append(Mount("--ro-bind", top, top))
        mounts += self._etc_mounts()
        shared = {**self._shared, _LIB: self._folder / "lib"}
        shared |= {f"{_BIN}/{name}": file for name, file in {**self._toolchains.programs, **programs}.items()}
        mounts += [Mount("--ro-bind", str(source), target) for target, source in shared.items()]
        shown = [folder for folder in self._folders if folder.exists()]
        covered = [path for path in self._hidden if path.is_dir() and _inside(path, [Path("/usr"), *shown])]
        # Outer paths first, so that a toolchain in a hidden home shows, and a project in a toolchain doesn't.
        for path in sorted({*shown, *covered}):
            mounts.append(
                Mount("--tmpfs", None, str(path)) if path in covered else Mount("--ro-bind", *[str(path)] * 2)
            )
        secrets = [file for file in self._toolchains.blanked() if not _inside(file, covered) or _inside(file, shown)]
        return mounts + [Mount("--ro-bind", str(self._folder / "empty"), str(file)) for file in secrets]


def _inside(path: Path, folders: Sequence[Path]) -> bool:
    """`is_relative_to` is ten times slower, and this runs for each sandbox."""
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)


def _guest_python() -> tuple[str, list[Path]]:
    """The system's Python if it is new enough, else our own, with the folders that it needs."""
    system = os.path.realpath("/usr/bin/python3")
    if (version := re.fullmatch(r"/usr/bin/python3\.(\d+)", system)) and int(version[1]) >= 9:
        return system, []
    own = Path(sys.executable).resolve()
    return str(own), [own, Path(sys.base_prefix).resolve() / "lib"]


def _is_public(path: Path) -> bool:
    return path.exists() and bool(path.stat().st_mode & 0o004)
