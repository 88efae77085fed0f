"""The embedded driver alone, with blocking calls."""

import asyncio
import os
from pathlib import Path

from razzou_harness.design.config import Config
from razzou_harness.network.policy import build_access
from razzou_harness.network.registries import Registries
from razzou_harness.sandbox.driver import Process, SandboxSpec
from razzou_harness.sandbox.local.driver import Host, LocalDriver
from razzou_harness.sandbox.local.keys import KeyFiles
from razzou_harness.sandbox.local.toolchains import find_toolchains
from tests.support.designs import config

NAME = "chk-test"


class NoCommits:
    def __init__(self, folder):
        self.landed_objects = folder / "objects"
        self.landed_objects.mkdir(exist_ok=True)


class Box:
    def __init__(self, folder, *, routes=None, home=None, path=None, registries=None, hidden=(), **settings):
        home = home or Path.home()
        toolchains = find_toolchains(home, {"PATH": path or os.environ["PATH"]}, [])
        self._host = Host(folder / "state", KeyFiles(folder / "keys"), toolchains, routes or {}, hidden, Path)
        self._commits, self._runner = NoCommits(folder), asyncio.Runner()
        self._access = build_access(
            Config.model_validate(config(**settings)), "checks", "p", registries or Registries(), None
        )

    def __enter__(self):
        self.adopt()
        self.call(self.driver.create(SandboxSpec(NAME, self._access)))
        return self

    def __exit__(self, *_):
        self.call(self.driver.delete(NAME))
        self.call(self.driver.close())
        self._runner.close()

    def adopt(self):
        """As a new daemon would."""
        self.driver = LocalDriver(self._host, self._commits)
        self.call(self.driver.open())

    def call(self, coroutine):
        return self._runner.run(coroutine)

    def run(self, script, timeout=120, **more):
        return self.call(self.driver.exec(NAME, Process(("bash", "-c", script), timeout, **more)))

    def output(self, script):
        end = self.run(script)
        assert end.code == 0, end.tail
        return end.tail.strip()

    def follow(self, offset=0):
        async def read():
            *chunks, end = [item async for item in self.driver.follow(NAME, offset)]
            return b"".join(chunks), end

        return self.call(read())

    def refused(self):
        return [refusal.target for refusal in self.call(self.driver.refusals(NAME))]
