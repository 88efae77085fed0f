"""Host functions, from real sandboxes and from the owner's scripts."""

import json
import os
import signal
import threading
from dataclasses import replace

import pytest

from razzou_harness.demo.model import ScriptedModel, Tokens, bash, report, say, steps, tool
from razzou_harness.processes import start_stamp
from tests.support.designs import feature, plan
from tests.support.owner import Turnstile, eventually
from tests.support.upstream import Response, Upstream

pytestmark = pytest.mark.sandbox
EXA_KEY, OPENAI_KEY = "made-up-exa-key", "sk-made-up-openai-key"
PRICES = {"small": {"input": 0, "output": 1000}, "claude-opus-5-5": {"input": 0, "output": 1000}}  # $1 for 1,000
ASK = 'llm_call("Sum it up.", model="small", max_tokens={}, backend="openai")'
DEVELOPER = {"roles": ["developer"]}


def vendors(request):
    """Careless ones, which repeat the key."""
    headers = json.dumps(dict(request.headers))
    if request.path == "/search":
        body = {"results": [{"title": f"Found by {headers}", "url": "https://docs.example.test/a"}]}
    elif request.path.endswith("/chat/completions"):
        choice = {"message": {"content": f"In short: {headers}"}, "finish_reason": "stop"}
        body = {"choices": [choice], "usage": {"prompt_tokens": 5, "completion_tokens": 200}}
    else:
        return Response(200, {"content-type": "text/html"}, b"<h1>The manual</h1><script>noise()</script>")
    return Response(200, {"content-type": "application/json"}, json.dumps(body).encode())


def serve(owner, server, *hosts):
    """To the host, whichever driver is in use."""
    owner.save_settings(routes=[*owner.settings["routes"], *({"host": host, "url": server.url} for host in hosts)])


def store(owner, host, key):
    owner.run("keys", "set", host, "--stdin", "--functions", stdin=key)


def add(owner, name, body, policy="", roles="('owner',)"):
    (folder := owner.folder / "config/harness/functions").mkdir(parents=True, exist_ok=True)
    head = "import os, time\nfrom razzou_harness.functions import *\n"
    head += f"@function(Policy(roles={roles}, {policy}))"
    (folder / f"{name}.py").write_text(f"{head}\n{body.replace('(context):', f'{name}(context):', 1)}\n")


def printed(owner, code, **how):
    return owner.run("script", stdin=code, **how).stdout.splitlines()


def spent(owner):
    return {role: round(row["usd"], 2) for role, row in json.loads(owner.run("cost", "--json").stdout)["roles"].items()}


@pytest.mark.claude
@pytest.mark.both_drivers
def test_claude_code_runs_a_script_that_calls_three_functions_and_sees_no_key(owner):
    code = f"""hit = exa_search("the manual")["results"][0]
page = web_read(hit["url"])["text"]
print(hit["title"], page, {ASK.format(400)}, {ASK.format(950)}, {ASK.format(1001)})"""
    look = "env; cat /proc/*/environ /proc/*/cmdline; grep -rah made-up /sandbox/.harness /tmp; touch F01; true"
    replies = [tool("mcp__harness__run_python", {"code": code}), bash(look), report("Done.")]
    script = steps(*(replace(each, tokens=Tokens(input=1)) for each in replies))
    with ScriptedModel(script) as model, Upstream(vendors) as server:
        grants = {"exa_search": DEVELOPER, "llm_call": DEVELOPER}
        owner.design(plan(feature("F01")), agent=None, functions=grants, spend={"attemptUsd": 1, "prices": PRICES})
        owner.use_model(model)
        serve(owner, server, "api.exa.ai", "docs.example.test", "api.openai.com")
        owner.run("keys", "set", "api.exa.ai", "--stdin", stdin=EXA_KEY)
        store(owner, "api.openai.com", OPENAI_KEY)
        owner.up()
    assert [request.path for request in server.requests] == ["/search", "/a", "/v1/chat/completions"]
    assert EXA_KEY in str(server.requests[0].headers) and OPENAI_KEY in str(server.requests[2].headers)
    offered = {name.removeprefix("mcp__harness__") for name in model.requests[0].tools if "harness" in name}
    assert offered == {"run_python", "web_read", "exa_search", "llm_call"}
    seen = model.requests[-1].text
    assert all(words in seen for words in ("Found by", "The manual", "In short", "[key]", "HARNESS_ROLE=developer"))
    assert "That may cost $0.95, and spend.attemptUsd leaves $0.80" in seen and "noise()" not in seen
    assert "one call may spend $1.00" in seen
    everything = seen + json.dumps(owner.events()) + owner.run("logs", "F01").stdout
    assert EXA_KEY not in everything and OPENAI_KEY not in everything
    assert [event["function"] for event in owner.events("function.called")] == [*grants][:1] + ["web_read"] + [
        "llm_call"
    ] * 3
    assert (owner.feature(), spent(owner)) == (("accepted", 1), {"function": 0.2, "developer": 0})


