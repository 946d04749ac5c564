import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from tests.process.project import FakeProject
from tests.process.servers import Resolver, web_server

_HOME = Path.home()


@pytest.fixture
def project(monkeypatch, request):
    """It lies directly under /tmp, so that socket paths are short and other users can reach it."""
    parent = getattr(request, "param", "/tmp")
    folder = Path(tempfile.mkdtemp(dir=parent if os.access(parent, os.W_OK) else None)).resolve()
    for name, default in (("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")):
        monkeypatch.setenv(name, os.environ.get(name, str(_HOME / default)))
    for name in ("CARGO_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(folder / "home"))
    project = FakeProject(folder)
    yield project
    for process in project.processes():
        process.kill()
    project.launcher.end_orphans()
    shutil.rmtree(folder)


@pytest.fixture
def sandbox(project):
    """The project, for a test that is skipped if the sandbox does not work here."""
    if problem := project.launcher.sandbox_problem():
        pytest.skip(problem)
    return project


@pytest.fixture
def resolver(monkeypatch):
    """Made-up names in place of real ones, and no proxy of the machine's."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    resolver = Resolver()
    monkeypatch.setattr("socket.getaddrinfo", resolver)
    return resolver


@pytest.fixture
def closed(sandbox, resolver):
    """The project, for a test that gives it a `network_allow` with `allow`."""
    if sys.platform != "linux":
        pytest.skip("needs a network namespace")
    return sandbox


@pytest.fixture
def server():
    with web_server() as server:
        yield server


@pytest.fixture(params=[False, True], ids=["plain", "sandboxed"])
def sandboxed(request):
    if request.param:
        request.getfixturevalue("sandbox")
    return request.param
