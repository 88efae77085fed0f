import json

import pytest

from razzou_harness.design.loading import is_design_file, parse_design
from razzou_harness.design.model import Design
from razzou_harness.design.problems import DesignError

CONFIG, ACTIONS, CHECKS = "harness/config.json", "harness/modules/m/owner-actions.json", "harness/modules/m/checks"
P1, P2 = "harness/modules/m/plans/P1.json", "harness/modules/m/plans/P2.json"


def check(id="c", **fields):
    return {"id": id, "run": "false", "phase": "pre-merge", **fields}


def feature(id="F01", **fields):
    return {"id": id, "title": "t", "description": "d", "expected": "e", **fields}


def plan(key, *features, **fields):
    module, id = key.split("/")
    features = [{"checks": [check(f"{module}-{id}-{n}")], **given} for n, given in enumerate(features or [feature()])]
    document = {"id": id, "module": module, "title": "t", "goal": "g", "features": features, **fields}
    return {f"harness/modules/{module}/plans/{id}.json": document}


def action(id="key", **fields):
    return {"id": id, "kind": "gate", "title": "t", "instructions": "i", **fields}


def load(documents, blobs=None):
    documents = {CONFIG: {"harnessVersion": "1", "project": {}}, **documents}
    files = {path: data if isinstance(data, bytes) else json.dumps(data).encode() for path, data in documents.items()}
    return parse_design(files, dict.fromkeys(files, "0") | (blobs or {}), "shop")


def faults(documents):
    with pytest.raises(DesignError) as raised:
        load(documents)
    assert str(raised.value).splitlines() == [str(problem) for problem in raised.value.problems]
    return raised.value.problems


def definition(blobs=None, **fields):
    return load(plan("m/P1", feature(**fields)), blobs)[0].definitions["m/P1/F01"]


@pytest.fixture
def design():
    second = feature("F02", dependsOn=["F01", "P1/F01", "F01"], supersedes=["P1/F01"], gates=["key", "one"])
    return load(
        plan("m10/P1")
        | plan("m2/P1", feature(kind="infra"))
        | plan("m/P10", feature("F02", kind="infra"), feature(), dependsOn=[])
        | plan("m/P11", dependsOn=["P1"])
        | plan("m/P2", feature(), second)
        | plan("m/P1", feature(checks=[check(run="npm test")]))
        | {
            ACTIONS: [
                action(verify={"run": "true"}),
                action("all", blocks=["P2"]),
                action("one", blocks=["P2/F02", "P1/F01"]),
            ]
        }
    )[0]


def test_plans_are_in_natural_order_and_features_in_file_order(design):
    assert list(design.plans) == ["m/P1", "m/P2", "m/P10", "m/P11", "m2/P1", "m10/P1"]
    assert list(design.features)[3:5] == design.features_of("m/P10") == ["m/P10/F02", "m/P10/F01"]
    assert list(design.definitions) == list(design.features)


def test_a_plan_depends_on_the_preceding_one_of_its_module_unless_it_says_otherwise(design):
    assert [design.plan_dependencies(key) for key in design.plans] == [[], ["m/P1"], [], ["m/P1"], [], []]


def test_references_resolve_to_full_keys(design):
    assert design.feature_dependencies("m/P2/F02") == ["m/P2/F01", "m/P1/F01"]
    assert design.supersedes("m/P2/F02") == ["m/P1/F01"]
    assert design.gates_of("m/P2/F02") == ["m/key", "m/one", "m/all"]
    assert [design.gates_of(key) for key in ("m/P2/F01", "m/P1/F01", "m2/P1/F01")] == [["m/all"], ["m/one"], []]


def test_a_plans_kind_follows_its_features(design):
    assert [design.plans[key].kind for key in ("m/P1", "m2/P1", "m/P10")] == ["CODE", "INFRA", "MIXED_INFRA_AND_CODE"]


def test_a_title_is_flattened_to_one_plain_line():
    design, _ = load(plan("m/P1", feature(title="\x1b[32mCafé\x1b[0m\n\nFeature:\tm/P1/F02 ")))
    assert design.features["m/P1/F01"].title == "Café Feature: m/P1/F02"


def test_the_rules_cover_the_scripts_that_features_call(design):
    assert [call.script for call in design.rules.npm_calls] == ["test"]


def test_a_design_survives_storage_and_copying_after_its_lookups_were_used(design):
    assert design.features and design.rules
    stored = design.model_dump_json(by_alias=True)
    assert Design.model_validate_json(stored) == design
    assert Design.model_validate_json(stored).model_dump_json(by_alias=True) == stored
    assert design.model_copy(update={"plans": {}}).features == {}


