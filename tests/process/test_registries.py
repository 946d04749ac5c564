"""The registries that `setup_command` may reach, and the real pip and npm on a closed network."""

import io
import json
import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from factory.process.network import registries
from factory.process.network.registries import registry_hosts
from tests.process.project import write

MAVEN = """<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0"><mirrors>
<mirror><mirrorOf>*</mirrorOf><url>https://own.test/maven</url></mirror>
<!-- <mirror><mirrorOf>*</mirrorOf><url>https://old.test/</url></mirror> -->
</mirrors></settings>"""
CARGO = """[source.crates-io]
replace-with = "own"
[source.own]
registry = "sparse+https://own.test/cargo/"
"""


@pytest.fixture
def machine(project, monkeypatch):
    """The project, on a machine where no tool has settings."""
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_", "YARN_", "CARGO_", "GOP", "COREPACK_")):
            monkeypatch.delenv(name)
    read = registries._text
    monkeypatch.setattr(
        registries, "_text", lambda file: read(file) if project.home in file.parents else ""
    )
    return project


def names():
    return {host.entry for host in registry_hosts()}


def test_without_settings_the_public_registries_count(machine):
    public = "pypi.org files.pythonhosted.org registry.npmjs.org static.crates.io sum.golang.org"
    assert names() >= set(public.split())


@pytest.mark.parametrize(
    ("place", "text", "replaced"),
    [
        ("PIP_INDEX_URL", "https://me:pw@own.test/simple", "pypi.org"),
        ("UV_INDEX", "corp=https://own.test/simple", None),
        (".config/pip/pip.conf", "[global]\nindex-url = https://own.test/%7e\n", "pypi.org"),
        (".pip/pip.conf", "[install]\nextra_index_url =\n /wheels\n https://own.test\n", None),
        (".config/uv/uv.toml", '[[index]]\nurl = "https://own.test"\ndefault = true', "pypi.org"),
        ("npm_config_registry", "https://own.test/", "registry.npmjs.org"),
        (".npmrc", "#registry=https://old.test\nregistry=https://own.test", "registry.npmjs.org"),
        (".npmrc", "proxy=http://old.test\n@corp:registry=https://own.test\n", None),
        (".yarnrc.yml", 'npmRegistryServer: "https://own.test"\n', "registry.npmjs.org"),
        (".cargo/config.toml", CARGO, "index.crates.io"),
        ("GOPROXY", "https://own.test,direct", "proxy.golang.org"),
        (".config/go/env", "GOPROXY=https://own.test|direct\n", "proxy.golang.org"),
        (".m2/settings.xml", MAVEN, "repo.maven.apache.org"),
    ],
)
def test_a_mirror_replaces_the_public_registry_and_an_extra_one_does_not(
    machine, monkeypatch, place, text, replaced
):
    public = names()
    if place.startswith("."):
        write(machine.home / place, text)
    else:
        monkeypatch.setenv(place, text)
    assert names() - public == {"own.test"}
    assert replaced in public - names() if replaced else public < names()


@pytest.mark.parametrize("text", ["\0[ <", "index = 3\nsource = [1]\npip = 'x'"])
def test_broken_settings_count_as_none(machine, text):
    public = names()
    for name in (".pip/pip.conf", ".config/uv/uv.toml", ".cargo/config.toml", ".m2/settings.xml"):
        write(machine.home / name, text)
    assert names() == public


def serve_wheel(machine, server, url):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as files:
        files.writestr("lib.py", "")
        files.writestr("lib-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lib\nVersion: 1\n")
        files.writestr("lib-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr("lib-1.dist-info/RECORD", "")
    server.files["/simple/lib/"] = b'<a href="/lib-1-py3-none-any.whl">lib</a>'
    server.files["/lib-1-py3-none-any.whl"] = wheel.getvalue()
    write(machine.home / ".config/pip/pip.conf", f"[global]\nindex-url = {url}/simple\n")
    options = "--retries 0 --no-cache-dir --disable-pip-version-check --trusted-host mirror.test"
    return f"{Path(sys.executable)} -m pip install {options} --target got lib", "got/lib.py"


def serve_tarball(machine, server, url):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    package = {"name": "lib", "version": "1.0.0"}
    tarball = io.BytesIO()
    with tarfile.open(fileobj=tarball, mode="w:gz") as files:
        files.add(write(machine.folder / "lib.json", json.dumps(package)), "package/package.json")
    version = package | {"dist": {"tarball": f"{url}/lib.tgz"}}
    listing = {"name": "lib", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    server.files |= {"/lib": json.dumps(listing).encode(), "/lib.tgz": tarball.getvalue()}
    write(machine.home / ".npmrc", f"registry={url}/\nupdate-notifier=false\naudit=false\n")
    write(machine.cwd / "package.json", "{}")
    return "npm install --fetch-retries 0 lib", "node_modules/lib/package.json"


@pytest.mark.parametrize("serve", [serve_wheel, serve_tarball], ids=["pip", "npm"])
@pytest.mark.parametrize("host", ["mirror.test", "127.0.0.1"])
def test_a_real_installer_reaches_the_machines_mirror(
    closed, machine, server, resolver, serve, host
):
    resolver.names["mirror.test"] = ["127.0.0.1"]
    command, installed = serve(machine, server, f"http://{host}:{server.port}")
    refused = machine.allow()

    if host == "mirror.test":
        failed = machine.run(command, True)
        assert failed.code and f"refused mirror.test:{server.port}" in failed.output
        assert server.requests == [] and refused.pop()

    ended = machine.run(command, True, hosts=registry_hosts())
    assert (machine.cwd / installed).exists(), ended.output
    assert refused == []
