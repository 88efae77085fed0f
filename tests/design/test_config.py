import json

import pytest

from razzou_harness import __version__
from razzou_harness.design.config import Config
from razzou_harness.design.loading import parse_config
from razzou_harness.design.problems import DesignError


def parse(settings, folder="shop"):
    """`settings` are keyed by dotted paths."""
    document = {"harnessVersion": "1", "project": {}}
    for path, value in settings.items():
        *sections, key = path.split(".")
        target = document
        for section in sections:
            target = target.setdefault(section, {})
        target[key] = value
    return parse_config(json.dumps(document).encode(), folder)


def faults(settings):
    with pytest.raises(DesignError) as raised:
        parse(settings)
    return [line.removeprefix("harness/config.json: ") for line in str(raised.value).splitlines()]


def test_a_minimal_config_gets_every_default():
    role = {"agent": "claude-code", "model": "claude-opus-5-5", "effort": "max", "command": None, "fallback": []}
    later = {"retry": {"model": None, "effort": None}, "silenceMinutes": 30, "maxRepeatedFailures": 10}
    config, warnings = parse({})
    assert warnings == []
    assert config.model_dump(by_alias=True) == {
        "harnessVersion": "1",
        "project": {"name": "shop", "repo": None, "bot": None, "trunk": None},
        "roles": {
            "architect": role | {"model": "claude-fable-5-2", "turnTimeoutMinutes": 180},
            "manager": role,
            "developer": role | {"attemptTimeoutMinutes": 180, "maxAttempts": 2} | later,
        },
        "sandbox": {
            "initTimeoutSec": 900,
            "snapshot": True,
            "driver": "auto",
            "image": f"razzou-harness/agent:{__version__}",
            "claudeProvider": "claude-sub",
            "env": {},
        },
        "network": {"bundles": ["all"], "extraHosts": [], "apis": []},
        "checks": [],
        "retention": {"days": 30, "minFreeMib": 512},
        "protect": {"files": [], "review": [], "jsonFields": {}, "tomlTables": {}},
        "aws": None,
        "terraform": None,
        "github": {"auth": "app", "manage": True, "requiredChecks": ["verify", "checks"], "applyJob": "tf-apply"},
        "brakes": {
            "consecutiveFailures": 3,
            "managerTurnMinutes": 90,
            "planFixRounds": 2,
            "ciFixRounds": 2,
            "deployFixRounds": 2,
        },
        "spend": {"attemptUsd": None, "dayUsd": None, "totalUsd": None, "prices": {}},
        "ownerTime": {"reservePercent": 20},
        "swarm": {
            "maxDevelopers": 3,
            "maxChecks": None,
            "maxPlans": 2,
            "merge": {"code": "daemon", "infraMonthlyUsdCeiling": 50},
            "requiredStatuses": ["harness/security", "harness/cost"],
            "usageCeilingPercent": 80,
            "securityFixRounds": 2,
            "costFixRounds": 2,
            "reviewTimeoutMinutes": 30,
            "reviewersInManual": False,
        },
        "functions": {},
        "scripts": {"computeSec": 10, "memoryMib": 128, "maxCalls": 100},
        "dashboard": {"port": 4777},
    }


@pytest.mark.parametrize(
    ("folder", "name"), [("My Shop_2", "my-shop-2"), (".dot", "dot"), ("商店", "project"), ("a" * 50, "a" * 40)]
)
def test_the_name_comes_from_the_folder_unless_given(folder, name):
    assert parse({}, folder)[0].project.name == name
    assert parse({"project.name": "Given"}, folder)[0].project.name == "Given"


def test_values_are_normalised_once_and_survive_storage():
    config, _ = parse(
        {
            "project": {"repo": "acme/shop", "bot": "acme[bot]", "trunk": "release/v1.x"},
            "roles.manager": {"agent": "none", "effort": None},
            "network.extraHosts": ["**.Docs.test", "github.com", "3m.test."],
            "network.apis": [
                {"host": " https://API.Maps.test/", "key": "MAPS"},
                {"host": "a.test"},
                {"host": "b.test"},
            ],
            "aws": {"region": "us-west-1", "provider": "view"},
            "terraform.dir": "./iac/",
            "swarm": {"usageCeilingPercent": None, "merge": {"infraMonthlyUsdCeiling": 0.5}},
        }
    )
    assert config.network.extra_hosts == ["**.docs.test", "github.com", "3m.test"]
    assert config.network.apis[0].host == "api.maps.test"
    assert config.terraform.dir == "iac"
    assert config.github.required_checks == ["verify", "checks", "tf-plan"]
    assert Config.model_validate_json(config.model_dump_json(by_alias=True)) == config


