"""The transport that starts an agent in a sandbox like its role's, apart from the daemon's."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass

from razzou_harness.agents.contract import Agent, Launch
from razzou_harness.api.project import Project
from razzou_harness.core.records import Metered
from razzou_harness.design.config import Config, Player
from razzou_harness.machine.drivers import Drivers
from razzou_harness.machine.players import Role
from razzou_harness.machine.sandboxes.lifetime import Sandboxes, turn
from razzou_harness.machine.tryout import GRACE_SEC
from razzou_harness.network.policy import build_access, model_provider
from razzou_harness.network.registries import discover_registries
from razzou_harness.sandbox import tools
from razzou_harness.sandbox.driver import Allowance, Call, Driver, Exit, NeedsRepair, Process, SandboxError
from razzou_harness.sandbox.images import image_of

_EMPTY_CHECKOUT = "git init -q --template= -b work && git commit -q --allow-empty -m Start"


class KeyMissing(NeedsRepair):
    exit_status = 3


@dataclass(frozen=True)
class InSandbox:
    driver: Driver
    name: str
    env: dict[str, str]  # wins over the agent's own
    answer: Callable[[Call], tuple[bool, str]] = lambda _: (False, "There are no tools here.")

    async def start(self, launch: Launch, prompt: bytes, seconds: float) -> None:
        for path, content in launch.files.items():
            await self.driver.put(self.name, path, content)
        await self.driver.start(self.name, Process(launch.argv, seconds, launch.env | self.env, prompt, GRACE_SEC))

    async def follow(self) -> AsyncGenerator[bytes | Exit]:
        async with aclosing(self.driver.follow(self.name, 0)) as stream:
            async for item in stream:
                if isinstance(item, Call):
                    await tools.reply(self.driver, self.name, item.id, *self.answer(item))
                else:
                    yield item

    async def stop(self) -> None:
        await self.driver.stop(self.name)

    async def metered(self) -> Metered:
        return await self.driver.metered(self.name)


@asynccontextmanager
async def in_sandbox(
    project: Project, config: Config, agent: Agent, player: Player, note: Callable[[str], None], role: Role
) -> AsyncIterator[InSandbox]:
    drivers = Drivers(project, scope="agents")
    async with turn(drivers.folder, lambda: note("Waiting for this project's other `harness agents` to end.")):
        driver = drivers.build(drivers.kind(config), agents=[agent])
        sandboxes = Sandboxes(driver, image_of(config))
        try:
            await sandboxes.open()
            stored = {(key.provider, key.host) for key in await driver.keys.list()}
            if (host := agent.model_host) and (model_provider(config.sandbox, host).name, host) not in stored:
                raise KeyMissing(f"No key is stored for {host}.", f"harness keys set {host}")
            if config.aws and config.aws.provider not in dict(stored):  # the sandbox would be refused for it
                config = config.model_copy(update={"aws": None})
            registries = discover_registries(drivers.folders.cache)
            access = build_access(config, role, project.key(config.project.name), registries, host)
            name = await sandboxes.start("run", access, (agent.binary,) if agent.binary else ())
            if (end := await driver.exec(name, Process(("sh", "-c", _EMPTY_CHECKOUT), 60))).code:
                raise SandboxError(f"git made no checkout in the sandbox: {end.tail}")
            spend = config.spend
            await driver.allow(name, Allowance(spend.attempt_usd, player.model, spend.prices, agent.figures))
            yield InSandbox(driver, name, config.sandbox.env | {"HARNESS_ROLE": role})
        finally:
            await sandboxes.close()
            if sandboxes.left:
                note(f"warning: the sandbox {sandboxes.left[0]} could not be deleted. The next run tries again.")
