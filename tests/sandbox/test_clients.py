"""Real clients, in a real sandbox, through the real proxy."""

import base64
import hashlib
import io
import json
import os
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pip
import pytest

from razzou_harness.network.registries import Registries
from tests.support.sandbox import NAME, Box
from tests.support.upstream import Response, Upstream

pytestmark = pytest.mark.sandbox


def test_curl_reads_listed_hosts_and_writes_only_to_apis(tmp_path):
    network = {"extraHosts": ["docs.test"], "apis": [{"host": "api.test"}]}
    with Upstream(lambda request: Response(body=request.method.encode()), tls_folder=tmp_path) as server:
        routes = dict.fromkeys(("docs.test", "api.test", "unlisted.test"), server.route)
        with Box(tmp_path, routes=routes, network=network) as box:
            assert box.output("curl -sf https://docs.test/; curl -sf -X DELETE https://api.test/") == "GETDELETE"
            assert "policy_denied" in box.output("curl -s -d x https://docs.test/form")
            assert box.run("curl -sf https://unlisted.test/ || curl -sf http://docs.test/").code != 0
            assert {"POST docs.test/form", "unlisted.test:443"} < set(box.refused())
    assert len(server.requests) == 2


def test_git_fetches_and_cannot_push(tmp_path):
    repository = tmp_path / "served/org/lib.git"
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    setup = "git init -q -b main . && git config http.receivepack true"
    setup += " && git -c user.name=a -c user.email=a@a.test commit -q --allow-empty -m Served"
    repository.mkdir(parents=True)
    subprocess.run(setup, shell=True, cwd=repository, env=env, check=True)

    def backend(request):
        cgi = {
            "GIT_PROJECT_ROOT": str(tmp_path / "served"),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.target.partition("?")[2],
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        }
        reply = subprocess.run(["git", "http-backend"], env=env | cgi, input=request.body, capture_output=True).stdout
        head, _, body = reply.partition(b"\r\n\r\n")
        return Response(headers=dict(line.split(": ", 1) for line in head.decode().split("\r\n")), body=body)

    with (
        Upstream(backend) as server,
        Box(tmp_path, routes={"github.com": server.route}, network={"bundles": ["core"]}) as box,
    ):
        assert box.output("git clone -q https://github.com/org/lib.git && git -C lib log --format=%s") == "Served"
        pushed = box.run("cd lib && git commit -q --allow-empty -m New && git push origin HEAD:other")
        assert (pushed.code != 0, "403" in pushed.tail) == (True, True)
    assert not any(request.path.endswith("git-receive-pack") for request in server.requests)


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def test_pip_installs_from_the_machines_registry(tmp_path):
    info = {
        "METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    wheel = zipped({"tiny.py": "print('tiny works')", **{f"tiny-1.0.dist-info/{k}": v for k, v in info.items()}})
    pages = {
        "/simple/tiny/": Response(
            headers={"Content-Type": "text/html"}, body=b'<a href="/tiny-1.0-py3-none-any.whl">w</a>'
        ),
        "/tiny-1.0-py3-none-any.whl": Response(body=wheel),
    }
    # Not every system's Python has pip, so ours goes in as an archive.
    source = Path(pip.__file__).parent
    archive = zipped(
        {
            str(f.relative_to(source.parent)): f.read_bytes()
            for f in source.rglob("*")
            if f.is_file() and f.suffix != ".pyc"
        }
    )
    registries = Registries(pip_index="https://wheels.test/simple")
    with (
        Upstream(lambda request: pages.get(request.path, Response(404))) as server,
        Box(
            tmp_path, routes={"wheels.test": server.route}, registries=registries, network={"bundles": ["python"]}
        ) as box,
    ):
        box.call(box.driver.put(NAME, "/tmp/pip.zip", archive))
        install = "python3 /tmp/pip.zip/pip install -q --disable-pip-version-check --target . tiny"
        assert box.output(f"{install} && python3 -m tiny").endswith("tiny works")


@pytest.mark.npm
def test_npm_installs_a_scoped_package_and_cannot_publish(tmp_path):
    manifest, data = {"name": "@org/tiny", "version": "1.0.0"}, io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, text in {"package.json": json.dumps(manifest), "index.js": "console.log('tiny works')"}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(data.getvalue()).digest()).decode()
    version = manifest | {"dist": {"tarball": "https://modules.test/tiny.tgz", "integrity": integrity}}
    document = {"name": "@org/tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    pages = {"/@org%2ftiny": Response(body=json.dumps(document).encode()), "/tiny.tgz": Response(body=data.getvalue())}
    registries = Registries(npm_registry="https://modules.test/")
    with (
        Upstream(lambda request: pages.get(request.path.lower(), Response(404))) as server,
        Box(
            tmp_path, routes={"modules.test": server.route}, registries=registries, network={"bundles": ["node"]}
        ) as box,
    ):
        assert "tiny works" in box.output(
            "npm init -y >/dev/null && npm install @org/tiny && node node_modules/@org/tiny"
        )
        assert "403" in box.run("npm publish --//modules.test/:_authToken=made-up").tail
        assert box.refused() == ["PUT modules.test/work"]
    assert {request.method for request in server.requests} == {"GET"}
