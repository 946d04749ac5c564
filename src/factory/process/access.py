"""What a sandboxed child may see and write. A path without a rule is read-only."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from factory.config.agents import AGENT_KINDS
from factory.config.load import Config
from factory.process import wsl
from factory.process.child import Child
from factory.process.macos import keychain_folder


class Access(Enum):
    """What a child may do with a path and everything under it."""

    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


Rules = dict[Path, Access]  # real paths that exist, parents first: the deepest rule wins

# Credentials and sockets to hide. Those of the agents are listed in `AGENT_KINDS`.
_IN_HOME = """
    .ssh .gnupg .netrc .git-credentials .git-credential-cache .cache/git/credential
    .password-store .vault-token .1password .local/share/keyrings .Xauthority
    .aws .azure .kube .oci .boto .s3cfg .terraform.d/credentials.tfrc.json .docker .colima .orbstack
    .pypirc .gem/credentials .cargo/credentials .cargo/credentials.toml
    .gemini .bash_history .zsh_history .zsh_sessions .lima Library/Cookies
"""
_IN_CONFIG_FOLDER = """
    gh hub glab-cli github-copilot git/credentials gcloud doctl op rclone containers/auth.json
    temporalio
"""
_IN_RUNTIME_FOLDER = """
    bus systemd keyring gcr gnupg openssh_agent ssh-agent.socket docker.sock podman containers
"""
_ON_MACHINE = """
    /var/run/docker.sock /run/docker.sock /run/containerd /run/podman /run/dbus /run/systemd/private
    /run/screen /run/secrets /tmp/.X11-unix
"""
# Variables whose value is a path to hide, or a list of them.
_PATH_VARIABLES = """
    SSH_AUTH_SOCK GNUPGHOME NETRC GH_CONFIG_DIR DOCKER_CONFIG KUBECONFIG AWS_SHARED_CREDENTIALS_FILE
    AZURE_CONFIG_DIR GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG
    TEMPORAL_CONFIG_FILE TEMPORAL_TLS_CLIENT_KEY_PATH
"""
# Variables whose value contains a socket's path, and the regex that finds it.
_SOCKET_VARIABLES = {
    "TMUX": r"^(/[^,]+)",
    "DOCKER_HOST": r"^unix://(/.+)",
    "DBUS_SESSION_BUS_ADDRESS": r"path=(/[^,;]+)",
}
_TOKEN_IN_GIT_CONFIG = re.compile(
    rb"https?://[^/\s]+@"  # a URL with a user name or password
    rb"|extraheader|password"
    rb"|gh[pousr]_|github_pat_",  # the prefixes of GitHub's tokens
    re.IGNORECASE,
)


def rules_for(config: Config, child: Child, temp: Path) -> Rules:
    """Returns the rules for one run, whose own temp folder is `temp`."""
    root = config.paths.root
    caches = config.home / "caches"
    writable = _existing([child.cwd, temp, caches, *opened_by_user(config), *child.writable])
    readable = _existing(path for path in child.readable if not _links_out_of(path, writable))
    hidden = _existing([*_credentials(), *_agent_sign_ins(), *_clone_secrets(config), temp.parent])

    # For the same path, the later rule wins.
    rules = dict.fromkeys(_existing([root, config.home]), Access.READ)
    rules |= dict.fromkeys(hidden, Access.HIDDEN)
    rules |= dict.fromkeys(writable, Access.WRITE)
    rules |= dict.fromkeys(readable, Access.READ)
    return {path: rules[path] for path in sorted(rules)}


def opened_by_user(config: Config) -> list[Path]:
    """Returns the real paths of the `sandbox_paths` that exist."""
    root = config.paths.root
    return _existing(root / Path(path).expanduser() for path in config.settings.sandbox_paths)


def hidden_paths(config: Config) -> list[Path]:
    """Returns the real paths that no sandboxed child sees, unless its own rules open them."""
    opened = opened_by_user(config)
    hidden = _existing([*_credentials(), *_agent_sign_ins(), *_clone_secrets(config)])
    return [path for path in hidden if path not in opened]


def access_to(path: Path, rules: Rules) -> Access:
    """Returns what the rules allow for a real path."""
    for candidate in (path, *path.parents):
        if candidate in rules:
            return rules[candidate]
    return Access.READ


def _existing(paths: Iterable[str | Path]) -> list[Path]:
    """Returns the real paths of those that exist, without devices (as in KUBECONFIG=/dev/null)."""
    found = (Path(os.path.realpath(path)) for path in paths if os.access(path, os.F_OK))
    return [path for path in found if not path.is_char_device()]


def _links_out_of(path: Path, writable: list[Path]) -> bool:
    """True if the path goes through a writable folder, and a link there leads out of it.

    An earlier child may have made that link, so it must not open its target.
    """

    def is_writable(candidate: Path) -> bool:
        real = Path(os.path.realpath(candidate))
        return any(real.is_relative_to(folder) for folder in writable)

    return not is_writable(path) and any(map(is_writable, path.parents))


def _credentials() -> Iterator[str | Path]:
    home = Path.home()
    uid = os.getuid()
    for folder, names in (
        (home, _IN_HOME),
        (home / ".config", _IN_CONFIG_FOLDER),
        (os.environ.get("XDG_CONFIG_HOME"), _IN_CONFIG_FOLDER),
        (os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{uid}", _IN_RUNTIME_FOLDER),
        (os.environ.get("CARGO_HOME"), "credentials credentials.toml"),
        (os.environ.get("TMUX_TMPDIR"), f"tmux-{uid}"),
        ("/", f"{_ON_MACHINE} /tmp/tmux-{uid}"),
    ):
        if folder:
            yield from (f"{folder}/{name}" for name in names.split())

    yield keychain_folder()
    yield from wsl.paths_to_windows()
    for variable in _PATH_VARIABLES.split():
        yield from _paths_in(variable)
    for variable, pattern in _SOCKET_VARIABLES.items():
        yield from re.findall(pattern, os.environ.get(variable, ""))


def _agent_sign_ins() -> Iterator[str | Path]:
    for kind in AGENT_KINDS.values():
        for location in kind.sign_in_paths:
            if location.startswith("$"):
                yield from _paths_in(location.removeprefix("$"))
            else:
                yield Path(location).expanduser()


def _paths_in(variable: str) -> list[str]:
    return [path for path in os.environ.get(variable, "").split(os.pathsep) if path]


def _clone_secrets(config: Config) -> Iterator[Path]:
    git_configs = [Path.home() / ".gitconfig", config.home / "store.git/config"]
    for folder in {config.paths.root, config.paths.clone, *config.paths.root.glob("projects/*/")}:
        for path in folder.glob(".env*"):
            if not (path / "pyvenv.cfg").exists():  # a virtual environment may be called .env
                yield path
        yield folder / "loop.local.json"
        git_configs.append(folder / ".git/config")

    for path in git_configs:
        with suppress(OSError):
            if _TOKEN_IN_GIT_CONFIG.search(path.read_bytes()):
                yield path
