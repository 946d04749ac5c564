import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.process.bench import Bench

_HOME = Path.home()


@pytest.fixture
def bench(monkeypatch, request):
    """Directly under /tmp: socket paths must be short, and another user must be able to get there."""
    parent = getattr(request, "param", "/tmp")
    folder = Path(tempfile.mkdtemp(dir=parent if os.access(parent, os.W_OK) else None)).resolve()
    for name, default in (("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")):
        monkeypatch.setenv(name, os.environ.get(name, str(_HOME / default)))
    for name in ("CARGO_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(folder / "home"))
    bench = Bench(folder)
    yield bench
    for process in bench.processes():
        process.kill()
    bench.launcher.end_strays()
    shutil.rmtree(folder)


@pytest.fixture
def box(bench):
    if problem := bench.launcher.sandbox_problem():
        pytest.skip(problem)
    return bench


@pytest.fixture(params=[False, True], ids=["plain", "sandboxed"])
def sandboxed(request):
    if request.param:
        request.getfixturevalue("box")
    return request.param
