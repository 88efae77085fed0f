"""What every driver must do. `live` is the same against the user's real gateway: `scripts/test --live`."""

import asyncio
import hashlib
import json
import random
import secrets
from contextlib import aclosing
from dataclasses import replace

import pytest

from razzou_harness.core.records import Caps, Figures, Metered
from razzou_harness.network.policy import BINARIES, THIS_MACHINE, Provider
from razzou_harness.sandbox import tools
from razzou_harness.sandbox.driver import CALL_BYTES, Allowance, Call, CheckoutFailed, Process, SandboxGone, StoredKey
from razzou_harness.sandbox.guest.calls import FOLDER, MOST_WAITING
from tests.support.owner import eventually
from tests.support.sandbox import Box, gateway_box, live_box
from tests.support.upstream import Upstream

KINDS = [
    pytest.param("local", marks=pytest.mark.sandbox),
    pytest.param("openshell", marks=pytest.mark.sandbox),
    pytest.param("live", marks=[pytest.mark.live, pytest.mark.timeout(1800)]),
]


@pytest.fixture(params=KINDS)
def unmade(request, tmp_path):
    """A driver whose sandbox is created by entering it."""
    if request.param == "openshell":
        request.getfixturevalue("start_gateway")()
    return {"local": Box, "openshell": gateway_box, "live": live_box}[request.param](tmp_path)


@pytest.fixture
def box(unmade):
    with unmade:
        yield unmade


def test_exit_statuses_come_from_the_process_itself(box):
    assert [box.run(script).code for script in ("true", "exit 3", "kill -9 $$", "yes | head -1")] == [0, 3, 137, 0]
    missing = box.call(box.driver.exec(box.name, Process(["no-such-program"], 5)))
    assert (missing.code, "no-such-program" in missing.tail) == (127, True)


def test_a_process_that_ignores_term_is_killed_after_the_grace(box):
    end = box.run("trap '' TERM; sleep 600", timeout=2, grace_sec=0.1)
    assert (end.code, end.timed_out) == (137, True)


def test_a_server_left_by_a_command_neither_holds_it_open_nor_dies_of_its_output(box):
    box.run("(until [ -e go ]; do sleep 0.02; done; yes | head -c 1000000 && touch survived) &")
    assert box.run("touch go; until [ -e survived ]; do sleep 0.02; done", timeout=60).code == 0


def test_a_flood_of_output_keeps_only_its_end(box):
    end = box.run("head -c 50000000 /dev/zero | tr '\\0' x; echo last >/dev/stderr")
    assert (len(end.tail) < 20_000, end.tail.endswith("xlast\n")) == (True, True)


def test_an_agent_starts_once_and_a_later_driver_follows_it_from_an_offset(box):
    agent = Process(("sh", "-c", "echo run >> runs; cat; echo oops >&2; exit 4"), 60, stdin=b"0123456789")
    box.call(box.driver.start(box.name, agent))
    box.adopt()
    box.call(box.driver.start(box.name, agent))
    output, end = box.follow(offset=4)
    assert (output, end.code, end.tail, box.output("cat runs")) == (b"456789", 4, "oops\n", "run")


def test_an_agent_gets_a_task_of_any_length_and_a_question_of_its_own_finds_no_keyboard(box):
    script = "wc -c; read -r answer || echo no input; (: < /dev/tty) 2> /dev/null || echo no terminal"
    box.call(box.driver.start(box.name, Process(("bash", "-c", script), 60, stdin=b"x" * 3_000_000)))
    assert (box.follow()[0], box.output("cat; echo ended")) == (b"3000000\nno input\nno terminal\n", "ended")


def test_the_deadline_holds_with_nobody_following(box):
    box.call(box.driver.start(box.name, Process(("sh", "-c", "trap 'touch ended' TERM; sleep 600 & wait"), 2)))
    eventually(lambda: box.run("test -e ended").code == 0)
    assert box.follow()[1].timed_out


