"""The entries of `network_allow`, and what they allow. Nothing here makes a connection."""

import asyncio

import pytest
from pydantic import ValidationError

from factory.config.settings import Settings
from factory.model.hosts import Host, host_of_url, parse_host
from factory.process.network.dial import RefusedError, dial
from factory.process.network.policy import NetworkPolicy

PUBLIC = "93.184.216.34"


def policy(*entries, configured=()):
    return NetworkPolicy([parse_host(entry) for entry in entries], configured)


@pytest.mark.parametrize(
    ("entry", "stored"),
    [
        (" Example.ORG. ", "example.org"),
        ("*.example.org:8443", "*.example.org:8443"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("[0:0::1]:5432", "[::1]:5432"),
        ("fd00::1", "fd00::1"),
        ("10.1.2.3/16", "10.1.0.0/16"),
    ],
)
def test_an_entry_has_one_spelling(entry, stored):
    assert Settings(network_allow=[entry]).network_allow == [stored]


@pytest.mark.parametrize(
    ("entry", "advice"),
    [
        ("https://me:pw@example.org/simple", "give only its host, 'example.org'"),
        ("http://localhost:8080/", "give only its host, 'localhost:8080'"),
        ("example.org/simple", "has a path"),
        ("a.example, b.example", "its own entry"),
        ("*", "leave network_allow out"),
        *((entry, "1 to 65535") for entry in ("localhost:0", "db:70000", "db:http", "db:", "db:*")),
        *(
            (entry, "is not a host")
            for entry in ("*example.org", "a.*.org", ".example.org", "me@x.org", "10.*", "127.1")
        ),
    ],
)
def test_a_bad_entry_is_refused_with_the_fix(entry, advice):
    with pytest.raises(ValidationError) as caught:
        Settings(network_allow=[entry])
    assert advice in caught.value.errors()[0]["msg"]


@pytest.mark.parametrize(
    ("entry", "target", "allowed"),
    [
        ("example.org", "EXAMPLE.org.:8443", True),
        ("example.org", "www.example.org", False),
        ("example.org", "example.org.evil.test", False),
        ("example.org:443", "example.org:22", False),
        ("*.example.org", "a.b.example.org", True),
        ("*.example.org", "example.org", False),
        ("*.example.org", "badexample.org", False),
        ("localhost:5432", "127.0.0.1:5432", True),
        ("localhost:5432", "[::1]:5432", True),
        ("localhost:5432", "localhost:5433", False),
        ("localhost:5432", "127.0.0.2:5432", False),
        ("127.0.0.1:5432", "localhost:5432", True),
        ("10.1.0.0/16", "10.1.2.3:80", True),
        ("10.1.0.0/16", "[::ffff:10.2.0.1]:80", False),
    ],
)
def test_what_an_entry_covers(entry, target, allowed):
    assert policy(entry).allows_name(host_of_url(f"https://{target}")) == allowed


@pytest.fixture
def connected(monkeypatch, resolver):
    """The addresses that `dial` would have connected to."""
    addresses = []

    async def note(address, port, **_):
        addresses.append(address)
        raise ConnectionRefusedError

    monkeypatch.setattr("asyncio.open_connection", note)
    return addresses


def attempt(policy, name="app.test"):
    """Returns the refusal, if there is one."""
    with pytest.raises((RefusedError, OSError)) as caught:
        asyncio.run(dial(policy, Host(name, 443), tunnel=False))
    return getattr(caught.value, "refusal", None)


_PRIVATE = """
    10.0.0.5 172.16.0.1 192.168.1.1 100.64.0.1 169.254.7.7 127.0.0.9 0.0.0.0 224.0.0.1
    ::1 :: fd00::5 fe80::1 fec0::1 64:ff9b::a00:5 2002:a00:5::1
"""


@pytest.mark.parametrize("address", _PRIVATE.split())
def test_a_private_address_must_be_listed_too(resolver, connected, address):
    resolver.names["app.test"] = [address]
    refusal = attempt(policy("app.test"))
    assert f"its address {address} is private" in str(refusal) and connected == []

    assert attempt(policy("app.test", refusal.entry)) is None
    assert attempt(policy(configured=[Host("app.test", 443)])) is None
    assert connected == [address, address]


def test_an_ipv4_address_in_ipv6_form_is_judged_as_ipv4():
    assert not policy("app.test").allows_address(Host("app.test", 443), "::ffff:10.0.0.5")


def test_only_the_checked_addresses_of_one_look_up_are_connected_to(resolver, connected):
    resolver.names["app.test"] = ["10.0.0.5", PUBLIC, "64:ff9b::5db8:d822"]
    assert attempt(policy("*.test")) is None
    assert connected == [PUBLIC, "64:ff9b::5db8:d822"]
    assert resolver.asked == ["app.test"]


def test_an_upstream_proxy_gets_no_name_that_has_a_private_address(
    resolver, connected, monkeypatch
):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    resolver.names["app.test"] = [PUBLIC, "10.0.0.5"]
    assert attempt(policy("app.test")).entry == "10.0.0.5"
    assert connected == []


def test_an_unlisted_name_is_not_even_looked_up(resolver, connected):
    assert attempt(policy("other.test", "10.0.0.5"), "secret.app.test").entry == "secret.app.test"
    assert resolver.asked == connected == []