@pytest.mark.both_drivers
def test_an_agent_has_only_what_is_granted_and_only_in_its_own_sandbox(owner):
    calls = [
        ("write_file", {"path": "notes/a.txt", "content": "é"}),
        ("write_file", {"path": "notes/way-out/b.txt", "content": "x"}),
        ("write_file", {"path": "elsewhere.txt", "content": "x"}),
        ("read_file", {"path": "notes/a.txt"}),
        ("read_file", {"path": str(owner.root / "uncommitted")}),
        ("run_command", {"cmd": "cat notes/a.txt"}),
        ("run_command", {"cmd": ["cat", "notes/a.txt", "/etc/passwd"]}),
        ("run_command", {"cmd": "cat notes/a.txt; id"}),
        ("glob_files", {"pattern": "*.txt"}),
        ("glob_files", {"pattern": "*.txt"}),
        ("exa_search", {"query": "x"}),
        ("web_read", {"url": "https://docs.example.test"}),
        ("read_file", {"file": "x"}),
        ("run_python", {"code": "print(read_file('notes/a.txt'))\nprint(agent_call('x')['error'])\n1 / 0"}),
    ]
    agent = 'mkdir notes; ln -s .. notes/way-out; while read -r name body; do tool "$name" "$body" 2>&1 || true; done'
    grants = {
        "write_file": DEVELOPER | {"paths": ["notes"]},
        "read_file": DEVELOPER,
        "run_command": DEVELOPER | {"commands": [["cat", "*"]]},
        "glob_files": DEVELOPER | {"callsPerMinute": 1},
        "exa_search": {"roles": ["manager"]},
        "web_read": {"roles": []},
    }
    files = {"calls": "".join(f"{name} {json.dumps(body)}\n" for name, body in calls)}
    owner.design(plan(feature("F01")), agent=f"{agent} < calls > F01; rm notes/way-out", functions=grants, files=files)
    owner.write({"uncommitted": "The owner's."})
    owner.up()
    replies = [*map(json.loads, owner.git("show", "plan/m/P1:F01").splitlines())]
    assert [replies[n] for n in (0, 3, 5, 8)] == [
        {"ok": True, "path": "notes/a.txt"},
        "é",
        {"stdout": "é", "stderr": "", "returncode": 0},
        ["notes/a.txt"],
    ]
    for number, words in {
        1: "isn't allowed. Paths that are allowed: notes.",
        2: "isn't allowed",
        4: "leads outside",
        6: "Those that are: cat",
        7: "can't chain",
        9: "1 times a minute",
        10: "no grant of exa_search",
        11: "no grant of web_read",
        12: "path: Field required",
        13: "ZeroDivisionError",
    }.items():
        assert words in replies[number]["error"], number
    assert replies[13]["printed"].startswith("é\nThe Developer has no grant of agent_call")
    assert len(owner.events("function.called")) + len(owner.events("function.refused")) == len(calls) + 1
    assert not (owner.root / "notes").exists()


