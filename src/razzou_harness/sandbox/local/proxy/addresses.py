"""Which addresses a listed name may lead to."""

import socket
import struct
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network

from razzou_harness.network.addresses import owner_may_name, unwrapped

Network = IPv4Network | IPv6Network

_GLOBAL_UNICAST = IPv6Network("2000::/3")

_RTM_NEWADDR, _RTM_GETADDR, _NLM_F_REQUEST_DUMP, _NLMSG_DONE = 20, 22, 0x301, 3
_IFA_ADDRESS, _IFA_LOCAL = 1, 2


def is_allowed(text: str, *, private: bool, own_networks: Iterable[Network] = ()) -> bool:
    """Public addresses are, unless this machine is on their network. `private` adds those that are only internal."""
    address = unwrapped(text)
    if address.is_loopback or not owner_may_name(text):
        return False
    public = address.is_global and (address.version == 4 or address in _GLOBAL_UNICAST)
    return private or (public and not any(address in _link_of(network) for network in own_networks))


def _link_of(network: Network) -> Network:
    """DHCPv6 gives a machine a /128, which says nothing of the /64 that it shares with its router and neighbours."""
    return network.supernet(new_prefix=64) if network.prefixlen > 64 else network


def own_networks() -> list[Network]:
    """The networks of this machine's interfaces. A machine and its router may well have public addresses."""
    networks: list[Network] = []
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(struct.pack("=IHHII8x", 24, _RTM_GETADDR, _NLM_F_REQUEST_DUMP, 1, 0))
        messages = b""
        while True:
            messages = messages or kernel.recv(65536)
            size, kind = struct.unpack_from("=IH", messages)
            if kind == _NLMSG_DONE:
                return networks
            if kind != _RTM_NEWADDR:
                raise OSError("the kernel did not list this machine's addresses")
            prefix, attributes, messages = messages[17], messages[24:size], messages[_aligned(size) :]
            while attributes:
                size, kind = struct.unpack_from("=HH", attributes)
                if kind in (_IFA_ADDRESS, _IFA_LOCAL) and size - 4 in (4, 16):
                    networks.append(ip_network((attributes[4:size], prefix), strict=False))
                attributes = attributes[_aligned(size) :]


def _aligned(size: int) -> int:
    return (size + 3) & ~3
