"""The guard is judged as a function: nothing here connects to any address."""

import asyncio
import socket
from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from razzou_harness.sandbox.local.proxy import upstream
from razzou_harness.sandbox.local.proxy.addresses import is_allowed, own_networks
from razzou_harness.sandbox.local.proxy.refusal import Refusal
from tests.support.properties import seeded

PUBLIC = ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
INTERNAL = [
    "10.0.0.1",
    "172.16.0.1",
    "192.168.1.1",
    "100.64.0.1",
    "fd12::1",
    "fec0::1",
    "::ffff:10.0.0.1",
    "2002:a00:1::",
]
NEVER = [
    *(
        "127.0.0.1",
        "127.9.9.9",
        "::1",
        "::ffff:127.0.0.1",
        "64:ff9b::7f00:1",
        "::127.0.0.1",
        "0.0.0.0",
        "0.1.2.3",
        "::",
    ),
    *("169.254.169.254", "::ffff:169.254.169.254", "fe80::1%eth0", "fd00:ec2::254", "168.63.129.16", "224.0.0.1"),
]


def test_a_name_may_lead_only_to_public_addresses():
    assert [each for each in PUBLIC + INTERNAL + NEVER if is_allowed(each, private=False)] == PUBLIC


def test_a_private_host_may_be_internal_but_never_this_machine_or_its_metadata():
    assert [each for each in PUBLIC + INTERNAL + NEVER if is_allowed(each, private=True)] == PUBLIC + INTERNAL


def test_a_public_network_that_this_machine_is_on_is_not_public():
    networks = [ip_network("93.184.216.0/24"), ip_network("2606:2800:220:1::/64")]
    assert not any(is_allowed(each, private=False, own_networks=networks) for each in PUBLIC)


def test_the_router_of_a_machine_that_has_a_lone_ipv6_address_is_not_public():
    own = [ip_network("2606:2800:220:1::abc/128"), ip_network("93.184.216.33/32")]
    others = ["2606:2800:220:1::1", "2606:2800:220:2::1", "93.184.216.34"]
    assert [is_allowed(each, private=False, own_networks=own) for each in others] == [False, True, True]


def test_this_machine_is_on_the_loopback_network():
    assert ip_network("127.0.0.0/8") in own_networks()


@seeded(100)
@given(st.ip_addresses(v=4), st.booleans())
def test_a_mapped_address_is_judged_as_the_one_it_wraps(address, private):
    assert is_allowed(f"::ffff:{address}", private=private) == is_allowed(str(address), private=private)


@pytest.fixture
def dial(monkeypatch):
    """The addresses that the proxy would connect to, given what the name resolves to."""

    async def stop_short(addresses, port):
        raise LookupError(addresses)

    def dial(addresses, private_hosts=()):
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (each, 0)) for each in addresses])
        destination = upstream.find_destination({"routes": {}, "private_hosts": private_hosts}, "a.test", 443)
        with pytest.raises(LookupError) as stopped:
            asyncio.run(upstream.connect(destination))
        return stopped.value.args[0]

    monkeypatch.setattr(upstream, "_open_socket", stop_short)
    monkeypatch.setattr(upstream, "own_networks", lambda: [ip_network("93.184.217.0/24")])
    return dial


def test_the_socket_goes_to_the_address_that_was_judged(dial):
    assert dial(PUBLIC[:1]) == PUBLIC[:1]
    assert dial(INTERNAL[:1], private_hosts=["a.test"]) == INTERNAL[:1]


@pytest.mark.parametrize("bad", [INTERNAL[0], "93.184.217.1"])
def test_one_bad_address_among_a_names_refuses_it(dial, bad):
    with pytest.raises(Refusal, match="ssrf_denied"):
        dial([PUBLIC[0], bad], private_hosts=["b.test"])