@pytest.mark.parametrize(
    ("fields", "field", "expected"),
    [
        ({"id": "F01"}, "id", "already the id of features[0]"),
        ({"id": "fix1"}, "id", "reserved for fix rounds"),
        ({"title": " "}, "title", "is empty"),
        ({"title": "\x07"}, "title", "is empty"),
        ({"checks": []}, "checks", "at least one"),
        ({"checks": [check(phase="premerge")]}, "checks[0].phase", 'did you mean "pre-merge"?'),
        ({"checks": [{"id": "c", "run": "a"}]}, "checks[0].phase", 'is missing; use one of "pre-merge", "post-deploy"'),
        ({"checks": [{"id": "c", "runs": "a", "phase": "pre-merge"}]}, "checks[0].run", '"runs" a misspelling'),
        ({"checks": [check(run="cd /sandbox/work")]}, "checks[0].run", "from the repository's root"),
        ({"checks": [check(run="a\0")]}, "checks[0].run", "NUL"),
        ({"checks": [check(timeoutSec=7201)]}, "checks[0].timeoutSec", "nearest valid value is 7200"),
        ({"checks": [check(needs=["tf-plan"])]}, "checks[0].needs[0]", 'did you mean "tfplan"?'),
        ({"checks": [check("init.sh")]}, "checks[0].id", "harness's own steps"),
        ({"checks": [check("protected-files")]}, "checks[0].id", "harness's own steps"),
        ({"checks": [check("m-P1-0")]}, "checks[0].id", f"already the id of features[0].checks[0] in {P1}"),
        ({"dependsOn": ["F1"]}, "dependsOn[0]", 'did you mean "F01"?'),
        ({"dependsOn": ["F02"]}, "dependsOn[0]", "is not an earlier feature"),
        ({"dependsOn": ["P2/F01"]}, "dependsOn[0]", 'did you mean "F01"?'),
        ({"dependsOn": ["m/P1/F01"]}, "dependsOn[0]", 'did you mean "P1/F01"?'),
        ({"supersedes": ["F01"]}, "supersedes[0]", 'did you mean "P1/F01"?'),
        ({"gates": ["keys"]}, "gates[0]", 'did you mean "key"?'),
        ({"gates": ["chore"]}, "gates[0]", "is a task"),
    ],
)
def test_a_fault_in_a_feature_names_its_field_and_its_fix(fields, field, expected):
    actions = {ACTIONS: [action(), action("chore", kind="task")]}
    (problem,) = faults(plan("m/P1") | plan("m/P2", feature(), feature("F02") | fields) | actions)
    assert (problem.file, problem.field) == (P2, f"features[1].{field}")
    assert expected in problem.message


@pytest.mark.parametrize(
    ("documents", "expected"),
    [
        (plan("m/P1", id="P2"), f'{P1}: id: "P2" differs from the name of the file; use "P1"'),
        (plan("m/P1", module="n"), f'{P1}: module: "n" differs'),
        (plan("m/P1", dependsOn=["P2"]) | plan("m/P2"), 'dependsOn[0]: "P2" is not an earlier plan'),
        (plan("m/P1", dependsOn=["P1"]), "is not an earlier plan"),
        (plan("m/P1", feature(gates=["key"])), "is not a gate in owner-actions.json; there is none to name"),
        (plan("m/P2", dependsOn=["setup"]), 'use "P1"'),
        ({CONFIG: b"{"}, f"{CONFIG}: line 1, column 2: "),
        ({P1: []}, f"{P1}: must be an object"),
        ({P1: None}, "nothing but null"),
        ({CONFIG: {"project": {}}}, "harnessVersion: is missing"),
        ({CONFIG: {"harnessVersion": "1", "project": {}, "checks": [check("m-P1-0")]}}, f"checks[0] in {CONFIG}"),
        ({ACTIONS: action()}, "must be a list of actions"),
        ({ACTIONS: [action(), action()]}, f'{ACTIONS}: [1].id: "key" is already the id of [0]'),
        ({ACTIONS: [action(blocks=["P1/F1"])]}, 'did you mean "P1/F01"?'),
        ({ACTIONS: [action(kind="task", blocks=["P1"])]}, "[0].blocks: only a gate"),
        ({ACTIONS: [action(estimatedMinutes=0)]}, "nearest valid value is 1"),
        ({ACTIONS: [action(verify={"run": "a", "timeoutSec": 3601})]}, "[0].verify.timeoutSec: 3601 is too high"),
        ({"harness/modules/a b/owner-actions.json": []}, 'try "a-b"'),
    ],
)
def test_a_fault_in_a_file_is_refused(documents, expected):
    (problem,) = faults(plan("m/P1") | documents)
    assert expected in str(problem)


def test_a_missing_config_says_how_to_make_one():
    with pytest.raises(DesignError, match="is missing; `harness init`") as raised:
        parse_design({}, {}, "shop")
    assert raised.value.exit_status == 2


def test_every_fault_is_listed_at_once_and_a_broken_file_raises_no_false_alarm():
    second = feature(title=1, dependsOn=["P1/F07", "F09"], gates=["key"])
    problems = faults({CONFIG: {}, P1: b"{", ACTIONS: b"["} | plan("m/P2", second))
    assert [(problem.file, problem.field) for problem in problems] == [
        (CONFIG, "harnessVersion"),
        (CONFIG, "project"),
        (ACTIONS, ""),
        (P1, ""),
        (P2, "features[0].title"),
        (P2, "features[0].dependsOn[1]"),
    ]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(item)


