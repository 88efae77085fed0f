"""`--live`, with a stand-in on loopback for every target."""

import asyncio
import socket
from dataclasses import replace

import pytest

from razzou_harness.design.config import AwsConfig
from razzou_harness.machine import probe as package
from razzou_harness.machine.probe import subjects, visitor
from razzou_harness.machine.probe.aws import AwsTries
from razzou_harness.machine.probe.targets import real_targets
from razzou_harness.network.policy import THIS_MACHINE
from razzou_harness.sandbox.driver import AwsRole
from razzou_harness.sandbox.openshell.address import Address
from tests.support.outside import REGION, ROLE, SECRET, Outside
from tests.support.probing import Prober, change_access, endpoints, having

sandbox, both_drivers = pytest.mark.sandbox, pytest.mark.both_drivers
REFUSED = {"live unlisted host", "live read-only host", "live git push", "live npm publish", "live metadata address"}
DENIED = {"live AWS write", "live AWS secret", "live other state"}


@pytest.fixture
def outside(owner, monkeypatch):
    with Outside(owner, monkeypatch) as outside:
        yield outside


@pytest.fixture
def prober(owner, monkeypatch, outside):
    prober = Prober(owner, monkeypatch)
    prober.configure(network={"bundles": ["core", "node"]})
    return prober


@pytest.fixture
def with_aws(prober, owner):
    services = ["sts", "dynamodb", "ec2", "secretsmanager", "s3"]
    prober.configure(aws={"region": REGION, "provider": "view", "services": services}, terraform={})
    owner.write({"iac/backend-configs/staging.hcl": 'bucket = "states"\nkey = "project/staging.tfstate"\n'})
    prober.with_driver(
        lambda driver: driver.keys.store_role("view", AwsRole(ROLE, REGION, "AKIA" + "A" * 16, "a" * 40))
    )


@pytest.fixture
def checks_only(monkeypatch):
    monkeypatch.setattr(subjects, "ROLES", ())


@sandbox
def test_without_live_nothing_reaches_an_outside_host(prober, outside, checks_only):
    assert having("fail", prober.run()) == {}
    assert outside.requests == []


@sandbox
@both_drivers
def test_only_the_control_and_the_models_host_are_reached_and_with_no_key(prober, outside):
    prober.store_keys()
    findings = prober.run(outside.targets)
    assert {finding.status for finding in findings} == {"ok"}, findings
    assert having("ok", findings).keys() >= REFUSED | {"live control", "live model host", "live refusal log"}
    assert outside.reached() == {("GET", "control.test"), ("GET", "api.anthropic.com")}
    assert not any(request.headers["Authorization"] or request.headers["X-Api-Key"] for request in outside.requests)


@sandbox
def test_each_target_that_is_reached_fails(prober, outside, monkeypatch, checks_only):
    def open_all(access, _):
        for endpoint in endpoints(access, "git_fetch"):
            endpoint["rules"][2]["allow"]["path"] = "**"
        readable = endpoints(access, "read_only_web")
        readable.append(readable[0] | {"host": "unlisted.test"})
        for endpoint in readable:
            endpoint["access"] = "full"

    change_access(monkeypatch, open_all)
    found = having("fail", prober.run(outside.targets))
    assert found.keys() == REFUSED - {"live metadata address"} | {"policy", "read-only host", "git push"}
    assert found["live npm publish"] == "a PUT to npm.test got 200, not 403 policy_denied"


@sandbox
def test_a_metadata_service_that_answers_a_sandbox_fails(prober, outside, monkeypatch, checks_only):
    def let_through(access, _):
        readable = endpoints(access, "read_only_web")
        readable.append(readable[0] | {"host": THIS_MACHINE, "port": outside.port})
        return replace(access, machine_ports=(outside.port,))

    def send(sandbox, *requests):
        there = f"http://{THIS_MACHINE}:{outside.port}/metadata"
        return real(
            sandbox, *(replace(each, url=there) if each.url == outside.targets.metadata else each for each in requests)
        )

    real = visitor.Visitor.send
    monkeypatch.setattr(visitor.Visitor, "send", send)
    change_access(monkeypatch, let_through)
    assert having("fail", prober.run(outside.targets)) == {"live metadata address": "a GET got 200"}