@pytest.mark.parametrize(
    ("field", "low", "high"),
    [
        ("roles.developer.attemptTimeoutMinutes", 1, 600),
        ("roles.developer.maxAttempts", 1, 5),
        ("roles.developer.silenceMinutes", 1, 600),
        ("brakes.managerTurnMinutes", 1, 240),
        ("brakes.planFixRounds", 0, 5),
        ("roles.architect.turnTimeoutMinutes", 1, 600),
        ("brakes.ciFixRounds", 0, 5),
        ("brakes.deployFixRounds", 0, 5),
        ("ownerTime.reservePercent", 0, 90),
        ("swarm.maxDevelopers", 1, 200),
        ("swarm.maxChecks", 1, 200),
        ("swarm.maxPlans", 1, 5),
        ("swarm.usageCeilingPercent", 1, 100),
        ("swarm.securityFixRounds", 0, 5),
        ("swarm.costFixRounds", 0, 5),
        ("swarm.reviewTimeoutMinutes", 1, 240),
        ("dashboard.port", 1024, 65535),
    ],
)
def test_a_number_out_of_range_gets_the_nearest_valid_value(field, low, high):
    assert faults({field: low - 1}) == [f"{field}: {low - 1} is too low; the nearest valid value is {low}"]
    assert faults({field: high + 1}) == [f"{field}: {high + 1} is too high; the nearest valid value is {high}"]


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("harnessVersion", 1, 'must be text in double quotes, not 1; write "1"'),
        ("dashboard.port", "4000", 'must be a whole number, not "4000"; write 4000 without quotes'),
        ("swarm.maxPlans", True, "must be a whole number, not true"),
        ("swarm.maxPlans", 1.9, "write 2"),
        ("swarm.reviewersInManual", "True", "write true without quotes"),
        ("swarm.merge.infraMonthlyUsdCeiling", -0.5, "nearest valid value is 0"),
        ("brakes.consecutiveFailures", 0, "nearest valid value is 1"),
        ("roles", [], "must be an object in { }, not a list"),
        ("project.name", "my shop", 'try "my-shop"'),
        ("project.name", "shop\n", "is not an id"),
        ("project", {"repo": "a/b"}, 'bot: is missing, and "repo" needs it'),
        ("project", {"bot": "a[bot]"}, 'repo: is missing, and "bot" needs it'),
        ("project", {"repo": "a/b/c", "bot": "a[bot]"}, "is not a GitHub repository"),
        ("project", {"repo": "a/b", "bot": "a"}, "is not a GitHub App's login"),
        *(("project.trunk", name, "git allows") for name in ("", "-f", "a..b", "a b", "a.lock", "HEAD", "a/", "@{1}")),
        ("project.trunk", "refs/heads/main", 'use "main"'),
        ("roles.developer.agent", "claude", 'did you mean "claude-code"?'),
        ("roles.developer.agent", "none", 'use one of "claude-code", "codex", "copilot", "command"'),
        ("roles.manager.effort", "HIGH", 'did you mean "high"?'),
        ("roles.developer.fallback", [{"agent": "codx"}], 'did you mean "codex"?'),
        ("roles.manager.fallback", [{"agent": "none"}], 'cannot be "none"'),
        ("roles.developer.fallback", [{"model": "a"}], "agent: is missing"),
        ("roles.developer.fallback", [{"agent": "command"}], "[0].command: names no program"),
        ("roles.developer.fallback", [{"agent": "command", "command": "a"}], 'use ["bash", "-c", "a"]'),
        ("roles.developer.maxRepeatedFailures", 1, "the nearest valid value is 2"),
        ("spend.dayUsd", 0, "give more than 0"),
        ("spend.dailyUsd", 5, 'did you mean "dayUsd"?'),
        ("spend.prices", {"a": {"input": 1}}, "a.output: is missing"),
        ("spend.prices", {"a": {"input": 1, "output": 1, "cacheReed": 1}}, 'did you mean "cacheRead"?'),
        ("roles.developer", {"agent": "command"}, "command: names no program"),
        ("roles.developer", {"agent": "command", "command": [""]}, "command: names no program"),
        ("roles.developer.command", "agent.sh", 'use ["bash", "-c", "agent.sh"]'),
        ("roles.developer.command", ["a\0"], "[0]: holds a NUL"),
        ("sandbox.driver", "docker", 'use one of "auto", "local", "openshell"'),
        ("sandbox.env", {"A-B": "c"}, '["A-B"]: "A-B" is not a variable\'s name'),
        ("sandbox.env", {"É": "c"}, "is not a variable's name"),
        ("sandbox.env", {"A": "b\nc"}, ".A: holds a line break"),
        ("sandbox.env", {"A": "b\r"}, "holds a line break"),
        ("sandbox.env", {"A": "\0"}, "holds a NUL"),
        ("network.bundles", ["core", "pyhton"], '[1]: cannot be "pyhton"; did you mean "python"?'),
        *(
            ("network.extraHosts", [host], "IP address")
            for host in ("192.0.2.1", "[2001:db8::1]", "2001:db8::1", "a.0x7f")
        ),
        *(("network.extraHosts", [host], "not a host name") for host in ("", "box", "*.test", "a.*.test", "a b.test")),
        *(("network.extraHosts", [host], 'use "a.test"') for host in ("a.test:443", "a.test/v1", "http://a.test")),
        ("network.apis", [{"host": "*.a.test"}], "has a wildcard"),
        ("network.apis", [{"host": "https://GitHub.com."}], "would let agents push"),
        ("network.apis", [{"host": "a.test"}, {"host": "A.test"}], '[1].host: "a.test" is also the host of apis[0]'),
        ("network.apis", [{"host": f"{name}.test", "key": "K"} for name in "ab"], '[1].key: "K" is also the key'),
        ("network.apis", [{"host": "a.test", "key": "AWS_KEY"}], 'try "API_AWS_KEY"'),
        ("network.apis", [{"host": "a.test", "key": "PATH"}], "is reserved"),
        ("network.apis", [{"host": "a.test", "keys": "K"}], '[0].keys: is not a known key; did you mean "key"?'),
        ("protect.files", ["tests\\unit"], 'use "tests/unit"'),
        ("protect.files", ["tests "], 'use "tests"'),
        ("protect.files", ["../a"], "from the repository's root"),
        *(("protect.files", [glob], "would match nothing") for glob in ("!a", "*.{js,ts}")),
        ("protect.files", [""], "is empty"),
        ("protect.jsonFields", {"a.json": ["scripts"]}, '["a.json"][0]: "scripts" is not a JSON pointer'),
        ("github.requiredChecks", [], "at least one"),
        ("aws", {"region": "Ireland", "provider": "p"}, "is not an AWS region"),
        ("aws", {"region": "eu-west-1"}, "provider: is missing"),
        ("aws", {"region": "eu-west-1", "provider": "p", "services": ["S3"]}, "is not an AWS service"),
        ("terraform.dir", "infra", 'use "iac"'),
        ("terraform.backendConfig", "prod.hcl", 'use "backend-configs/staging.hcl"'),
        ("terraform.varFile", "env/prod.tfvars", 'use "env/staging.tfvars"'),
        ("checks", [{"id": "a", "run": "b", "phase": "pre-merge"}] * 2, "already the id of checks[0]"),
    ],
)
def test_a_fault_names_its_field_and_its_fix(field, value, expected):
    (line,) = faults({field: value})
    assert line.startswith(field)
    assert expected in line


