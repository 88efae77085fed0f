"""The files of a made-up project, and what its checks make of them.

A feature is built by making the file that its check names. A new definition names a new file.
"""

import json
import re
from functools import lru_cache

from tests.support import designs

CONFIG = "harness/config.json"
SOUND = "sh harness/sound.sh"  # the project's own check
SHARED = "shared.txt"
RIVALS = ("left", "right")  # each passes alone
_PLAN = re.compile(r"harness/modules/(\w+)/plans/(\w+)\.json")


def encode(document):
    return json.dumps(document).encode()


def feature(plan, name, version=1, **more):
    file = f"{plan.replace('/', '-')}-{name}"
    return designs.feature(name, **more) | {"checks": [designs.check(f"has-{file}", f"test -f {file}.v{version}")]}


def new_plan(chance, key, gates=()):
    features = []
    for number in range(chance.randint(1, 4)):
        older = [each["id"] for each in features if chance.random() < 0.3]
        features.append(feature(key, f"F{number}", dependsOn=older, gates=[g for g in gates if chance.random() < 0.3]))
    if chance.random() < 0.2:
        features[0]["checks"].append(designs.check(f"live-{key.replace('/', '-')}", "true", "post-deploy"))
    document = designs.plan(*features, key=key, **({"dependsOn": []} if chance.random() < 0.5 else {}))
    return {designs.plan_path(document): encode(document)}


def first_files(chance, hosted):
    def player(**more):
        return chance.choice([{"agent": "claude-code"}, {"agent": "command", "command": ["agent"]}]) | more

    managed, gated = chance.random() < 0.6, chance.random() < 0.3
    caps = {"attemptUsd": 1, "dayUsd": chance.choice([2, 5]), "totalUsd": chance.choice([3, 8])}
    config = designs.config(
        player(attemptTimeoutMinutes=2, silenceMinutes=1, maxAttempts=chance.randint(1, 3)),
        manager=player() if managed else None,
        architect=player(),
        checks=[designs.check("sound", SOUND)],
        sandbox={"snapshot": False},
        functions={"web_read": {"roles": []}},
        retention={"days": None},
        spend={name: usd for name, usd in caps.items() if chance.random() < 0.4},
        swarm={"maxDevelopers": chance.randint(1, 5), "maxChecks": chance.choice([None, 1, 2])}
        | ({} if managed else {"requiredStatuses": []}),
    )
    config["project"] |= {"repo": "acme/shop", "bot": "shop[bot]"} if hosted else {}
    files = {CONFIG: encode(config), "harness/sound.sh": b"", "init.sh": b"", SHARED: b"0"}
    if gated:
        files["harness/modules/m/owner-actions.json"] = encode([designs.gate("A1", verify={"run": "true"})])
    for key in chance.choice([["m/P1"], ["m/P1", "m/P2"], ["m/P1", "n/P1"]]):
        files |= new_plan(chance, key, ["A1"] * (gated and key == "m/P1"))
    return files


def plan_files(files):
    return {"/".join(found.groups()): path for path in files if (found := _PLAN.fullmatch(path))}


@lru_cache(1000)
def _checks(content):
    return {each["id"]: each["checks"][0]["run"] for each in json.loads(content)["features"]}


def checks(files):
    """The command of each feature's check, by its key."""
    plans = plan_files(files).items()
    return {f"{plan}/{name}": run for plan, path in plans for name, run in _checks(files[path]).items()}


def file_of(command):
    return command.removeprefix("test -f ")


def marked(files):
    return [path for path, content in files.items() if content.startswith(b"<<<<<<<")]


def passes(command, files):
    if command == SOUND:
        return not ("broken" in files or all(each in files for each in RIVALS) or marked(files))
    return command == "true" or file_of(command) in files


def listed(files):
    """The features in the ledger."""
    return re.findall(r"feature\.accepted (\S+)", files.get("progress.txt", b"").decode())


def repaired(files, built):
    """`built` are the checks that have passed on the way here."""
    files = {file_of(run): b"" for run in built} | files | dict.fromkeys(marked(files), b"resolved")
    unwanted = ("broken", RIVALS[1] if RIVALS[0] in files else "")
    return {path: content for path, content in files.items() if path not in unwanted}
