"""What the launcher gives sandbox-exec. A script stands for it, so these run on any system."""

import os
import re
from pathlib import Path

import pytest

from factory.process.access import Access
from factory.process.launcher import SandboxTrial
from factory.process.seatbelt import seatbelt_arguments
from tests.process.project import write

KEYCHAIN_SERVICE = '(global-name "com.apple.secd")'


def with_paths(arguments):
    """Returns the profile, with each parameter replaced by its path."""
    paths = dict(word.split("=", 1) for word in arguments if re.match(r"P\d+=", word))
    profile = arguments[arguments.index("-p") + 1]
    return re.sub(r'\(param "(P\d+)"\)', lambda found: paths[found[1]], profile)


@pytest.fixture
def mac(project, monkeypatch):
    """The project, whose sandboxed children print sandbox-exec's arguments and their variables."""
    programs = {
        "sandbox-exec": 'printf "%s\\0" "$@"; env',
        "getconf": f'mkdir -p "{project.folder}/$1"; echo "{project.folder}/$1/"',
    }
    for name, script in programs.items():
        write(project.folder / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder}/bin:{os.environ['PATH']}")
    monkeypatch.setattr("factory.process.launcher._MACOS", True)
    monkeypatch.setattr("factory.process.launcher._SANDBOX", "sandbox-exec")
    monkeypatch.setattr("factory.process.launcher.Launcher.sandbox_trial", lambda _: SandboxTrial())
    return project


def profile_of(mac, **more):
    return with_paths(mac.run("true", True, **more).output.split("\0")[:-1])


def test_the_profile_keeps_the_order_of_the_rules_and_paths_out_of_its_text():
    odd = '/home/a") (allow default'
    rules = {
        Path(odd): Access.HIDDEN,
        Path(odd, "state"): Access.WRITE,
        Path(odd, "state/deep/settings"): Access.READ,
    }
    arguments = seatbelt_arguments(rules)
    *_, flag, profile, end = arguments
    assert (flag, end) == ("-p", "--")
    assert odd not in profile
    assert profile.count("(") == profile.count(")")

    lines = with_paths(arguments).replace(odd, "~").splitlines()
    assert [line for line in lines if "file-" in line and "~" in line] == [
        "(deny file-read-data file-write* (subpath ~))",
        "(allow file-read-data file-write* (subpath ~/state))",
        "(allow file-read-data (subpath ~/state/deep/settings))",
        "(deny file-write* (subpath ~/state/deep/settings))",
        # A rename of either would take the settings out of their rule.
        "(deny file-write-unlink (literal ~/state))",
        "(deny file-write-unlink (literal ~/state/deep))",
        "(allow file-read-data (literal ~))",
    ]
    assert next(line for line in lines if "file-" in line) == "(deny file-write*)"


@pytest.mark.parametrize("name", ["DARWIN_USER_TEMP_DIR", "DARWIN_USER_CACHE_DIR"])
def test_the_users_temp_folders_are_writable(mac, name):
    assert f"(allow file-read-data file-write* (subpath {mac.folder / name}))" in profile_of(mac)


def test_a_getconf_without_an_answer_opens_nothing(mac):
    write(mac.folder / "bin/getconf", "#!/bin/sh\necho\n")
    assert f"file-write* (subpath {Path.cwd()}))" not in profile_of(mac)


def test_the_keychain_is_closed_unless_it_is_opened_by_name(mac):
    keychains = write(mac.home / "Library/Keychains/login.keychain-db").parent
    mac.configure(sandbox_paths=["~"])
    closed = profile_of(mac)
    assert f"(deny file-read-data file-write* (subpath {keychains}))" in closed
    assert KEYCHAIN_SERVICE in closed

    opened = profile_of(mac, writable=[keychains])
    assert f"(allow file-read-data file-write* (subpath {keychains}))" in opened
    assert KEYCHAIN_SERVICE not in opened


@pytest.mark.parametrize(("settings", "skipped"), [("name = A", False), ("password = a", True)])
def test_git_skips_its_settings_only_if_they_are_hidden(mac, settings, skipped):
    write(mac.home / ".gitconfig", f"[user]\n{settings}\n")
    assert ("GIT_CONFIG_GLOBAL=/dev/null" in mac.run("true", True).output) == skipped


def test_a_closed_network_leaves_only_the_proxy_listed_ports_and_own_sockets(mac):
    assert "(deny network-outbound)" not in profile_of(mac)

    mac.allow("localhost:5432", "example.org")
    *arguments, variables = mac.run("true", True).output.split("\0")
    proxy_port = re.search(r"(?m)^HTTPS_PROXY=http://127.0.0.1:(\d+)$", variables)[1]
    closing, _, rest = with_paths(arguments).partition("(deny network-outbound)\n")
    assert "(allow network-outbound" not in closing
    assert re.findall(r'remote tcp "(.*)"', rest) == [f"localhost:{proxy_port}", "localhost:5432"]
    folders = re.findall(r"allow network-outbound \(remote unix-socket \(subpath (.*?)\)", rest)
    assert set(folders) == {str(mac.cwd), re.search(r"(?m)^TMPDIR=(.*)", variables)[1]}
