"""What only a gateway can do to a driver."""

import asyncio
from dataclasses import replace

import pytest
from grpc import StatusCode

from razzou_harness.core.records import Caps
from razzou_harness.sandbox import tools
from razzou_harness.sandbox.driver import NeedsRepair, Process, SandboxError, SandboxGone, SandboxSpec, Unreachable
from razzou_harness.sandbox.openshell import driver, lifecycle, processes
from tests.support.owner import eventually
from tests.support.sandbox import gateway_box

pytestmark = pytest.mark.sandbox
COUNTING = "for n in 1 2 3; do echo $n; until [ -e $n ]; do sleep 0.02; done; done"


@pytest.fixture
def gateway(start_gateway):
    return start_gateway()


@pytest.fixture
def unmade(gateway, tmp_path):
    yield (box := gateway_box(tmp_path))
    box.close()


@pytest.fixture
def box(unmade):
    unmade.create()
    return unmade


def start(box, script, timeout=120):
    box.call(box.driver.start(box.name, Process(("bash", "-c", script), timeout, grace_sec=0.1)))


def test_caps_reach_the_gateway_and_every_exec_has_a_time_limit_and_shows_it_nothing(unmade, gateway):
    unmade.spec = {"caps": Caps(cpus=1.5, memory_mib=2048, processes=500)}
    unmade.access = replace(unmade.access, env={"SETTING": "two\nlines"})
    unmade.create()
    assert (
        unmade.run('echo "$SETTING $OWN" # private-words', env={"OWN": "private-value"}).tail
        == "two\nlines private-value\n"
    )
    assert unmade.call(unmade.driver.inspect(unmade.name)).caps == Caps(cpus=1.5, memory_mib=2048)
    (main,) = (request.spec for rpc, request in gateway.calls if rpc == "CreateSandbox")
    assert main.tty and "--noprofile" in main.command  # with no terminal, or by an agent's profile, it would exit
    execs = [request for rpc, request in gateway.calls if rpc == "ExecSandbox"]
    assert all(request.execution_timeout.seconds and request.no_login_shell for request in execs)
    assert not any("private" in str([*request.command, *request.environment.values()]) for request in execs)


def test_a_stream_that_is_cut_or_a_gateway_that_restarts_loses_and_repeats_no_output(box, gateway, monkeypatch):
    monkeypatch.setattr(processes, "FOLLOW_SEC", 0.2)
    troubles = iter((gateway.drop_streams, gateway.restart, lambda: None))
    start(box, COUNTING)

    async def follow():
        items = []
        async for item in box.driver.follow(box.name, 0):
            items.append(item)
            if isinstance(item, bytes):
                await asyncio.to_thread(next(troubles))
                await box.driver.put(box.name, f"/sandbox/work/{item.decode().strip()}", b"")
        return items

    *output, end = box.call(follow())
    assert (output, end.code) == ([b"1\n", b"2\n", b"3\n"], 0)


def test_a_call_that_waits_through_several_streams_is_reported_once(box, gateway, monkeypatch):
    monkeypatch.setattr(processes, "FOLLOW_SEC", 0.05)
    box.start_with_tools(f"{tools.PROGRAM} slow & until [ -e heard ]; do sleep 0.02; done; sleep 0.7")

    async def answer(call):
        await box.driver.put(box.name, "/sandbox/work/heard", b"")
        gateway.calls.clear()

    calls, _, end = box.serve(answer)
    assert (len(calls), end.code, any(rpc == "ExecSandbox" for rpc, _ in gateway.calls)) == (1, 0, True)


def test_a_gateway_that_is_down_is_never_taken_for_a_sandbox_that_is_gone(box, gateway):
    start(box, "echo done")
    gateway.stop()
    with pytest.raises(Unreachable):
        box.follow()
    gateway.start()
    assert box.follow()[0] == b"done\n"


def test_a_command_whose_stream_is_cut_has_no_result_and_is_not_run_twice(box, gateway):
    gateway.fail_next("ExecSandbox", StatusCode.UNAVAILABLE, after=True)
    with pytest.raises(Unreachable):
        box.run("echo ran >> runs")
    assert eventually(lambda: box.run("cat runs 2>/dev/null").tail) == "ran\n"


