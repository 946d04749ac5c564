"""Which hosts and addresses one run may reach. Nothing here does I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import IPv6Address, ip_address, ip_network

from factory.model.hosts import LOCALHOST, Address, Host

_NAT64 = ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class Refusal:
    """A connection that was not made."""

    host: Host
    address: str | None = None  # set if the name is listed, but this private address is not

    @property
    def entry(self) -> str:
        """What to add to `network_allow`, so that it is made."""
        return Host(self.address or self.host.name, self.host.port).entry

    def __str__(self) -> str:
        why = "it is not in network_allow"
        if self.address:
            why = f"its address {self.address} is private, and not in network_allow"
        fix = f'To allow it, add "{self.entry}" to network_allow in loop.json'
        return f"the sandbox refused {self.host}, as {why}. {fix}"


@dataclass(frozen=True)
class NetworkPolicy:
    """The user's list, and the hosts that the machine's own settings name for this run."""

    listed: Sequence[Host]
    configured: Sequence[Host] = ()  # these may have any address

    def allows_name(self, target: Host) -> bool:
        """It is asked before the name is looked up, because a look-up can carry data out."""
        if target.name == "localhost":
            return any(self._covers(Host(address, target.port)) for address in LOCALHOST)
        return self._covers(target)

    def allows_address(self, target: Host, address: str) -> bool:
        """True if an allowed name may be reached at this address."""
        if self.is_configured(target) or self._covers(Host(address, target.port)):
            return True
        return _is_public(ip_address(address))

    def is_configured(self, target: Host) -> bool:
        return any(host.covers(target) for host in self.configured)

    @property
    def machine_ports(self) -> list[Host]:
        """The ports on the machine's loopback that the run may reach, each with its address."""
        ports = []
        for host in (*self.listed, *self.configured):
            if host.is_loopback and host.port:
                addresses = LOCALHOST if host.name == "localhost" else [host.name]
                ports += [Host(address, host.port) for address in addresses]
        return list(dict.fromkeys(ports))

    def _covers(self, target: Host) -> bool:
        return any(host.covers(target) for host in (*self.listed, *self.configured))


def _is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return _is_public(ip_address(address.packed[-4:]))
        if inner := address.ipv4_mapped or address.sixtofour:
            return _is_public(inner)
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)
