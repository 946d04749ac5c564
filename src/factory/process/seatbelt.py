"""Turns access rules into arguments for sandbox-exec, the sandbox of macOS."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from factory.process.access import Access, Rules, access_to
from factory.process.macos import keychain_folder

# The last rule that matches wins, but only among rules that name an operation in the same way:
# `file-read*` would not undo `file-read-data`.
_PROFILE_START = """(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath "/dev"))
; For a here-document, the bash of macOS ignores TMPDIR, and asks if this folder is writable.
(allow file-write* (literal "/private/var/tmp"))
(allow file-write* (regex #"^/private(/var)?/tmp/sh-thd[^/]*$"))
; Other processes, whose environment may hold a token.
(deny signal)
(allow signal (target same-sandbox))
(deny process-info*)
(allow process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
; Services that would act for the child, outside the sandbox.
(deny appleevent-send)
(deny lsopen)
(deny job-creation)
(deny user-preference-write)
(deny mach-lookup (global-name "com.apple.pasteboard.1"))
"""
# com.apple.SecurityServer stays open, because Secure Transport needs it for TLS, as in Cargo. It
# serves only the keychains whose files the child can read. These services need no file.
_CLOSE_KEYCHAIN = """(deny mach-lookup
  (global-name "com.apple.secd")
  (global-name "com.apple.securityd.xpc")
  (global-name "com.apple.security.keychaind")
  (global-name "com.apple.security.agent"))
"""
_PROFILE_RULES = {
    Access.HIDDEN: (
        "(deny file-read-data file-write* (subpath {path}))\n"
        "(deny network-outbound (remote unix-socket (subpath {path})))\n"
    ),
    Access.READ: "(allow file-read-data (subpath {path}))\n(deny file-write* (subpath {path}))\n",
    Access.WRITE: "(allow file-read-data file-write* (subpath {path}))\n",
}
_OPEN_SOCKETS = "(allow network-outbound (remote unix-socket (subpath {path})))\n"
# Names are looked up through a Unix socket, or through the first of these services.
_CLOSE_NETWORK = """(deny network-outbound)
(deny network-inbound (local ip "*:*"))
(allow network-inbound (local ip "localhost:*"))
(deny mach-lookup
  (global-name "com.apple.dnssd.service")
  (global-name "com.apple.nsurlsessiond"))
"""
_OPEN_PORT = '(allow network-outbound (remote tcp "localhost:{port}"))\n'
_KEEP_IN_PLACE = "(deny file-write-unlink (literal {path}))\n"
_ALLOW_LISTING = "(allow file-read-data (literal {path}))\n"


@dataclass(frozen=True)
class Openings:
    """What a closed network leaves open."""

    ports: Sequence[int]  # on the machine's loopback
    socket_folders: Sequence[Path]


def seatbelt_arguments(rules: Rules, openings: Openings | None = None) -> list[str]:
    """Returns sandbox-exec's arguments. Paths are passed as parameters, so none needs quoting."""
    entries = []
    for path, access in rules.items():
        template = _PROFILE_RULES[access]
        if access is not Access.HIDDEN and (not openings or path in openings.socket_folders):
            template += _OPEN_SOCKETS
        entries.append((path, template))
    entries += [(path, _KEEP_IN_PLACE) for path in _movable_paths(rules)]
    entries += [(path, _ALLOW_LISTING) for path in _hidden_parents(rules)]

    profile = _PROFILE_START
    if access_to(keychain_folder().resolve(), rules) is not Access.WRITE:
        profile += _CLOSE_KEYCHAIN
    if openings:
        profile += _CLOSE_NETWORK
        profile += "".join(_OPEN_PORT.format(port=port) for port in openings.ports)

    parameters = []
    for number, (path, template) in enumerate(entries):
        profile += template.format(path=f'(param "P{number}")')
        parameters += ["-D", f"P{number}={path}"]
    return [*parameters, "-p", profile, "--"]


def seatbelt_variables(rules: Rules) -> dict[str, str]:
    """Returns the variables that keep git from reading its settings, if those are hidden."""
    # A hidden file is refused here, not empty as on Linux, and git exits on that error.
    if access_to((Path.home() / ".gitconfig").resolve(), rules) is Access.HIDDEN:
        return {"GIT_CONFIG_GLOBAL": os.devnull}
    return {}


def _movable_paths(rules: Rules) -> list[Path]:
    """Returns the writable paths that have a rule, or hold a path that has one.

    A rule names a path, not a file. Renaming one of these would take files out of their rule, and
    a link in its place would give the next run's rule to the link's target.
    """
    paths = {path for ruled in rules for path in (ruled, *ruled.parents)}
    return sorted(path for path in paths if access_to(path, rules) is Access.WRITE)


def _hidden_parents(rules: Rules) -> list[Path]:
    """Returns the hidden folders above an open path. Some tools list all their parents."""
    opened = [path for path, access in rules.items() if access is not Access.HIDDEN]
    parents = {parent for path in opened for parent in path.parents}
    return sorted(path for path in parents if access_to(path, rules) is Access.HIDDEN)