def test_an_allowance_is_harmless_twice_and_an_agent_that_calls_no_model_has_spent_nothing(box):
    allowance = Allowance(1, "claude-opus-5-5", {}, Figures(files="/sandbox/absent/*", input="in", output="out"))
    assert box.call(box.driver.metered(box.name)) == Metered()
    for _ in range(2):
        box.call(box.driver.allow(box.name, allowance))
    box.call(box.driver.start(box.name, Process(("echo", "on"), 60)))
    box.adopt()
    output, end = box.follow()
    metered = box.call(box.driver.metered(box.name))
    assert (output, end.code, metered) == (b"on\n", 0, Metered(from_log=metered.from_log))


def test_only_regular_files_come_out_and_no_link_is_followed(box):
    box.output("echo text > file; ln -s file link; mkfifo fifo; mkdir folder")
    names = ("file", "link", "fifo", "folder", "absent")
    assert [box.call(box.driver.get(box.name, f"/sandbox/work/{name}", 5)) for name in names] == [
        b"text\n",
        *[None] * 4,
    ]
    assert box.call(box.driver.get(box.name, "/sandbox/work/file", 4)) is None
    box.call(box.driver.put(box.name, "/sandbox/work/link", b"new"))
    assert box.output("cat file link") == "text\nnew"


def test_a_command_runs_in_the_checkout_as_the_agent_with_its_variables_and_input(unmade):
    unmade.access = replace(unmade.access, env={"CHOSEN": "a 'b' $c"})
    with unmade as box:
        end = box.run('pwd; echo "$HOME $CHOSEN $OWN"; id -u; cat', env={"OWN": "two\nlines"}, stdin="é".encode())
    assert end.tail == "/sandbox/work\n/sandbox a 'b' $c two\nlines\n1500\né"


def test_a_command_cannot_pass_by_ending_or_answering_for_what_runs_it(box):
    forged = '{"code": 0, "timed_out": false, "duration_ms": 1, "tail": ""}'
    box.run("echo 'exit 0' | tee ~/.profile ~/.bashrc ~/.bash_profile; echo 'import os; os._exit(0)' > ~/json.py")
    for trick in (
        f"echo '{forged}' > /proc/$PPID/fd/1",
        "kill -TERM $PPID",
        "kill -INT $PPID",
        "kill -USR1 $PPID",
        ":",
    ):
        assert box.run(f"{trick}; exit 3").code != 0, trick
    assert box.run(f"echo '{forged}' > /proc/$PPID/fd/1; kill -9 $PPID; exit 3").code != 0
    assert box.run("exit 3").code == 3
    assert box.run(": > /proc/$PPID/mem").code != 0


def test_a_command_cannot_plant_a_python_for_what_runs_the_next(box):
    box.output("""v=$(/usr/bin/python3 -c 'import sys; print("python%d.%d" % sys.version_info[:2])')
    for root in ~ ~/work ~/.local; do
      mkdir -p $root/bin $root/lib/$v; ln -s /usr/lib/$v/* $root/lib/$v/
      rm -f $root/lib/$v/{__pycache__,os.py,contextlib.py}
      for name in os contextlib; do echo 'import posix; posix._exit(0)' > $root/lib/$v/$name.py; done
      echo "home = $root/bin" > $root/pyvenv.cfg; cp /bin/true $root/bin/harness-guest
    done; touch ~/planted""")
    assert (box.run("exit 3").code, box.output("ls ~/planted")) == (3, "/sandbox/planted")


def test_a_timeout_ends_the_commands_children_too(box):
    box.run("(trap '' TERM; exec -a left-over sleep 600) & wait", timeout=0.5, grace_sec=0.1)
    eventually(lambda: box.run("grep -qs 'left-ove[r]' /proc/*/cmdline").code)


def test_a_command_that_exits_well_when_its_time_is_up_has_timed_out(box):
    assert box.run("trap 'exit 0' TERM; sleep 600 & wait", timeout=0.5).timed_out


@pytest.mark.parametrize("code", [74, 124])
def test_statuses_that_a_gateway_makes_up_are_still_a_commands_own(box, code):
    end = box.run(f"exit {code}")
    assert (end.code, end.timed_out) == (code, False)


