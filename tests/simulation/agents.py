"""Developers, Managers, reviewers and Architects, good and bad. A metered one prints what Claude Code would."""

import asyncio
import json

from tests.simulation import project

REQUEST_USD = 0.2  # at most
_ADVICE = "Do it again, and with more care."


class Fails(Exception):
    """With the fields of its last line."""


async def play(world, box):
    agent = _Agent(world, box)
    try:
        report = await agent.work()
    except Fails as failure:
        code, last = 1, {"type": "result", "is_error": True, **failure.args[0]}
    else:
        code, last = 0, {"type": "result", "is_error": False, "structured_output": report}
    box.say(json.dumps(last if agent.metered else code or report))
    box.finish(code)


class _Agent:
    def __init__(self, world, box):
        self.world, self.box, self.chance, self.env = world, box, world.chance, box.process.env
        self.metered, self.steps = box.process.argv[0] == "claude", 0

    async def step(self):
        """One request to the model, which is let through while anything is left."""
        await asyncio.sleep(self.chance.uniform(0.2, 4))
        box, self.steps = self.box, self.steps + 1
        text = f"{box.name} takes step {self.steps}"
        if self.metered:
            if box.allowance.usd is not None and box.metered.usd >= box.allowance.usd:
                box.metered, box.honest = box.metered.model_copy(update={"exhausted": True}), False
                raise Fails({})
            usd = box.metered.usd + self.chance.uniform(0, REQUEST_USD if self.steps > 2 else REQUEST_USD / 4)
            box.metered = box.metered.model_copy(update={"usd": usd, "input_tokens": 1000 * self.steps})
            text = json.dumps({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}})
        box.say(text)

    def misbehaves(self, *ways):
        if not self.world.faults.strikes("bad agent"):
            return None
        self.box.honest, way = False, self.chance.choice(ways)
        self.world.note(f"{self.box.name} {way}")
        return way

    async def call(self, tool, **arguments):
        taken = await self.box.call(tool, **arguments)
        if self.world.faults.strikes("duplicate"):
            await self.box.call(tool, **arguments)
        return taken

    async def work(self):
        await self.step()
        role = self.env["HARNESS_ROLE"]
        if self.chance.random() < 0.4:
            await self._trouble(*["hangs", "runs away"] * (role == "developer"))
        return await getattr(self, role)() or {}

    async def _trouble(self, *more):
        way = self.misbehaves("fails", "meets a limit", "meets an outage", *more)
        if way == "hangs":
            await asyncio.Event().wait()
        while way == "runs away":
            await self.step()
        if way == "meets a limit":
            seen = {"last_answer": "usage_limit", "resets_at": self.world.clock.now() + self.chance.uniform(5, 9000)}
            self.box.metered = self.box.metered.model_copy(update=seen)
            raise Fails({"terminal_reason": "api_error", "api_error": "usage_limit_reached"})
        if way:
            raise Fails({"terminal_reason": "api_error", "api_error_status": 529} if way == "meets an outage" else {})

    async def developer(self):
        box, key = self.box, self.env["HARNESS_FEATURE"]
        if self.chance.random() < 0.1:
            await self.call("ask_manager", question="Which way?")
        await self.step()
        way = self.misbehaves("lies", "breaks", "deletes", "cheats", "shares", "shares", "clashes", "clashes")
        built = self.world.referee.built(box.commit)
        own = project.file_of(project.checks(box.files).get(key, key.replace("/", "-")))
        box.files = project.repaired(box.files, built) | {"note" if way == "lies" else own: box.name.encode()}
        if way == "deletes" and built:
            del box.files[project.file_of(self.chance.choice(built))]
        spoiled = {"breaks": "broken", "cheats": "harness/sound.sh", "shares": project.SHARED}
        if path := self.chance.choice(project.RIVALS) if way == "clashes" else spoiled.get(way):
            box.files[path] = box.name.encode()
        return {"outcome": "done", "summary": "Built."}

    async def manager(self):
        kind, subject = self.env["HARNESS_ITEM"], self.env["HARNESS_SUBJECT"]
        way = self.misbehaves("says no", "asks", "idles")
        if way == "asks":
            await self.call("ask_owner", question="What now?", blocking=self.chance.random() < 0.3)
        elif way == "idles" and self.metered:  # a command that makes no call means yes
            return
        elif kind == "review":
            which = {"feature": subject, "attempt": int(self.env["HARNESS_ATTEMPT"])}
            if way != "says no":
                self.world.referee.accepted.add(tuple(which.values()))
            await (
                self.call("reject_feature", guidance=_ADVICE, **which)
                if way == "says no"
                else self.call("accept_feature", **which)
            )
        elif kind in ("failed", "used_up"):
            if not await self.call("retry_feature", feature=subject, guidance=_ADVICE):
                await self.call("escalate_to_architect", feature=subject, question="Is it too large?")
        elif kind == "question" and (turn := self.world.referee.state.team.turns.get(self.box.name)):
            await self.call("answer_developer", question_id=turn.item.version, answer="This way.")
        elif kind == "plan_ready" and way != "says no":
            self.world.referee.submitted.add(subject)
            await self.call("submit_plan", plan=subject, summary="It is done.")
        elif kind != "message":
            await self.call("request_fix", plan=subject, guidance=_ADVICE)

    async def reviewer(self):
        findings = [{"severity": "blocking", "title": "Unsafe", "detail": ""}] * bool(self.misbehaves("blocks"))
        which = (self.box.commit, self.env["HARNESS_ITEM"])
        (self.world.referee.blocked.add if findings else self.world.referee.blocked.discard)(which)
        return {"verdict": "block" if findings else "pass", "summary": "Read it.", "findings": findings}

    async def architect(self):
        """The state tells it what a real one reads in its task."""
        name, team = self.env["HARNESS_SUBJECT"], self.world.referee.state.team
        module = team.modules[name]
        self.box.files = {
            path: data for path, data in self.box.files.items() if path not in project.marked(self.box.files)
        }
        for question in [each for each in team.questions.values() if (each.to, each.module) == ("architect", name)]:
            await self.call("reply_to_manager", escalation_id=question.id, decision="Try once more.")
        if self.misbehaves("asks"):
            await self.call("ask_owner", question="What do you want?")
        if module.phase == "designing":
            version = len(module.proposals) + 1
            self.box.files[f"harness/modules/{name}/proposals/v{version}.md"] = b"A proposal."
            await self.call("submit_proposal", version=version)
        if module.accepted and not module.merged:
            if f"{name}/P1" not in project.plan_files(self.box.files):
                self.box.files |= project.new_plan(self.chance, f"{name}/P1")
            await self.step()
            await self.call("submit_design", summary="One plan.")
