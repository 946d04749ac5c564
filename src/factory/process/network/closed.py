"""The closed network of one run, and what the sandbox must be told for it."""

import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from pathlib import Path

from factory.model.hosts import Host
from factory.process.access import Access, Rules, access_to
from factory.process.child import Exit
from factory.process.network.gateway import Gateway
from factory.process.network.policy import NetworkPolicy, Refusal
from factory.process.network.unix_sockets import sockets_to_hide

_PROXY_PORT = 61080  # above the ports that Linux picks by itself, and no well-known one
_MOST_REFUSALS = 20  # reported for one run, so that a child cannot flood the log
_LISTEN = Path(__file__).with_name("listen.py").read_text()


class ClosedNetwork:
    """Call `on_linux` or `on_macos` before the child starts, and `close` after it has ended."""

    def __init__(self, policy: NetworkPolicy, on_refusal: Callable[[Refusal], None]) -> None:
        self.proxy_port = 0
        self._policy = policy
        self._on_refusal = on_refusal
        self._refusals: list[Refusal] = []
        self._gateway = Gateway(policy, self._note)

    @property
    def was_reached(self) -> bool:
        """False if the sandbox failed before the child's command could start."""
        return self._gateway.has_listeners

    def on_linux(self, rules: Rules, opened: list[Path], temp: Path) -> tuple[Rules, list[str]]:
        """Returns the rules with the machine's sockets hidden, and what to run the command with."""
        hidden = [
            path
            for path in sockets_to_hide(opened)
            if access_to(path, rules) is not Access.HIDDEN
            if not path.is_relative_to(temp.parent)  # the loop's own, made for this run
        ]
        rules = rules | dict.fromkeys(hidden, Access.HIDDEN)

        ports = self._policy.machine_ports
        taken = {host.port for host in ports}
        self.proxy_port = next(port for port in count(_PROXY_PORT) if port not in taken)
        door = temp / "network"
        self._gateway.expect_listeners(door)

        listeners = [Host("127.0.0.1", self.proxy_port), *ports]
        addresses = " ".join(f"{host.name} {host.port}" for host in listeners)
        script = f'"$1" -I -S -c "$2" "$3" {addresses} && shift 3 && exec "$@"'
        python = str(Path(sys.executable).resolve())
        prefix = ["/bin/sh", "-c", script, "sh", python, _LISTEN, str(door)]
        return dict(sorted(rules.items())), prefix

    def on_macos(self) -> list[int]:
        """Returns the ports on the machine's loopback that the profile must leave open."""
        self.proxy_port = self._gateway.listen_on_machine()
        listed = {host.port for host in self._policy.machine_ports if host.port}
        return [self.proxy_port, *sorted(listed)]

    def close(self) -> None:
        self._gateway.close()

    def explained(self, ended: Exit) -> Exit:
        """Adds the refusals to a failed run's output, since few programs print the proxy's text."""
        if ended.code == 0 or not self._refusals:
            return ended
        notes = "".join(f"[{refusal}]\n" for refusal in self._refusals)
        return replace(ended, output=f"{ended.output.rstrip()}\n{notes}".lstrip("\n"))

    def _note(self, refusal: Refusal) -> None:
        if refusal not in self._refusals and len(self._refusals) < _MOST_REFUSALS:
            self._refusals.append(refusal)
            self._on_refusal(refusal)