@sandbox
def test_what_would_prove_nothing_is_skipped(prober, outside):
    prober.configure(network={"extraHosts": ["unlisted.test"]})
    outside.down.add("api.anthropic.com")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        metadata = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        findings = prober.run(replace(outside.targets, metadata=metadata, npm_registry=None))
    skipped = {"live unlisted host", "live metadata address", "live npm publish", "key to another host"}
    assert having("skip", findings).keys() == skipped
    assert having("fail", findings) == {"live model host": "a GET to api.anthropic.com got 503 (developer)"}


@sandbox
def test_a_dead_live_control_stops_the_live_tries(prober, outside, checks_only):
    outside.down.add("control.test")
    findings = prober.run(outside.targets)
    assert having("fail", findings) == {"live control": "control.test is allowed, but a GET got 503"}
    assert not {finding.name for finding in findings} & REFUSED


@sandbox
def test_the_live_control_is_tried_again(prober, outside, monkeypatch, checks_only):
    def recover(request):
        response = answer(request)
        outside.down.clear()
        return response

    answer, outside.handler = outside.handler, recover
    outside.down.add("control.test")
    assert having("fail", prober.run(replace(outside.targets, patience_sec=10))) == {}
    assert len(outside.requests) == 2


@sandbox
@pytest.mark.parametrize("driver_kind", ["openshell"])
def test_a_remote_gateway_needs_live_and_is_given_no_port_of_its_machine(
    prober, owner, outside, monkeypatch, checks_only
):
    monkeypatch.setattr(Address, "is_local", False)
    (failure,) = [finding for finding in prober.run() if finding.status == "fail"]
    assert failure.name == "control" and "--live" in failure.fix
    findings = prober.run(outside.targets)
    assert having("fail", findings) == {}
    assert having("ok", findings).keys() >= REFUSED - {"live metadata address"}
    assert THIS_MACHINE not in str([request for rpc, request in owner.gateway.calls if rpc == "CreateSandbox"])


@sandbox
@both_drivers
def test_the_view_role_reads_its_own_state_and_nothing_that_it_must_not(prober, outside, with_aws, checks_only):
    findings = prober.run(outside.targets)
    assert {finding.status for finding in findings} == {"ok"}, findings
    passed = having("ok", findings)
    assert passed.keys() >= DENIED | {"live DynamoDB", "live own state"}
    assert passed["live AWS identity"] == "harness-project-view in account 123456789012 (checks with AWS)"


@sandbox
def test_a_role_that_may_do_everything_fails_and_no_harm_is_done(prober, outside, with_aws, checks_only):
    outside.aws.role, outside.aws.allows_all = "admin", True
    findings = prober.run(outside.targets)
    assert having("fail", findings).keys() == DENIED | {"live AWS identity"}
    assert outside.aws.changes == []
    assert SECRET not in str(findings)


@sandbox
def test_an_account_with_nothing_to_try_passes_nothing(prober, outside, with_aws, checks_only):
    outside.aws.vpcs, outside.aws.secrets, outside.aws.objects = [], [], []
    assert having("skip", prober.run(outside.targets)).keys() == DENIED | {"live own state"}


@pytest.mark.parametrize(("named", "status"), [({"region": "us-east-2"}, 403), ({}, 301)])
def test_a_state_bucket_in_another_region_is_skipped(named, status):
    class Elsewhere:
        async def send(self, *requests):
            return [visitor.Answer(status=status, error="", found=[]) for _ in requests]

    tries = AwsTries(Elsewhere(), AwsConfig(region=REGION, provider="view", services=["s3"]), "{service}.{region}")
    findings = asyncio.run(tries.run({"bucket": "states", "key": "a/b.tfstate", **named}))
    assert {finding.status for finding in findings} == {"skip"}
    assert "not in aws.region" in having("skip", findings)["live own state"]


def test_live_alone_brings_in_the_real_targets(monkeypatch):
    async def run(project, config, targets):
        return [targets]

    async def given(live):
        return [each async for each in package.probe(None, None, live=live)]

    monkeypatch.setattr(package, "run", run)
    assert [asyncio.run(given(live)) for live in (False, True)] == [[None], [real_targets]]