def test_the_sandbox_of_a_called_agent_that_has_no_model_is_listed_as_a_call(owner, turnstile):
    owner.design(agent=Turnstile.WAIT, network=Turnstile.NETWORK)
    with open(os.devnull, "r+") as nowhere:
        script = owner.spawn("script", "--code", "agent_call('Go.', 'command')", stdin=nowhere, output=nowhere)
    turnstile.reached()
    rows = json.loads(owner.run("sandboxes", "--json").stdout)
    script.terminate()
    script.wait()
    assert [row["use"] for row in rows if row["role"] == "developer"] == ["call"]


def test_the_owners_script_reads_the_project_writes_one_folder_and_runs_nothing_on_the_host(owner):
    owner.design(agent="echo Asked: $(cat), at $(cat tracked); touch left", files={"tracked": "committed"})
    owner.write({"tracked": "edited"})
    (outside := owner.folder / "outside").write_text("Private.")
    (owner.root / "link").symlink_to(outside)
    code = f"""pipeline_start("look")
print(read_file("tracked"), glob_files("t*"), glob_files("link"))
print([read_file(path)["error"] for path in ("link", "../outside", {str(outside)!r})])
print(write_file("tracked", "x")["error"], write_file(".harness/output/../events.db", "x")["error"])
print(write_file(".harness/output/a/b.md", "Saved."))
print(run_command(["sh", "-c", "cat tracked; touch made; test -e {outside}"]))
print(run_command("sleep 600", timeout=0.2)["error"].strip(), run_command("no-such-program")["error"])
print(agent_call("Why?", "command"))
print(pipeline_done("never")["error"], pipeline_done("look", "All seen.")["usd"])"""
    lines = printed(owner, code)
    assert lines[0] == "edited ['tracked'] []" and lines[1].count("leads outside the project") == 3
    assert lines[2].count("Paths that are allowed: .harness/output/**") == 2
    assert (owner.root / ".harness/output/a/b.md").read_text() == "Saved."
    assert lines[4] == "{'stdout': 'committed', 'stderr': '', 'returncode': 1}"
    assert "past its timeout of 0.2 s" in lines[5] and "no-such-program: No such file" in lines[5]
    assert lines[6:] == [
        "Asked: Why?, at committed",
        "never wasn't begun with pipeline_start. Those that are open: look. 0.0",
    ]
    assert owner.git("status", "--porcelain").split() == ["M", "tracked", "??", "link"] and owner.sandboxes() == []
    (done,) = owner.events("pipeline.done")
    assert (done["name"], done["summary"]) == ("look", "All seen.") and done["seconds"] > 0

    assert "line 2" in owner.run("script", "--code", "print(1)\nif:", exits=2).stderr.lower()
    assert printed(owner, "print('Before.')\nopen('tracked')", exits=1) == ["Before."]
    assert json.loads(owner.run("functions", "call", "read_file", '{"path": "tracked"}').stdout) == "edited"
    assert "Did you mean read_file?" in owner.run("functions", "call", "read_fil", exits=1).stdout


def test_a_handler_that_blocks_raises_or_dies_harms_nothing_else(owner):
    mark = owner.folder / "pid"
    blocks = f"""async def (context):
    "Blocks."
    open({str(mark)!r}, "w").write(str(os.getpid()))
    time.sleep(600)"""
    add(owner, "blocks", blocks, "timeout_sec=1")
    add(owner, "raises", 'def (context):\n    "Raises."\n    print("Noise.")\n    raise KeyError("x")')
    add(owner, "dies", 'def (context):\n    "Dies."\n    os._exit(7)')
    add(owner, "rambles", 'def (context):\n    "Rambles."\n    return "x" * 100', "max_bytes=50")
    add(owner, "strays", 'def (context):\n    "Strays."\n    context.request("GET", "https://a.test")')
    add(owner, "works", 'async def (context):\n    "Works."\n    return {"error": "none", "role": context.role}')
    add(owner, "theirs", 'def (context):\n    "Is for agents."', roles="('developer',)")
    (owner.folder / "config/harness/functions/a-copy (1).py").touch()
    owner.design()
    owner.serving()
    code = "for f in (blocks, raises, dies, rambles, strays, theirs): print(f()['error'].split('\\n')[0])\n"
    lines = printed(owner, code + "print(works(1)['error']); print(read_file('x' * 2**21)['error']); print(works())")
    beginnings = [
        "blocks took more than 1 s, and was stopped.",
        "raises failed with KeyError",
        "The process of dies ended with status 7, and gave no answer.",
        "The result of rambles has over 50 bytes. Ask for less.",
        "https://a.test isn't allowed",
        "theirs isn't for the owner",
        "That is an argument too many, or one given twice. It is called like works().",
        "The arguments of read_file may have",
        "{'error': 'none', 'role': 'owner'}",
    ]
    assert [line[: len(words)] for line, words in zip(lines, beginnings, strict=True)] == beginnings
    assert not mark.exists() or not mark.read_text() or not start_stamp(int(mark.read_text()))
    owner.run("pause")