def test_a_start_or_a_file_whose_reply_was_lost_happens_once(box, gateway):
    gateway.fail_next("ExecSandbox", StatusCode.UNAVAILABLE, after=True)
    start(box, "echo ran >> runs")
    box.follow()
    gateway.fail_next("ExecSandbox", StatusCode.UNAVAILABLE, after=True)
    box.call(box.driver.put(box.name, "/sandbox/work/file", b"text"))
    assert box.output("sleep 0.3; cat *") == "textran"


def test_a_file_that_is_damaged_on_its_way_in_or_out_is_refused(box, monkeypatch):
    guest = box.driver._guest
    box.output("echo old > file")
    once = guest.once

    async def lossy(name, request, body, *more):
        reply = await once(name, request, body[:-1], *more)
        return reply._replace(out=reply.out[:-1])

    with monkeypatch.context() as patch:
        patch.setattr(guest, "once", lossy)
        for move in (
            box.driver.put(box.name, "/sandbox/work/file", b"new"),
            box.driver.get(box.name, "/sandbox/work/file", 9),
        ):
            with pytest.raises(SandboxError, match="arrived damaged"):
                box.call(move)
    assert box.output("cat *") == "old"


@pytest.mark.parametrize("error", [None, "GatewayUnreachable", "MainProcessFailed"])
def test_after_a_reboot_a_finished_agents_work_is_still_there(box, gateway, error):
    start(box, "echo work > file; echo exit > ~/.profile; echo done")
    box.follow()
    gateway.reboot(error)
    output, end = box.follow()
    assert (output, end.cut, box.output("cat file")) == (b"done\n", False, "work")


@pytest.mark.parametrize("error", ["OOMKilled", "ContainerStopped"])
def test_a_sandbox_that_the_gateway_will_not_start_again_is_gone(box, gateway, monkeypatch, error):
    monkeypatch.setattr(lifecycle, "RECOVERY_SEC", 0.2)
    start(box, "sleep 600")
    gateway.reboot(error)
    with pytest.raises(SandboxGone, match=error):
        box.follow()


@pytest.mark.parametrize("orderly", [False, True])
def test_an_agent_that_was_stopped_with_its_sandbox_is_cut_and_its_files_are_there(box, gateway, orderly):
    start(box, "echo work > file; exec sleep 600")
    eventually(lambda: box.run("test -s file").code == 0)
    gateway.engine.terminate() if orderly else gateway.reboot()
    assert (box.follow()[1].cut, box.output("cat file")) == (True, "work")


def test_a_sandbox_that_was_restarted_runs_no_further_check(box, gateway):
    """The servers that init.sh started are gone, so the check would fail through no fault of the work."""
    gateway.reboot()
    box.call(box.driver.scan(box.name, "x"))
    with pytest.raises(Unreachable, match="restarted"):
        box.run("true")
    start(box, "touch ran")
    assert (box.follow()[1].cut, box.output("ls")) == (True, "")


def test_an_agent_that_sends_term_to_its_guest_still_times_out(box):
    start(box, "kill $PPID; sleep 600", timeout=0.5)
    end = box.follow()[1]
    assert (end.timed_out, end.cut) == (True, False)


def test_an_agent_that_kills_its_guest_does_not_work_on(box):
    start(box, "until [ -s ~/.harness/agent/group ]; do sleep 0.02; done; kill -9 $PPID; exec -a left-over sleep 600")
    assert box.follow()[1].cut
    eventually(lambda: box.run("grep -qs 'left-ove[r]' /proc/*/cmdline").code)


def test_a_check_that_was_ended_with_its_sandbox_has_no_result(box, gateway, monkeypatch):
    once = box.driver._guest.once

    async def then_stop(*arguments, **options):
        reply = await once(*arguments, **options)
        await asyncio.to_thread(gateway.reboot)
        return reply

    monkeypatch.setattr(box.driver._guest, "once", then_stop)
    with pytest.raises(SandboxError, match="not ready"):
        box.run("kill $$")


def test_an_agent_that_stops_its_guest_is_still_held_to_its_deadline(box, monkeypatch):
    start(box, "kill -STOP $PPID; touch stopped; sleep 600", timeout=3)
    eventually(lambda: box.run("test -e stopped").code == 0)
    monkeypatch.setattr(processes, "FOLLOW_SEC", 0.2)
    record, overdue = box.driver._records.read(box.name, "agent"), box.driver._processes._overdue
    with monkeypatch.context() as asleep:
        asleep.setattr(processes.time, "time", lambda: 4e9)
        assert not overdue(box.name)
    box.driver._records.write(box.name, "agent", {"began": 1e12, "seconds": 1e11})  # from before a reboot
    assert (overdue(box.name), box.driver._records.read(box.name, "agent")["began"]) == (False, 0)
    box.driver._records.write(box.name, "agent", record | {"seconds": record["seconds"] - 3600})
    assert box.follow()[1].timed_out


