import pytest

from razzou_harness.sandbox.local.proxy.refusal import Refusal, tally_target
from razzou_harness.sandbox.local.proxy.rules import (
    check_request,
    find_endpoints,
    host_matches,
    parse_authority,
    path_matches,
)


def allowed(endpoints, method, target):
    try:
        check_request(endpoints, method, target)
    except Refusal:
        return False
    return True


@pytest.mark.parametrize(
    ("pattern", "hits", "misses"),
    [
        ("A.test", ["a.test"], ["b.a.test", "a.test.evil.test", "aatest"]),
        ("*.a.test", ["b.a.test"], ["a.test", "c.b.a.test", "ba.test"]),
        ("**.a.test", ["b.a.test", "c.b.a.test"], ["a.test", "ba.test", "b.a.test.evil.test"]),
        ("api-*.*.test", ["api-1.b.test"], ["web-1.b.test", "api-1.b.c.test"]),
        ("*.test", [], ["a.test"]),
        ("**", [], ["a.b.test"]),
    ],
)
def test_host_patterns_match_whole_labels_and_need_three(pattern, hits, misses):
    assert [host for host in hits + misses if host_matches(pattern, host)] == hits


@pytest.mark.parametrize(
    ("pattern", "hits", "misses"),
    [
        ("**", ["/", "/a/b"], []),
        ("/a/**", ["/a/b", "/a/b/c"], ["/a", "/ab/c"]),
        ("/*/*/pack", ["/a/b/pack"], ["/a/pack", "/a/b/c/pack", "/a/b/pack/x"]),
        ("/**/*.git/pack", ["/a/b/c.git/pack"], ["/c.git/pack", "/a/cxgit/pack"]),
    ],
)
def test_a_star_stays_in_its_segment_and_two_span_one_or_more(pattern, hits, misses):
    assert [path for path in hits + misses if path_matches(pattern, path)] == hits


@pytest.mark.parametrize(
    ("access", "count"), [("read-only", 3), ("read-write", 6), ("full", 8), ("misspelt", 0), ("", 0)]
)
def test_each_preset_allows_its_methods(access, count):
    methods = ["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE", "get"]
    assert [method for method in methods if allowed([{"access": access}], method, "/")] == methods[:count]


@pytest.mark.parametrize(
    "target",
    ["/a/../b", "/a/.", "/%2e%2E/b", "/%252e%252e/b", "/a%2f..%2fb", "/a\\..\\b", "/..;x/b", "/a#/b", "/a%00", "*"],
)
def test_a_path_that_a_server_might_read_otherwise_is_refused(target):
    assert not allowed([{"access": "full", "allow_encoded_slash": True}], "GET", target)


def test_dots_in_a_name_or_a_query_are_ordinary():
    assert allowed([{"access": "full"}], "GET", "/.well-known/a...b/..c?path=../%2F")


def test_an_encoded_slash_needs_the_leave_of_the_endpoint_that_allows_the_request():
    lenient = {"access": "read-only", "allow_encoded_slash": True}
    assert allowed([lenient], "GET", "/@scope%2fname")
    assert not allowed([{"access": "read-only"}], "GET", "/@scope%2fname")
    assert not allowed([lenient, {"access": "full"}], "POST", "/@scope%2fname")


@pytest.mark.parametrize("target", ["/admin/x", "/%61dmin/x", "//admin//x"])
def test_a_deny_wins_however_the_path_is_spelt(target):
    endpoints = [{"access": "full"}, {"access": "read-only", "deny_rules": [{"method": "*", "path": "/admin/*"}]}]
    assert allowed(endpoints, "POST", "/other")
    assert not allowed(endpoints, "POST", target)


def test_a_query_cannot_stand_in_for_the_path():
    endpoints = [{"rules": [{"allow": {"method": "POST", "path": "/*/*/pack"}}]}]
    assert allowed(endpoints, "POST", "/a/b/pack?x")
    assert not allowed(endpoints, "POST", "/a/b?/pack")


def test_a_repeated_parameter_is_allowed_by_all_its_values_and_denied_by_any():
    allow = [{"rules": [{"allow": {"method": "GET", "path": "**", "query": {"q": {"any": ["a*", "b"]}}}}]}]
    deny = [{"access": "full", "deny_rules": [{"method": "GET", "path": "**", "query": {"q": "c"}}]}]
    targets = ["/?q=ax&q=b", "/?q=b&q=c", "/"]
    assert [allowed(allow, "GET", target) for target in targets] == [True, False, False]
    assert [allowed(deny, "GET", target) for target in targets] == [True, False, True]


def test_an_endpoint_with_a_path_covers_only_that():
    endpoints = [{"access": "full", "path": "/v1/**"}]
    assert [allowed(endpoints, "GET", target) for target in ("/v1/a", "/v2/a")] == [True, False]


def test_only_listed_ports_are_open_and_a_key_opens_443():
    endpoint = {"host": "a.test", "ports": [8443]}
    grant = {"policy": {"network_policies": {"x": {"endpoints": [endpoint]}}}, "credentials": [{"host": "key.test"}]}
    assert find_endpoints(grant, "a.test", 8443) == [endpoint]
    assert allowed(find_endpoints(grant, "key.test", 443), "DELETE", "/")
    for address in (("a.test", 443), ("key.test", 8443)):
        with pytest.raises(Refusal):
            find_endpoints(grant, *address)


def test_an_authority_is_a_name_and_a_port_and_nothing_else():
    assert parse_authority("A.Test.:8443") == ("a.test", 8443)
    for text in (
        "",
        "evil.test/.a.test",
        "x@a.test",
        "a..test",
        "a.test:",
        "a.test\n",
        "[::1]:443",
        "a." * 130 + "test",
    ):
        assert parse_authority(text) is None


def test_a_tallied_target_is_short_printable_and_has_no_query():
    assert tally_target("GET a.test/\x1b[2J?token=1") == "GET a.test/_[2J"
    assert len(tally_target("x" * 5000)) == 200
