"""Addresses: how one is spelled, and those that nothing opens to a sandbox. Pure."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

# OpenShell's name for the machine that runs the sandboxes. Both drivers reach its loopback by plain HTTP, and only on
# the ports in `Access.machine_ports`, which no config can fill.
THIS_MACHINE = "host.openshell.internal"

_CLOUD_METADATA = ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254")  # those that aren't link-local
_NEVER = [ip_network(network) for network in ("0.0.0.0/8", "240.0.0.0/4", "::/96", *_CLOUD_METADATA)]
_NAT64 = IPv6Network("64:ff9b::/96")


def unwrapped(text: str) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address := ip_address(text), IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def owner_may_name(text: str) -> bool:
    """Loopback and private addresses too, but none that is link-local, a cloud's metadata or no machine's."""
    address = unwrapped(text)
    return address.is_loopback or not (
        address.is_link_local or address.is_multicast or any(address in network for network in _NEVER)
    )


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def bracketed(host: str) -> str:
    """As a URL spells it."""
    return f"[{host}]" if ":" in host else host
