import re
from dataclasses import replace

import pytest

from razzou_harness.api.project import Project
from razzou_harness.design.bundles import BUNDLE_NAMES, GIT_HOSTS
from razzou_harness.design.config import Config
from razzou_harness.network.bundles import BUNDLES, GIT_FETCH_PATHS
from razzou_harness.network.policy import Provider, api_providers, build_access
from razzou_harness.network.registries import Registries
from razzou_harness.sandbox.local.proxy.refusal import Refusal
from razzou_harness.sandbox.local.proxy.rules import check_request, find_endpoints

REGISTRIES = Registries(
    pip_index="https://pip.corp.test:8443/simple",
    pip_defaults=("https://files.test/",),
    npm_registry="https://npm.corp.test/",
)


def config(env=None, **network):
    document = {"harnessVersion": "0", "project": {"name": "p"}, "network": network, "sandbox": {"env": env or {}}}
    return Config.model_validate(document)


def access(role="developer", registries=REGISTRIES, model_host="model.test", **settings):
    return build_access(config(**settings), role, "p-0123abcd", registries, model_host)


def endpoints(built):
    groups = built.policy["network_policies"]
    return [(name, endpoint) for name, group in groups.items() for endpoint in group["endpoints"]]


def groups_of(built, host):
    return [name for name, endpoint in endpoints(built) if endpoint["host"] == host]


def allows(built, method, host, path="/", port=443):
    try:
        check_request(find_endpoints({"policy": built.policy, "credentials": []}, host, port), method, path)
    except Refusal:
        return False
    return True


def test_every_bundle_and_git_host_that_the_config_names_is_defined():
    assert tuple(BUNDLES) == BUNDLE_NAMES
    assert tuple(GIT_FETCH_PATHS) == GIT_HOSTS


def test_every_endpoint_is_enforced_and_valid_for_openshell():
    built = access(extraHosts=["**.corp.test", "go.dev"], apis=[{"host": "api.test"}])
    hosts = [endpoint["host"] for _, endpoint in endpoints(built)]
    assert len(hosts) == len(set(hosts))
    for _, endpoint in endpoints(built):
        assert re.fullmatch(r"(\*\*?\.)?[a-z0-9-]+(\.[a-z0-9-]+)+", endpoint["host"])
        assert (endpoint["protocol"], endpoint["enforcement"]) == ("rest", "enforce")
        assert ("access" in endpoint) != ("rules" in endpoint)


def test_a_small_policy_is_spelt_as_openshell_reads_it():
    endpoint = {"host": "a.test", "port": 443, "protocol": "rest", "enforcement": "enforce", "access": "read-only"}
    binaries = [{"path": "/usr/local/bin/claude"}, {"path": "/usr/bin/bash"}, {"path": "/usr/bin/dash"}]
    filesystem = {"include_workdir": True, "read_only": ["/usr", "/lib", "/etc"], "read_write": ["/tmp", "/sandbox"]}
    assert access(bundles=[], extraHosts=["a.test"]).policy == {
        "version": 1,
        "filesystem_policy": filesystem,
        "network_policies": {"read_only_web": {"endpoints": [endpoint], "binaries": binaries}},
    }


def test_only_the_architect_has_bundles_that_the_config_leaves_out():
    developer, architect = access(bundles=["go"]), access("architect", bundles=["go"])
    hosts = ["go.dev", "docs.rs", "github.com", "npm.corp.test", "files.test"]
    assert [host for host in hosts if allows(developer, "GET", host)] == ["go.dev"]
    assert all(allows(architect, "GET", host) for host in hosts)


@pytest.mark.parametrize(
    ("host", "path", "allowed"),
    [
        ("github.com", "/o/r.git/git-upload-pack", True),
        ("github.com", "/o/r.git/git-receive-pack", False),
        ("github.com", "/o/r/issues/git-upload-pack", False),
        ("gitlab.com", "/group/sub/r.git/git-upload-pack", True),
        ("gitlab.com", "/api/v4/projects/git-upload-pack", False),
        ("gitlab.com", "/api/v4/projects/1/r.git/git-upload-pack", False),
        ("gitlab.com", "/group/r/-/create/main/r.git/git-upload-pack", False),
        ("gitlab.com", "/-/snippets/r.git/git-upload-pack", False),
        ("gitlab.com", "/group/api/r.git/git-upload-pack", True),
        ("api.github.com", "/o/r/git-upload-pack", False),
    ],
)
def test_the_only_post_to_a_git_host_is_a_fetch(host, path, allowed):
    assert allows(access(), "POST", host, path) == allowed


