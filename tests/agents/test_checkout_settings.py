"""What a repository's own settings may do to an agent that only reads it."""

import json
from itertools import pairwise

import pytest

from razzou_harness.agents.claude_code import launch
from razzou_harness.agents.contract import Brief
from razzou_harness.design.config import RoleConfig


@pytest.mark.parametrize("role", ["manager", "reviewer"])
def test_a_reading_claude_code_loads_no_hook_setting_or_server_from_the_checkout(role):
    argv = launch(Brief(role, RoleConfig(), "Review it.", None, {}, read_only=True)).argv
    after = dict(pairwise(argv))
    assert (after["--setting-sources"], json.loads(after["--settings"])["disableAllHooks"]) == ("user", True)
    assert "--strict-mcp-config" in argv and not {"Bash", "Edit", "Write"} & {*after["--tools"].split(",")}
