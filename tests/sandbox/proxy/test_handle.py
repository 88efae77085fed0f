import os
import select
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from razzou_harness.processes import send_signal
from razzou_harness.sandbox.local.proxy.handle import Proxy
from razzou_harness.sandbox.local.proxy.state import State

ENSURE = """
import pathlib, sys
from razzou_harness.sandbox.local.proxy.handle import Proxy
Proxy(pathlib.Path(sys.argv[1])).ensure()
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / ("deeper-than-a-socket-path-" * 5)


@pytest.fixture
def proxy(folder):
    proxy = Proxy(folder)
    yield proxy
    proxy.stop()


def pid_of(proxy):
    return State(proxy.public.parent).recorded_process()[0]


def ends(pidfd):
    with open(pidfd, "rb") as process:
        return bool(select.select([process], [], [], 30)[0])


def test_the_proxy_outlives_its_starter_and_is_adopted(proxy, folder, make_sandbox, upstream):
    # Returning at all shows that the proxy kept none of the starter's pipes.
    env = {"SSL_CERT_FILE": upstream.ca_file, "PYTHONPATH": os.environ.get("PYTHONPATH", ""), "UNRELATED": "1"}
    subprocess.run([sys.executable, "-c", ENSURE, folder], env=env, capture_output=True, check=True)
    pid = pid_of(proxy)
    proxy.ensure()
    assert pid_of(proxy) == pid == os.getsid(pid)
    sandbox = make_sandbox(proxy)
    sandbox.regrant(routes={"read.test": {"url": upstream.url, "ca": None}})
    assert sandbox.http.get("https://read.test/").status_code == 200
    assert b"UNRELATED" not in Path(f"/proc/{pid}/environ").read_bytes()
    assert os.readlink(f"/proc/{pid}/cwd") == "/"


def test_sandboxes_see_only_the_socket_and_the_certificate(shared_proxy):
    public = shared_proxy.public
    modes = {path.name: path.stat().st_mode & 0o777 for path in (public.parent, public, *public.iterdir())}
    assert modes == {"state": 0o700, "public": 0o755, "proxy.sock": 0o666, "ca.pem": 0o644}
    assert "PRIVATE" not in (public / "ca.pem").read_text()


def test_a_killed_proxy_is_replaced_and_running_sandboxes_carry_on(proxy, make_sandbox):
    proxy.ensure()
    sandbox, bound = make_sandbox(proxy), proxy.public.stat().st_ino
    process = proxy.open()
    send_signal(process, signal.SIGKILL)
    assert ends(process)
    assert proxy.open() is None
    proxy.ensure()
    assert sandbox.http.get("https://read.test/").status_code == 200
    assert proxy.public.stat().st_ino == bound


def test_racing_starts_make_one_proxy_and_stop_ends_it(proxy, folder):
    def start(_):
        Proxy(folder).ensure()
        return pid_of(proxy)

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(start, range(4)))) == 1
    process = proxy.open()
    proxy.stop()
    assert proxy.open() is None
    assert ends(process)


def test_the_proxy_ends_when_its_folder_is_deleted(proxy, folder):
    proxy.ensure()
    process = proxy.open()
    shutil.rmtree(folder)
    assert ends(process)


def test_an_unexpected_error_closes_the_connection_and_is_logged_without_its_message(proxy, folder, make_sandbox):
    proxy.ensure()
    sandbox = make_sandbox(proxy)
    sandbox.regrant(routes={"read.test": {"url": "http://127.0.0.1:confidential", "ca": None}})
    with pytest.raises(httpx.TransportError):
        sandbox.http.get("https://read.test/")
    sandbox.regrant()
    assert sandbox.http.get("https://read.test/").status_code == 200
    assert "ValueError" in (folder / "proxy.log").read_text()
    assert "confidential" not in (folder / "proxy.log").read_text()


def test_neither_side_imports_cryptography_until_it_is_needed():
    package = "razzou_harness.sandbox.local.proxy"
    code = f"import sys, {package}.handle, {package}.server; print({{'cryptography', 'pydantic'}} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
