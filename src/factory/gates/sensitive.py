"""Finds, by their names, the folders that no unattended agent should change."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from factory.config.crons import exact_pattern
from factory.config.load import Config
from factory.gates.denied import denied, denied_patterns
from factory.workspace.git import Git

_SENSITIVE_WORD = re.compile(
    r"o?auth[nz2]?|authentication|authori[sz]ation|sso|iam|rbac|security"
    r"|payments?|billing|payouts?"
    r"|secrets?|credentials?|certs|vault"
    r"|infra|infrastructure|terraform|pulumi|ansible|k8s|kubernetes|helm|deploy(ments?)?"
    r"|migrations"
)
# What lies under these is not the product, whatever its name: `tests/auth/`, `docs/deploy/`.
_HARMLESS_FOLDER = re.compile(
    r"(__)?(tests?|mocks)(__)?|specs?|e2e|testdata|fixtures|docs?|examples?"
    r"|node_modules|vendor|third_party|\.?venv|\.claude|\.agents|\.codex"
)
_WORD = re.compile(r"OAuth|[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])")  # of `user_auth` or `PaymentGateway`


def exposed_folders(config: Config) -> list[str]:
    """Returns the clone's sensitive folders in which a builder may change a file."""
    git = Git(config.paths.clone)
    files = git.paths("ls-files", "--cached", "--others", "--exclude-standard")
    patterns = denied_patterns([], config.settings.deny_paths)
    return [
        folder
        for folder, inside in sorted(_by_sensitive_folder(files).items())
        if len(denied(inside, {}, patterns)) < len(inside)
    ]


def deny_paths_with(config: Config, folders: Iterable[str]) -> list[str]:
    """Returns a value for `deny_paths` that denies these too. Its last match decides."""
    return [*config.settings.deny_paths, *(exact_pattern(f"{folder}/") for folder in folders)]


def deny_setting(config: Config, folders: Iterable[str]) -> str:
    """Returns that as a line for loop.json."""
    return f'"deny_paths": {json.dumps(deny_paths_with(config, folders), ensure_ascii=False)}'


def _by_sensitive_folder(files: Iterable[str]) -> dict[str, list[str]]:
    outermost = cache(_outermost_sensitive)
    by_folder = defaultdict(list)
    for file in files:
        # git lists another repo inside the clone as its folder, and no change can reach into it.
        if not file.endswith("/") and (folder := outermost(file.rpartition("/")[0])):
            by_folder[folder].append(file)
    return by_folder


def _outermost_sensitive(folder: str) -> str | None:
    names = folder.split("/")
    for depth, name in enumerate(names, 1):
        if _HARMLESS_FOLDER.fullmatch(name.lower()):
            return None
        if any(_SENSITIVE_WORD.fullmatch(word.lower()) for word in _WORD.findall(name)):
            return "/".join(names[:depth])
    return None