def test_a_call_that_a_crash_cuts_is_not_made_again_and_is_charged_all_that_it_could_cost(owner):
    killed = threading.Event()

    def slow(request):
        killed.wait(90)
        return vendors(request)

    arguments = json.dumps({"prompt": "x", "model": "small", "max_tokens": 700, "backend": "openai"})
    agent = f"for _ in 1 2; do tool llm_call '{arguments}' >> F01 2>&1 || true; done"
    with Upstream(slow) as server:
        spend = {"attemptUsd": 1, "prices": PRICES}
        owner.design(plan(feature("F01")), agent=agent, functions={"llm_call": DEVELOPER}, spend=spend)
        serve(owner, server, "api.openai.com")
        store(owner, "api.openai.com", OPENAI_KEY)
        daemon = owner.start()
        eventually(lambda: server.requests)
        daemon.kill()
        daemon.wait()
        eventually(lambda: not workers(owner))
        killed.set()
        owner.up()
    cut, capped = (json.loads(line)["error"] for line in owner.git("show", "plan/m/P1:F01").splitlines())
    assert "restarted during this call" in cut and "spend.attemptUsd leaves $0.30" in capped
    assert (len(server.requests), spent(owner)) == (1, {"function": 0.7})


def workers(owner):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                found += [pid] * file.read().endswith(b"functions.worker\0" + bytes(owner.root) + b"\0")
        except OSError:
            continue
    return found


@pytest.mark.claude
def test_a_called_agent_works_in_its_own_sandbox_and_within_the_caps(owner):
    def script(request):
        reply = (
            bash("cat tracked; touch left") if "for ever" in request.task or not request.turn else say("It is blue.")
        )
        return replace(reply, tokens=Tokens(input=1, output=250))

    with ScriptedModel(script) as model:
        owner.design(spend={"totalUsd": 2, "prices": PRICES}, files={"tracked": "The sky."})
        assert "harness keys set api.anthropic.com" in printed(owner, "print(agent_call('x')['error'])")[0]
        owner.use_model(model)
        code = """pipeline_start('a')
print(agent_call('Its colour?'), pipeline_done('a')['usd'])
print(agent_call('for ever'))"""
        assert printed(owner, code) == [
            "It is blue. 0.5",
            "{'error': 'claude-code was stopped at its allowance of $0.75. Give it less to do.'}",
        ]
    assert "The sky." in model.requests[1].text and not (owner.root / "left").exists()
    assert (spent(owner), owner.sandboxes(), owner.status()["spend"]["running"]) == ({"function": 1.25}, [], [])