def test_an_api_wins_over_a_bundle_and_a_bundle_over_an_extra_host():
    apis = [{"host": "go.dev"}, {"host": "docs.rs", "key": "DOCS_KEY"}]
    built = access(apis=apis, extraHosts=["github.com", "go.dev", "docs.rs", "model.test", "pip.corp.test"])
    assert groups_of(built, "go.dev") == ["third_party_apis"]
    assert groups_of(built, "github.com") == ["git_fetch"]
    assert allows(built, "POST", "github.com", "/o/r.git/git-upload-pack")
    assert groups_of(built, "docs.rs") == groups_of(built, "model.test") == []  # their providers open them
    assert allows(built, "DELETE", "go.dev")
    assert not allows(built, "GET", "pip.corp.test")
    assert allows(built, "GET", "pip.corp.test", port=8443)


def test_an_npm_registry_takes_encoded_slashes_and_the_endpoints_that_overlap_agree():
    def lenient(*hosts):
        built = access(bundles=["node"], extraHosts=list(hosts))
        return {endpoint["host"] for _, endpoint in endpoints(built) if endpoint.get("allow_encoded_slash")}

    assert lenient("docs.corp.test", "*.other.test") == {"npm.corp.test"}
    overlapping = ("*.corp.test", "**.corp.test", "a.b.corp.test")
    assert lenient(*overlapping, "*.other.test") == {"npm.corp.test", *overlapping}


def test_checks_get_api_keys_but_never_the_models():
    apis = [{"host": "api.test", "key": "API_KEY"}, {"host": "open.test"}]
    key = Provider("api-p-0123abcd-api-test", "api.test", "API_KEY")
    assert access(apis=apis).providers == (Provider("model-model-test", "model.test", None), key)
    assert access("checks", apis=apis).providers == access(model_host=None, apis=apis).providers == (key,)


def test_hosts_that_would_share_a_provider_name_get_a_digest_each():
    apis = [{"host": host, "key": f"KEY_{index}"} for index, host in enumerate(["a-b.c.test", "a.b-c.test", "d.test"])]
    first, second, plain = (provider.name for provider in api_providers(config(apis=apis), "My_App-01"))
    assert first != second
    assert re.fullmatch("api-my-app-01-a-b-c-test-[0-9a-f]{8}", first)
    assert plain == "api-my-app-01-d-test"


def test_a_project_cannot_open_a_private_address():
    assert access().private_hosts == ("files.test", "npm.corp.test", "pip.corp.test")
    assert access(bundles=["node"], apis=[{"host": "npm.corp.test"}], extraHosts=["pip.corp.test"]).private_hosts == ()


def test_tools_are_pointed_at_the_registries_and_the_config_overrides_that():
    env = access(env={"npm_config_fund": "true"}).env
    assert env["PIP_INDEX_URL"] == env["UV_DEFAULT_INDEX"] == REGISTRIES.pip_index
    assert env["npm_config_registry"] == env["YARN_NPM_REGISTRY_SERVER"] == REGISTRIES.npm_registry
    assert (env["npm_config_audit"], env["npm_config_fund"]) == ("false", "true")
    assert "PIP_INDEX_URL" not in access(registries=replace(REGISTRIES, pip_index=None)).env
    assert "npm_config_registry" not in access(bundles=["python"]).env


def test_the_digest_follows_what_is_reachable_and_not_its_order():
    assert access(extraHosts=["a.test", "b.test"]).digest == access(extraHosts=["b.test", "a.test"]).digest
    assert len({access().digest, access(extraHosts=["a.test"]).digest, access("checks").digest}) == 3


def test_two_folders_with_one_project_name_share_no_key_and_no_sandbox_label(tmp_path):
    one, two = Project(tmp_path / "a/shop"), Project(tmp_path / "b/shop")
    keyed = config(apis=[{"host": "api.test", "key": "API_KEY"}])
    (first,), (second,) = (api_providers(keyed, project.key("shop")) for project in (one, two))
    assert first.name != second.name and one.id != two.id
    assert api_providers(keyed, Project(one.root).key("shop")) == [first]