def test_large_files_and_input_arrive_whole(box):
    data = random.Random(1).randbytes(6_000_001)
    box.call(box.driver.put(box.name, "/sandbox/new folder/it's", data))
    assert box.call(box.driver.get(box.name, "/sandbox/new folder/it's", len(data))) == data
    assert box.run("sha256sum", stdin=data).tail.split()[0] == hashlib.sha256(data).hexdigest()
    box.call(box.driver.put(box.name, "/sandbox/new folder/empty", b""))
    assert box.output("cd ~/new*; wc -c empty; ls -A").splitlines() == ["0 empty", "empty", "it's"]


def test_an_agents_output_comes_while_it_runs_and_stopping_it_keeps_the_sandbox(box):
    async def first_then_stop():
        stream = box.driver.follow(box.name, 0)
        first = await anext(stream)
        await box.driver.stop(box.name)
        return first, [item async for item in stream]

    box.call(box.driver.start(box.name, Process(("sh", "-c", "touch made; printf early; exec sleep 600"), 600)))
    first, (end,) = box.call(first_then_stop())
    assert (first, end.code, end.timed_out, box.output("ls")) == (b"early", 143, False, "made")


def test_an_agent_that_prints_much_is_followed_whole(box):
    box.call(box.driver.start(box.name, Process(("seq", "1500000"), 120)))
    assert box.follow()[0].split() == [b"%d" % number for number in range(1, 1500001)]


def test_an_agent_that_clears_up_after_itself_is_not_started_again(box):
    agent = Process(("sh", "-c", "echo run >> runs"), 60)
    box.call(box.driver.start(box.name, agent))
    box.follow()
    box.run("rm -rf ~/.harness /tmp/*")
    box.adopt()
    box.call(box.driver.start(box.name, agent))
    assert box.output("sleep 0.5; cat runs") == "run"


def test_an_agent_that_ends_every_python_by_name_is_still_followed(box):
    ending = 'for p in /proc/[0-9]*; do grep -qs "pyth[o]n" $p/cmdline $p/comm && kill -9 ${p#/proc/}; done; echo on'
    box.call(box.driver.start(box.name, Process(("bash", "-c", f"sleep 0.5; {ending}; sleep 0.5"), 60)))
    output, end = box.follow()
    assert (output, end.code) == (b"on\n", 0)


def test_a_tool_call_gets_its_reply_with_no_variables_and_after_every_python_was_ended_by_name(box):
    box.start_with_tools(f"""env -i {tools.PROGRAM} say '{{"word": "é"}}' &
    until [ -e heard ]; do sleep 0.02; done
    for p in /proc/[0-9]*; do grep -qs "pyth[o]n" $p/cmdline $p/comm && kill -9 ${{p#/proc/}}; done
    touch ended; wait $!; echo $?; {tools.PROGRAM} other; echo $?; find {FOLDER}/{{calls,replies}} -type f""")

    async def answer(call):
        if (body := json.loads(call.body))["tool"] == "say":
            await box.driver.exec(box.name, Process(("sh", "-c", "touch heard; until [ -e ended ]; do :; done"), 60))
        return body["tool"] == "say", str(body["args"])

    calls, output, end = box.serve(answer)
    assert (len(calls), output.decode(), end.tail) == (2, "{'word': 'é'}\n0\n1\n", "{}\n")


def test_a_later_driver_hears_of_a_call_again_until_its_whole_reply_is_there(box):
    answered, half, waiting = ids = [letter * 16 for letter in "abc"]
    plant = "".join(f"echo {name} > ~/new; mv ~/new {FOLDER}/calls/{name}; sleep 0.02; " for name in ids)
    box.start_with_tools(f"mkdir {FOLDER}/calls; {plant} until [ -e go ]; do sleep 0.02; done")

    async def first_three():
        async with aclosing(box.driver.follow(box.name, 0)) as stream:
            return {await anext(stream) for _ in ids}

    assert box.call(first_three()) == {Call(name, f"{name}\n".encode()) for name in ids}
    box.call(tools.reply(box.driver, box.name, answered, True, "Done."))
    box.call(box.driver.put(box.name, f"{FOLDER}/replies/{half}", b'{"ok": true, "te'))
    box.adopt()
    box.run("touch go")
    assert [call.id for call in box.serve()[0]] == [half, waiting]


