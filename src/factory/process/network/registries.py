"""The package registries that the machine is configured for, which `setup_command` may reach.

Only the user's and the system's settings count. A builder could change those in a checkout.
"""

import configparser
import os
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from factory.model.hosts import Host, host_of_url

_URL = re.compile(r"https?://[^\s\"',|<>;)]+")
# A public registry serves its files from further hosts.
_COMPANIONS = {
    "pypi.org": ["files.pythonhosted.org"],
    "test.pypi.org": ["test-files.pythonhosted.org"],
    "registry.npmjs.org": ["registry.yarnpkg.com", "repo.yarnpkg.com"],
    "index.crates.io": ["static.crates.io"],
    "proxy.golang.org": ["sum.golang.org"],
    "repo.maven.apache.org": ["repo1.maven.org"],
    "rubygems.org": ["index.rubygems.org"],
    "plugins.gradle.org": ["plugins-artifacts.gradle.org"],
}


def registry_hosts() -> list[Host]:
    """Returns each tool's registries: those in its settings, or else its public one."""
    hosts = []
    for tool in (_python, _node, _cargo, _go, _maven, _gradle, _ruby, _nuget, _composer):
        for url in _URL.findall(" ".join(tool())):
            if host := host_of_url(url):
                hosts.append(host)
                hosts += [Host(name, host.port) for name in _COMPANIONS.get(host.name, [])]
    return list(dict.fromkeys(hosts))


def _python() -> list[str]:
    """pip and uv do not read each other's settings, but a mirror for one is meant for both."""
    main = _variables("PIP_INDEX_URL|UV_DEFAULT_INDEX|UV_INDEX_URL")
    extra = _variables("(PIP|UV)_(EXTRA_INDEX_URL|FIND_LINKS)|UV_INDEX|UV_PYTHON_INSTALL_MIRROR")

    for key, value in _pip_settings():
        if key == "index-url":
            main.append(value)
        elif key in ("extra-index-url", "find-links"):
            extra.append(value)

    files = [Path("/etc/uv/uv.toml"), _config_folder() / "uv/uv.toml"]
    files += map(Path, _variables("UV_CONFIG_FILE"))
    for settings in map(_toml, files):
        for table in (settings, *_tables([settings.get("pip")])):
            main += _values([table], "index-url")
            extra += _values([table], "extra-index-url") + _values([table], "find-links")
        for index in _tables(settings.get("index")):
            (main if index.get("default") else extra).extend(_values([index], "url"))
    return [*(main or ["https://pypi.org"]), *extra]


def _pip_settings() -> Iterator[tuple[str, str]]:
    home = Path.home()
    files = [
        Path("/etc/pip.conf"),
        Path("/etc/xdg/pip/pip.conf"),
        Path(sys.base_prefix, "pip.conf"),
    ]
    files += [home / ".pip/pip.conf", _config_folder() / "pip/pip.conf"]
    files += [Path(top, "Library/Application Support/pip/pip.conf") for top in ("/", home)]
    named = _variables("PIP_CONFIG_FILE")
    if named == [os.devnull]:  # pip then reads none
        return
    for file in (*files, *map(Path, named)):
        parser = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):
            parser.read_string(_text(file))
        for section in parser.values():
            yield from ((key.replace("_", "-"), value) for key, value in section.items())


def _node() -> list[str]:
    home = Path.home()
    files = [home / ".npmrc", home / ".yarnrc", home / ".yarnrc.yml", _config_folder() / "pnpm/rc"]
    files += map(Path, ("/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"))
    files += map(Path, _variables("NPM_CONFIG_(USER|GLOBAL)CONFIG"))
    text = os.path.expandvars("\n".join(map(_text, files)))

    main = _variables("NPM_CONFIG_REGISTRY|YARN_REGISTRY|YARN_NPM_REGISTRY_SERVER")
    main += re.findall(r"(?m)^(?:registry|npmRegistryServer)\b(.*)", text)
    extra = _variables("NPM_CONFIG_@.*:REGISTRY|COREPACK_NPM_REGISTRY")
    extra += re.findall(
        r"(?m)^(?:\"?@\S+:registry|[ \t]+(?:registry|npmRegistryServer))\b(.*)", text
    )
    extra += _values(_tables([_toml(home / ".bunfig.toml").get("install")]), "registry")
    return [*(main or ["https://registry.npmjs.org"]), *extra]


def _cargo() -> list[str]:
    folder = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    settings = _toml(folder / "config.toml") or _toml(folder / "config")
    sources = _tables(settings.get("source"))
    urls = _values(sources, "registry") + _values(_tables(settings.get("registries")), "index")
    urls += _variables("CARGO_REGISTRIES_.*_INDEX")
    if not _values(sources, "replace-with"):
        urls.append("https://index.crates.io")
    return urls


def _go() -> list[str]:
    folders = (_config_folder(), Path.home() / "Library/Application Support")
    text = "\n".join(_text(folder / "go/env") for folder in folders)
    proxies = _variables("GOPROXY") or re.findall(r"(?m)^GOPROXY=(.*)", text)
    return proxies or ["https://proxy.golang.org"]


def _maven() -> list[str]:
    mirrors: list[str] = []
    others: list[str] = []
    for file in (Path.home() / ".m2/settings.xml", Path("/etc/maven/settings.xml")):
        with suppress(ElementTree.ParseError):
            settings = ElementTree.fromstring(_text(file))
            for mirror in settings.iterfind(".//{*}mirror"):
                url = mirror.findtext("{*}url", "")
                replaced = mirror.findtext("{*}mirrorOf", "").strip().split(",")
                if mirror.findtext("{*}blocked") == "true":
                    continue
                (mirrors if {"*", "external:*", "central"} & {*replaced} else others).append(url)
            for tag in ("repository", "pluginRepository"):
                others += [url.text or "" for url in settings.iterfind(f".//{{*}}{tag}/{{*}}url")]
    return [*(mirrors or ["https://repo.maven.apache.org"]), *others]


def _gradle() -> list[str]:
    return ["https://plugins.gradle.org", "https://services.gradle.org"]


def _ruby() -> list[str]:
    mirrors = re.findall(r"(?m)^BUNDLE_MIRROR__\S+: (.*)", _text(Path.home() / ".bundle/config"))
    sources = re.findall(r"(?m)^\s*- (.*)", _text(Path.home() / ".gemrc"))
    return [*(mirrors or ["https://rubygems.org"]), *sources]


def _nuget() -> list[str]:
    with suppress(ElementTree.ParseError):
        settings = ElementTree.fromstring(_text(Path.home() / ".nuget/NuGet/NuGet.Config"))
        return [source.get("value", "") for source in settings.iterfind("packageSources/add")]
    return ["https://api.nuget.org"]


def _composer() -> list[str]:
    return ["https://repo.packagist.org"]


def _variables(pattern: str) -> list[str]:
    """Returns the values of the variables whose names match, in any letter case."""
    names = re.compile(pattern, re.IGNORECASE)
    return [value for name, value in os.environ.items() if value and names.fullmatch(name)]


def _config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""


def _toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(file))
    except tomllib.TOMLDecodeError:
        return {}


def _tables(value: object) -> list[dict[str, Any]]:
    """Returns the tables in an array, or in a table."""
    members = list(value.values()) if isinstance(value, dict) else value
    return [each for each in members if isinstance(each, dict)] if isinstance(members, list) else []


def _values(tables: Iterable[dict[str, Any]], key: str) -> list[str]:
    """Returns each table's value as text, in which URLs can be found whatever its shape."""
    return [str(table[key]) for table in tables if key in table]