def test_a_secret_pasted_by_mistake_is_not_repeated():
    apis = [{"host": "a.test", "key": "sk-made-up"}, {"host": "https://me:made-up@b.test/?key=made-up"}]
    lines = faults({"network.apis": apis})
    assert len(lines) == 2
    assert "made-up" not in "".join(lines)


def test_an_unknown_key_is_a_warning_that_suggests_the_nearest():
    config, warnings = parse({"$schema": "a.json", "netwrok": {}, "roles.developer.max_attempts": 5})
    assert config.roles.developer.max_attempts == 2
    assert [(warning.field, warning.message.split("; ")[1]) for warning in warnings] == [
        ("netwrok", 'did you mean "network"?'),
        ("roles.developer.max_attempts", 'did you mean "maxAttempts"?'),
    ]


def test_a_required_status_that_nothing_posts_is_a_warning():
    statuses = {"swarm.requiredStatuses": ["harness/cost", "harness/securty", "scan"]}
    assert [warning.field[-3:] for warning in parse(statuses | {"project": {"name": "a"}})[1]] == ["[1]", "[2]"]
    (warning,) = parse(statuses | {"project": {"repo": "acme/shop", "bot": "a[bot]"}})[1]
    assert warning.message.endswith('did you mean "harness/security"?')


def test_a_command_that_would_not_run_is_a_warning():
    assert [warning.field for warning in parse({"roles.developer.command": ["a"]})[1]] == ["roles.developer.command"]
    assert parse({"roles.developer": {"agent": "command", "command": ["a", ""]}})[1] == []
    (warning,) = parse({"roles.developer.fallback": [{"agent": "codex", "command": ["a"]}]})[1]
    assert warning.field == "roles.developer.fallback[0].command"


def test_codex_has_a_default_model_of_its_own_in_every_place():
    others = [{"agent": "codex"}, {"agent": "codex", "model": "mine"}, {"agent": "copilot"}]
    config, _ = parse({"roles.architect.agent": "codex", "roles.developer": {"agent": "codex", "fallback": others}})
    models = [player.model for player in (config.roles.architect, *config.roles.developer.players)]
    assert models == [*["gpt-6.1-sol"] * 3, "mine", "claude-opus-5-5"]
    assert Config.model_validate_json(config.model_dump_json(by_alias=True)) == config