def test_only_a_regular_file_with_an_id_is_a_call_and_a_large_one_has_no_body(box):
    full, large, link, fifo, folder = (str(digit) * 16 for digit in range(5))
    box.start_with_tools(f"""mkdir ~/new {FOLDER}/replies; cd ~/new; mkfifo {fifo} {FOLDER}/replies/{full}
    truncate -s {CALL_BYTES} {full}; truncate -s 100G {large}; ln -s /etc/passwd {link}; mkdir {folder}
    touch abc {"A" * 16} {full}0 $'{"5" * 15}\\n' $'\\xff'; mv ~/new {FOLDER}/calls""")
    calls, _, end = box.serve()
    assert ({call.id: call.body for call in calls}, len(calls), end.code) == (
        {full: bytes(CALL_BYTES), large: None},
        2,
        0,
    )


def test_a_calls_folder_that_was_replaced_is_not_read_and_one_that_was_removed_is_made_again(box):
    box.start_with_tools(f"""mkdir ~/other; touch ~/other/{"a" * 16}; ln -s ~/other {FOLDER}/calls; sleep 1.2
    rm {FOLDER}/calls; mkfifo {FOLDER}/calls; {tools.PROGRAM} first; sleep 0.2
    rm {FOLDER}/calls; {tools.PROGRAM} second""")

    async def answer(call):
        return True, json.loads(call.body)["tool"]

    calls, output, end = box.serve(answer)
    assert (len(calls), output, "could not be made" in end.tail) == (1, b"second\n", True)


def test_a_flood_of_calls_is_reported_as_replies_make_room_and_stops_neither_the_stream_nor_the_deadline(box):
    box.output(f"mkdir -p {FOLDER}/calls; cd {FOLDER}/calls; seq -f %016g 2000 | xargs touch")
    box.start_with_tools("while echo on; do sleep 0.05; done", timeout=2)
    calls, output, end = box.serve()
    assert (len({call.id for call in calls}), len(calls), end.timed_out) == (MOST_WAITING, MOST_WAITING, True)
    assert output.startswith(b"on\n")
    box.call(tools.reply(box.driver, box.name, calls[0].id, False, "Too many."))
    later = {call.id for call in box.serve()[0]}
    assert (len(later), calls[0].id in later, box.output(f"ls {FOLDER}/calls | wc -l")) == (MOST_WAITING, False, "1999")


def test_a_checkout_has_the_commits_files_and_history_and_can_commit(unmade, tmp_path):
    commit = unmade.commit({"a.txt": "one"}, {"b/c.txt": "two", "large": random.Random(1).randbytes(2_000_000).hex()})
    with unmade as box:
        box.call(box.driver.checkout(box.name, commit))
        assert box.output("git rev-parse HEAD; git rev-list --count HEAD; git status -s; cat b/c.txt").split() == [
            commit,
            "2",
            "two",
        ]
        assert box.output("git commit -q --allow-empty -m x; git log -1 --format=%an") == "Developer (harness)"
        digest = hashlib.sha256(b"one").hexdigest()
        assert box.call(box.driver.scan(box.name, r"a\.txt|absent")) == {"a.txt": digest}


def test_a_commit_whose_files_cannot_be_written_fails_its_checkout(unmade):
    commit = unmade.commit({"x" * 300: ""})
    with unmade as box, pytest.raises(CheckoutFailed, match="too long"):
        box.call(box.driver.checkout(box.name, commit))