def test_no_wrong_value_crashes_or_reaches_a_message_raw(design):
    documents = {CONFIG: design.config.model_dump(by_alias=True), ACTIONS: [action(blocks=["P1"], verify={"run": "a"})]}
    documents |= plan("m/P1", feature(gates=["key"], dependsOn=[]), dependsOn=[])
    lines = []
    for owner, key in list(places(documents)):
        original = owner[key]
        for wrong in (None, [[]], {"\x1b": {}}, "\x1b[2J\n\x9b\u202e" * 200, -(10**300)):
            owner[key] = wrong
            try:
                lines += map(str, load(documents)[1])
            except DesignError as error:
                lines += str(error).split("\n")
        owner[key] = original
    assert len(lines) > 300
    assert [
        line for line in lines if not (line.isprintable() and line.startswith("harness/") and len(line) < 500)
    ] == []


def test_a_files_name_does_not_reach_a_message_raw():
    assert all(str(problem).isprintable() for problem in faults({"harness/modules/m/plans/\x1b\udcff.json": {}}))


def test_only_the_config_plans_and_owner_actions_are_design_files():
    others = ["harness/lock.json", f"{CHECKS}/plans/P1.json", "harness/modules/m/plans/._P1.json", f"a/{P1}", f"{P1}\n"]
    assert [path for path in [CONFIG, P1, ACTIONS, *others] if is_design_file(path)] == [CONFIG, P1, ACTIONS]


def test_what_would_be_ignored_or_prove_nothing_is_a_warning():
    run = f"bash {CHECKS}/totl.sh {CHECKS}/total.sh src/harness/a.py tests/sandbox/a.py"
    documents = plan("m/P1", feature(checks=[check(run=run, phase="post-deploy", timeout=5)]), **{"$schema": "a"})
    misplaced = [
        f"harness/modules/m/{path}" for path in ("P2.json", "owner_actions.json", "plan/a.json", "plans/a.yaml")
    ]
    innocent = [f"{CHECKS}/total.sh", f"{CHECKS}/plans/P1.json", "harness/modules/m/data.json"]
    warnings = load(documents, dict.fromkeys(misplaced + innocent, "1"))[1]
    assert [(warning.file, warning.field) for warning in warnings] == [
        (P1, "features[0].checks[0].timeout"),
        (P1, "features[0].checks[0].run"),
        *((path, "") for path in misplaced),
        (P1, "features[0].checks"),
    ]
    assert warnings[1].message.endswith(f'did you mean "{CHECKS}/total.sh"?')


def test_a_definition_hash_stays_the_same_across_releases_and_spelt_out_defaults():
    # If this changes, an upgrade rebuilds every accepted feature of an unfinished plan.
    assert definition() == "4116ba6f6bc3dd0f42f240f59806d2a4034e5b7ba59689cf649dc83842727469"
    assert definition() == definition(kind="app", supersedes=[], checks=[check("m-P1-0", timeoutSec=600, needs=[])])


def test_every_field_is_part_of_the_definition():
    changes = [{}, {"title": "x"}, {"description": "x"}, {"expected": "x"}, {"kind": "infra"}, {"resources": ["x"]}]
    changes += [{"dependsOn": ["P1/F01"]}, {"supersedes": ["P1/F01"]}, {"gates": ["key"]}]
    for fields in ({"id": "x"}, {"run": "x"}, {"phase": "post-deploy"}, {"timeoutSec": 1}, {"needs": ["aws"]}):
        changes.append({"checks": [check("m-P2-0") | fields]})
    designs = [load(plan("m/P1") | plan("m/P2", feature(**fields)) | {ACTIONS: [action()]})[0] for fields in changes]
    assert len({design.definitions["m/P2/F01"] for design in designs}) == len(changes)


@pytest.mark.parametrize(
    ("run", "script"),
    [
        (f"bash ./{CHECKS}/a.sh;true", "a.sh"),
        (f'bash "$PWD/{CHECKS}/a b.sh"', "a b.sh"),
        (f"pytest {CHECKS}/a.py::test_one", "a.py"),
        (f"bash -c 'tool --config={CHECKS}/a.ini --all'", "a.ini"),
        (f"diff - <{CHECKS}/x/../a.txt", "a.txt"),
        (f"pytest {CHECKS}/a/", "a/deep/b.py"),
        (f"pytest {CHECKS}/a", "a/b.py"),
        (f"node --test {CHECKS}/**/*.js", "a.js"),
        (f"for n in a b; do bash {CHECKS}/${{n}}.sh; done", "a.sh"),
    ],
)
def test_a_script_that_a_check_names_is_part_of_the_definition_and_its_neighbour_is_not(run, script):
    def hashed(script_id, neighbour_id):
        return definition({f"{CHECKS}/{script}": script_id, f"{CHECKS}/a.other": neighbour_id}, checks=[check(run=run)])

    assert hashed("1", "1") == hashed("1", "2") != hashed("2", "1")
