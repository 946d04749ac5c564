import shlex
import shutil
import sys
from dataclasses import replace

import pytest

from tests.core.test_checkouts import WorkspaceHarness

# Without the plugins that happen to be installed, pytest starts in a fraction of the time.
PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest"
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs node")


class Project(WorkspaceHarness):
    def configure(self, **values):
        settings = self.commands.settings.model_copy(update=values)
        self.commands = replace(self.commands, settings=settings)

    def run(self, files, command=PYTEST, **options):
        return self.commands.run_tests(self.checkout, self.commit(files), command, **options)


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "it's here"
    folder.mkdir()
    return Project(folder)


def outcomes(report):
    return {case.id: case.outcome for case in report.cases}