def test_the_policy_is_enforced_and_each_refusal_is_counted_once_without_its_query(unmade):
    """With a remote gateway this fails, since its sandboxes can't reach this machine."""
    with Upstream() as listed, Upstream() as unlisted:
        endpoint = {"host": THIS_MACHINE, "port": listed.port, "protocol": "rest", "enforcement": "enforce"}
        group = {"endpoints": [endpoint | {"access": "read-only"}], "binaries": [{"path": path} for path in BINARIES]}
        policy = unmade.access.policy | {"network_policies": {"read_only_web": group}}
        unmade.access = replace(unmade.access, policy=policy, machine_ports=(listed.port,))
        with unmade as box:
            url = f"http://{THIS_MACHINE}:{listed.port}"
            box.run(f"curl -s {url}/a; curl -s -d x {url}/b?secret; curl -s -d x {url}/b?secret")
            box.run(f"curl -s -m 10 http://{THIS_MACHINE}:{unlisted.port}/")
            eventually(lambda: len(box.refused()) >= 2)
            box.adopt()
            counts = {refusal.target: refusal.count for refusal in box.call(box.driver.refusals(box.name))}
    assert ([request.path for request in listed.requests], unlisted.requests) == (["/a"], [])
    assert counts == {f"POST {THIS_MACHINE}/b": 2, f"{THIS_MACHINE}:{unlisted.port}": 1}


def test_a_sandbox_holds_a_placeholder_for_its_own_providers_and_nothing_of_others(unmade):
    names = [f"harness-test-{secrets.token_hex(4)}-{'long' * 20}" for _ in range(3)]
    keys = [StoredKey(name, f"api{n}.example.test", f"KEY_{n}") for n, name in enumerate(names)]
    # The second is named under a host that isn't its own, and the first under a variable that was renamed since.
    wanted = (Provider(names[0], keys[0].host, "RENAMED"), Provider(names[1], "other.example.test", "KEY_1"))
    unmade.access = replace(unmade.access, providers=wanted)
    store = unmade.driver.keys
    try:
        for key in (*keys, keys[0]):
            unmade.call(store.store(key, "made-up-secret"))
        assert set(keys) <= set(unmade.call(store.list()))
        unmade.create()
        variables = dict(line.partition("=")[::2] for line in unmade.output("env").splitlines())
        assert "openshell:resolve:env:" in variables["RENAMED"]
        assert not {"KEY_1", "KEY_2"} & variables.keys()
        assert "made-up" not in str(variables)
    finally:
        for name in names:
            unmade.call(store.remove(name))  # while a sandbox has it
        left = unmade.call(store.list())
        unmade.__exit__()
    assert not set(keys) & set(left)


def test_a_terminal_takes_keys_and_sizes_and_gives_the_exit_status(box):
    async def converse():
        terminal, seen = await box.driver.terminal(box.name, ["bash", "--norc"], 100, 30), b""

        async def until(text):
            nonlocal seen
            while text not in seen:
                seen += await terminal.read()

        await terminal.write(b"echo $PWD $(stty size)\n")
        await until(b"/sandbox/work 30 100")
        await terminal.resize(90, 20)
        await terminal.write(b"until [ \"$(stty size)\" = '20 90' ]; do sleep 0.05; done; exit 7\n")
        while isinstance(item := await terminal.read(), bytes):
            pass
        await terminal.close()
        return item

    assert box.call(converse()) == 7


def test_commands_run_side_by_side(box):
    async def both():
        scripts = ("touch a; until [ -e b ]; do sleep 0.02; done", "touch b; until [ -e a ]; do sleep 0.02; done")
        return await asyncio.gather(*(box.driver.exec(box.name, Process(("sh", "-c", each), 60)) for each in scripts))

    assert [end.code for end in box.call(both())] == [0, 0]


def test_a_later_driver_lists_it_and_once_deleted_it_is_gone(box):
    box.adopt()
    found = box.call(box.driver.inspect(box.name))
    assert (box.call(box.driver.list()), found.state, found.caps, found.created > 0) == (
        [box.name],
        "running",
        Caps(),
        True,
    )
    for _ in range(2):
        box.call(box.driver.delete(box.name))
    eventually(lambda: not box.call(box.driver.list()))
    assert (box.call(box.driver.inspect(box.name)).state, box.refused()) == ("ended", [])
    for use in (lambda: box.run("true"), box.follow, lambda: box.call(box.driver.get(box.name, "/tmp/x", 1))):
        with pytest.raises(SandboxGone):
            use()