@pytest.mark.claude
@pytest.mark.both_drivers
def test_an_agent_is_stopped_at_what_its_calls_have_left_it_and_that_is_no_fault_of_the_attempt(owner):
    def script(request):
        if not request.turn:
            return replace(
                tool("mcp__harness__run_python", {"code": ASK.format(200) + "\n" + ASK.format(200)}),
                tokens=Tokens(input=1),
            )
        # OpenShell's meter reads the CLI's log, and stops it in mid-command. The proxy refuses its next request.
        return replace(bash(f"sleep {600 if owner.gateway else 0}"), tokens=Tokens(input=1, output=150))

    with ScriptedModel(script) as model, Upstream(vendors) as server:
        spend = {"totalUsd": 0.5, "prices": PRICES}
        owner.design(plan(feature("F01")), agent=None, functions={"llm_call": DEVELOPER}, spend=spend)
        owner.use_model(model)
        serve(owner, server, "api.openai.com")
        store(owner, "api.openai.com", OPENAI_KEY)
        assert "stopped at $0.55, by spend.totalUsd" in owner.up(exits=3).stderr
    assert (owner.causes(), spent(owner)) == (["spend_cap"], {"function": 0.4, "developer": 0.15})


@pytest.mark.claude
def test_after_a_restart_in_a_paid_call_its_caller_gets_back_what_that_did_not_cost(owner):
    def script(request):
        if request.task.strip().endswith("Help me."):
            return replace(bash("sleep 600"), tokens=Tokens(input=1))
        if not request.turn:
            return replace(tool("mcp__harness__agent_call", {"prompt": "Help me."}), tokens=Tokens(input=1))
        if request.turn == 1:
            eventually(
                lambda: [name[:3] for name in owner.sandboxes()].count("dev") == 1 and owner.events("run.settled")
            )
            return replace(bash("sleep 1; touch F01"), tokens=Tokens(input=1, output=700))
        return replace(report("Done."), tokens=Tokens(input=1))

    with ScriptedModel(script) as model:
        spend = {"attemptUsd": 1, "prices": PRICES}
        owner.design(plan(feature("F01")), agent=None, functions={"agent_call": DEVELOPER}, spend=spend)
        owner.use_model(model)
        daemon = owner.start()
        eventually(lambda: len(model.requests) == 2)
        assert "agent_call" in owner.run("sandboxes").stdout
        daemon.kill()
        daemon.wait()
        owner.up()
    assert (owner.causes(), owner.feature(), owner.sandboxes()) == ([], ("accepted", 1), [])


@pytest.mark.claude
@pytest.mark.parametrize(("how", "daemon"), [(signal.SIGTERM, False), (signal.SIGKILL, False), (signal.SIGINT, True)])
def test_a_script_that_is_ended_leaves_no_agent_at_work(owner, how, daemon):
    with ScriptedModel(steps(bash("sleep 600"))) as model, open(os.devnull, "r+") as nowhere:
        owner.design(spend={"totalUsd": 4})
        owner.use_model(model)
        if daemon:
            owner.serving()
        script = owner.spawn("script", "--code", "agent_call('Go.')", stdin=nowhere, output=nowhere)
        eventually(lambda: model.requests)
        (helper,) = (name for name in owner.sandboxes() if name.startswith("dev-"))
        os.kill(script.pid, how)
        script.wait()
        if how == signal.SIGKILL:
            owner.run("pause")
        eventually(lambda: helper not in owner.sandboxes())
    assert len(owner.events("run.settled")) == 1


def test_a_managers_many_calls_do_not_keep_its_decision_from_being_heard(owner):
    manager = "for _ in $(seq 61); do tool exa_search 2> /dev/null || true; done"
    owner.design(plan(feature("F01")), manager=f'[ "$HARNESS_ITEM" != review ] || {{ {manager}; }}')
    owner.up()
    assert (owner.feature(), len(owner.turns("review"))) == (("accepted", 1), 1)
    assert owner.events("function.refused") and not owner.events("function.called")


def test_a_managers_slow_calls_do_not_hold_up_its_decision(owner):
    add(owner, "slow", 'def (context):\n    "Is slow."\n    time.sleep(600)', "timeout_sec=900", roles="('manager',)")
    accept = """tool accept_feature '{"feature": "m/P1/F01", "attempt": 1}'"""
    manager = f'[ "$HARNESS_ITEM" != review ] || {{ tool slow & tool slow & sleep 2; {accept}; }}'
    owner.design(plan(feature("F01")), manager=manager, functions={"slow": {"roles": ["manager"]}})
    owner.start()
    eventually(lambda: owner.events("feature.accepted"))
