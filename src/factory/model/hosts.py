"""The entries of `network_allow`, and the hosts that they stand for."""

import re
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

Address = IPv4Address | IPv6Address

LOCALHOST = ("127.0.0.1", "::1")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_NAME = re.compile(r"(?=.{1,253}$)(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# A resolver reads `127.1`, `2130706433` and `0x7f000001` as addresses.
_ENDS_IN_NUMBER = re.compile(r"(^|\.)(\d+|0x[0-9a-f]*)$")
_EXAMPLES = "example.org, *.example.org or localhost:5432"


@dataclass(frozen=True)
class Host:
    """A name, `*.name`, an address or a range of addresses. Without a port, it means every port."""

    name: str
    port: int | None = None

    def __str__(self) -> str:
        if self.port is None:
            return self.name
        return f"[{self.name}]:{self.port}" if ":" in self.name else f"{self.name}:{self.port}"

    @property
    def address(self) -> Address | None:
        with suppress(ValueError):
            return ip_address(self.name)
        return None

    @property
    def is_loopback(self) -> bool:
        return self.name == "localhost" or bool(self.address and self.address.is_loopback)

    @property
    def entry(self) -> str:
        """What a user would add to `network_allow` for it."""
        if self.port in _DEFAULT_PORTS.values() and not self.is_loopback:
            return self.name
        return str(self)

    def covers(self, target: "Host") -> bool:
        """True if this entry stands for `target`, which is one name or address."""
        if self.port not in (None, target.port):
            return False
        if self.name.startswith("*."):
            return target.name.endswith(self.name.removeprefix("*"))
        if "/" in self.name:
            return target.address is not None and target.address in ip_network(self.name)
        if self.name == "localhost" and target.name in LOCALHOST:
            return True
        return self.name == target.name


def parse_host(text: str) -> Host:
    """Reads an entry of `network_allow`. Raises ValueError with the cause and the fix."""
    if "://" in text:
        found = host_of_url(text)
        example = found.entry if found else "example.org"
        # The URL is not repeated, as it may hold a password.
        raise ValueError(f"this is a URL: give only its host, {example!r}")
    if re.search(r"[\s,;]", text):
        raise ValueError(f"{text!r} is not one host: give each its own entry")
    if text.partition(":")[0] == "*":
        raise ValueError(f"{text!r} would allow every host: leave network_allow out for that")
    if "/" in text:
        return _parse_range(text)

    name, port = _split_port(text)
    wildcard = "*." if name.startswith("*.") else ""
    plain = _plain_name(name.removeprefix(wildcard))
    if plain is None or (wildcard and Host(plain).address):
        raise ValueError(f"{text!r} is not a host: write one such as {_EXAMPLES}")
    return Host(wildcard + plain, port)


def host_of_url(url: str) -> Host | None:
    """Returns the host and port that an HTTP or HTTPS URL leads to, or None for any other text."""
    try:
        parts = urlsplit(url.strip())
        port = parts.port
    except ValueError:
        return None
    name = _plain_name(parts.hostname or "")
    default_port = _DEFAULT_PORTS.get(parts.scheme.rpartition("+")[2])  # as in sparse+https
    if name is None or default_port is None:
        return None
    return Host(name, port or default_port)


def _plain_name(text: str) -> str | None:
    """Returns the one spelling of a name or an address, or None if the text is neither."""
    if "%" in text:  # an IPv6 zone, which may hold any text
        return None
    with suppress(ValueError):
        address = ip_address(text)
        return str(getattr(address, "ipv4_mapped", None) or address)
    try:
        name = text.removesuffix(".").encode("idna").decode().lower()
    except UnicodeError:
        return None
    return name if _NAME.fullmatch(name) and not _ENDS_IN_NUMBER.search(name) else None


def _split_port(text: str) -> tuple[str, int | None]:
    if bracketed := re.fullmatch(r"\[(.+)\](?::(.*))?", text):
        name, port = bracketed.groups()
    elif text.count(":") == 1:
        name, port = text.split(":")
    else:
        return text, None

    if port is None:
        return name, None
    if not re.fullmatch(r"[0-9]{1,5}", port) or not 0 < int(port) < 2**16:
        raise ValueError(
            f"{text!r} does not end in a port: give one from 1 to 65535, or none for all ports"
        )
    return name, int(port)


def _parse_range(text: str) -> Host:
    try:
        return Host(str(ip_network(text, strict=False)))
    except ValueError:
        raise ValueError(
            f"{text!r} has a path: give only a host, or a range such as 10.1.0.0/16"
        ) from None