def test_a_command_and_an_agents_orphan_each_have_an_ancestor_that_the_policy_lets_out(box):
    walk = "p=$$; while p=$(awk '/^PPid/ {print $2}' /proc/$p/status); [ $p -gt 1 ]; do readlink /proc/$p/exe; done"
    box.call(box.driver.put(box.name, "/sandbox/work/walk", f"sleep 0.3; {walk}; echo end".encode()))
    start(box, "(sh walk > orphan &); until grep -qs end orphan; do sleep 0.05; done")
    box.follow()
    assert "/usr/bin/bash" in box.output("cat orphan").split()
    assert "/usr/bin/bash" in box.call(box.driver.exec(box.name, Process(("sh", "walk"), 60))).tail.split()


def test_refusals_are_read_before_they_scroll_out_of_the_log(unmade, gateway, monkeypatch, tmp_path):
    monkeypatch.setattr(driver, "READ_LOGS_SEC", 0.05)
    unmade.create()
    tally = tmp_path / "state/openshell" / unmade.name / "refusals.json"
    eventually(lambda: unmade.run("[ -e once ] || curl -s https://early.test/; touch once") and tally.exists())
    eventually(lambda: unmade.run("true") and any("since_time" in str(request) for _, request in gateway.calls))
    gateway.restart()
    assert unmade.refused() == ["early.test:443"]


def test_a_create_whose_reply_was_lost_is_adopted_and_another_machines_sandbox_is_not(unmade, gateway, tmp_path):
    gateway.fail_next("CreateSandbox", StatusCode.UNAVAILABLE, after=True)
    unmade.create()
    (tmp_path / "elsewhere").mkdir()
    other = gateway_box(tmp_path / "elsewhere")
    assert other.call(other.driver.list()) == []
    with pytest.raises(SandboxError, match="isn't ours"):
        other.create()
    other.close()
    assert unmade.output("echo alive") == "alive"


def test_sandboxes_are_found_by_label_past_the_first_page_and_a_slow_deletion_is_awaited(unmade, gateway):
    gateway.page_size, gateway.deletion_sec, names = 2, 0.2, ["chk-1", "chk-2", "chk-3"]
    for name in names:
        unmade.call(unmade.driver.create(SandboxSpec(name, unmade.access)))
        unmade.driver._records.remove(name)
    assert unmade.call(unmade.driver.list()) == names
    gateway.sandboxes["chk-2"].metadata.labels["harness.project"] = "another"
    for name in names:
        unmade.call(unmade.driver.delete(name))
    assert list(gateway.sandboxes) == ["chk-2"]


@pytest.mark.parametrize(
    ("spec", "switches", "said"),
    [
        ({"image": "absent:1"}, {}, "can't get the image absent:1(.|\n)*harness doctor --build-images"),
        ({"programs": ("absent",)}, {}, "has no `absent`"),
        ({}, {"supervisor_rejects": "a bad rule"}, "rejected the sandbox's policy.*a bad rule"),
    ],
)
def test_a_sandbox_that_cannot_work_is_named_at_once_with_its_fix(unmade, gateway, spec, switches, said):
    vars(gateway).update(switches)
    unmade.spec = spec
    with pytest.raises(NeedsRepair, match=said):
        unmade.create()


def test_a_policy_that_the_gateway_refuses_is_named(unmade):
    group = {"endpoints": [{"host": "*.com", "port": 443}], "binaries": [{"path": "/usr/bin/bash"}]}
    unmade.access = replace(unmade.access, policy=unmade.access.policy | {"network_policies": {"wide": group}})
    with pytest.raises(NeedsRepair, match=r"refused a sandbox.*\*\.com"):
        unmade.create()


def test_a_global_policy_that_would_replace_ours_is_refused(box, gateway):
    gateway.global_policy = gateway.sandboxes[box.name].spec.policy
    box.name = "chk-second"
    with pytest.raises(NeedsRepair, match="global policy"):
        box.create()
