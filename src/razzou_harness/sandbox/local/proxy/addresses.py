"""Which addresses a listed name may lead to."""

import socket
import struct
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Network = IPv4Network | IPv6Network

_CLOUD_METADATA = ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254")  # those that aren't link-local
_NEVER = [ip_network(network) for network in ("0.0.0.0/8", "240.0.0.0/4", "::/96", *_CLOUD_METADATA)]
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")

_RTM_NEWADDR, _RTM_GETADDR, _NLM_F_REQUEST_DUMP, _NLMSG_DONE = 20, 22, 0x301, 3
_IFA_ADDRESS, _IFA_LOCAL = 1, 2


def is_allowed(text: str, *, private: bool, own_networks: Iterable[Network] = ()) -> bool:
    """Public addresses are, unless this machine is on their network. `private` adds those that are only internal."""
    address = _unwrap(ip_address(text))
    if address.is_loopback or address.is_link_local or address.is_multicast or any(address in net for net in _NEVER):
        return False
    public = address.is_global and (address.version == 4 or address in _GLOBAL_UNICAST)
    return private or (public and not any(address in network for network in own_networks))


def _unwrap(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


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
