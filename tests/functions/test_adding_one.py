"""Follows docs/adding-a-function.md, with that page's own commands and code."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.support.designs import config, feature, plan
from tests.support.upstream import Response, Upstream

PAGE = Path(__file__).parents[2] / "docs/adding-a-function.md"
TOKEN = "xoxb-made-up-token"


def slack(request):
    ours = (request.path, request.headers["Authorization"]) == ("/api/chat.postMessage", f"Bearer {TOKEN}")
    return Response(body=json.dumps({"ok": True, "ts": "17.01"} if ours else {"ok": False, "error": "no"}).encode())


@pytest.mark.sandbox
def test_an_owner_adds_a_function_by_following_the_docs(owner):
    walk = PAGE.read_text().partition("\n## What a function")[0]
    *steps, (_, _, agents_call) = re.findall(r"(?s)(.*?)```(\w+)\n(.*?)```", walk)
    agent, said = f"{agents_call.strip()} > F01", {}
    owner.design(plan(feature("F01", "grep 17.01 F01")), agent=agent)
    with Upstream(slack) as server:
        owner.route("slack.com", server.url)
        for prose, language, block in steps:
            if language == "python":
                (name,) = re.findall(r"Replace `(\S+)`", prose)
                file = owner.folder / "config/harness/functions" / name
                assert file.exists()
                file.write_text(block)
            elif language == "json":
                owner.write({"harness/config.json": config(agent) | json.loads(f"{{{block}}}")})
            for program, *words in map(shlex.split, block.splitlines() if language == "sh" else ()):
                if program == "git":
                    owner.git(*words)
                else:
                    said[" ".join(words[:2])] = owner.run(*words, *["--stdin"] * (words[0] == "keys"), stdin=TOKEN)
        assert "3 tests passed" in said["functions check"].stdout
        assert json.loads(said["functions call"].stdout) == {"ts": "17.01"}
        assert "function" not in said["validate"].stderr
        owner.up()
    assert owner.landed() == ["m/P1/F01"]
    posted = [json.loads(request.body)["text"] for request in server.requests]
    assert posted == ["Hello from the harness", "The export is built"]
