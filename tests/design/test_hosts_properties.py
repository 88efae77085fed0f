"""The config, the proxy and the function policy each match hosts. All are held to one reading of the manual."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from razzou_harness.design.config import Grant, NetworkConfig
from razzou_harness.design.hosts import overlapping
from razzou_harness.design.values import HostPattern
from razzou_harness.functions.policy import Limits, Policy
from razzou_harness.functions.signature import Refused
from razzou_harness.machine.keys import host_name
from razzou_harness.machine.settings import Settings
from razzou_harness.sandbox.local.proxy.rules import host_matches, parse_authority
from tests.support.properties import joined, seeded

LABELS = ("a", "b-a")
# Two labels deeper than any pattern, and with one that none names: patterns that share a host share one of these.
HOSTS = [".".join((*labels, "test")) for depth in range(5) for labels in product((*LABELS, "c"), repeat=depth)]
NAMES = joined(LABELS, ".", most=2).map("{}.test".format)
PATTERNS = st.builds(str.__add__, st.sampled_from(["", "*.", "**."]), NAMES)
PATTERN_LISTS = st.lists(PATTERNS, max_size=3)
FIELD = TypeAdapter(HostPattern)


def covers(pattern, host):
    first, *rest = pattern.split(".")
    labels = host.split(".")
    more = len(labels) - len(rest)
    return labels[more:] == rest and {"*": more == 1, "**": more >= 1}.get(first, labels[:more] == [first] and more > 0)


def hosts_of(patterns):
    return {host for host in HOSTS for pattern in patterns if covers(pattern, host)}


def allows(limits, url):
    try:
        limits.check_url(url)
    except Refused:
        return False
    return True


@seeded(30)
@given(PATTERN_LISTS, PATTERN_LISTS)
def test_patterns_overlap_exactly_where_the_proxy_would_match_a_host_with_both(these, those):
    for pattern in these:
        assert {host for host in HOSTS if host_matches(pattern, host)} == hosts_of([pattern])
    assert overlapping(these, those) == {pattern for pattern in these if hosts_of([pattern]) & hosts_of(those)}


@seeded(20)
@given(PATTERN_LISTS, PATTERN_LISTS)
def test_a_function_reaches_and_is_shown_the_hosts_that_both_policy_and_grant_allow(policy, grant):
    limits, both = Limits(Policy(hosts=policy), Policy(hosts=grant)), hosts_of(policy) & hosts_of(grant)
    assert {host for host in HOSTS if allows(limits, f"https://{host}/")} == both
    assert hosts_of(limits.hosts()) == both


URL_PIECES = [*("a.test", "a.test", "x", "evil.test"), *".@:/\\#?%[] \t\0", ":443", "%2e", "\u3002", "\uff0f", "\u00df"]


@seeded(60)
@given(joined(URL_PIECES, least=0, most=3), joined(URL_PIECES, least=0, most=3))
def test_a_url_that_a_function_may_ask_leads_its_client_to_an_allowed_host(before, after):
    import httpx

    url, policy = f"https://{before}a.test{after}", Policy(hosts=("a.test", "*.a.test"))
    if allows(Limits(policy, policy), url):
        try:
            sent = httpx.URL(url)
        except httpx.InvalidURL:
            return
        host = sent.raw_host.decode().rstrip(".")
        assert sent.port is None and (host == "a.test" or covers("*.a.test", host))


@seeded(60)
@given(joined([*URL_PIECES, "https://", "*.", "**.", "-", "1", "A", "\n"], most=5))
def test_any_text_is_refused_or_becomes_a_pattern_that_the_proxy_can_match(text):
    try:
        pattern = FIELD.validate_python(text)
    except ValidationError:
        return
    host = pattern.replace("**", "x.y").replace("*", "x")
    assert FIELD.validate_python(pattern) == pattern
    assert parse_authority(host) == (host, 443) and host_matches(pattern, host)


@pytest.mark.parametrize("pasted", ["https://API.Example.com/", "API.Example.com.", " HTTPS://api.example.com "])
def test_a_pasted_host_is_the_same_host_in_every_place_that_takes_one(pasted):
    network = NetworkConfig.model_validate({"extraHosts": [pasted], "apis": [{"host": pasted}]})
    settings = Settings.model_validate(
        {
            "routes": [{"host": pasted, "url": "http://127.0.0.1:1"}],
            "registries": [{"host": pasted}],
            "proxy": {"url": "http://proxy.test:1", "noProxy": [pasted]},
            "github": {"url": "https://API.Example.com/"},
        }
    )
    policy = Policy(hosts=(pasted,), keys=(pasted,))
    assert {
        *(*network.extra_hosts, network.apis[0].host, *Grant(roles=[], hosts=[pasted]).hosts, host_name(pasted)),
        *(settings.routes[0].host, settings.registries[0].host, *settings.proxy.no_proxy, *policy.keys),
        settings.github.url.removeprefix("https://"),
    } == {"api.example.com"}
    assert allows(Limits(policy, policy), "https://api.example.com/x")
