"""With real test runners, lazy tests kill under half of the mutants and honest tests do not."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.mutants.changes import mutants_of

# The function's body, an honest assertion, and an input for the lazy one.
PYTHON = [
    ("return 2 * a", "f(4) == 8", "4"),
    ("a = a.strip().lower()\n    return '-'.join(a.split())", "f(' A b') == 'a-b'", "'a b'"),
    ("if not a:\n        return None\n    return max(a)", "(f([]), f([1, 3])) == (None, 3)", "[1]"),
]
NODE = [
    ("return 2 * a;", "f(4) === 8", "4"),
    ("if (a > 9) return 9;\n  return a;", "f(12) === 9 && f(3) === 3", "3"),
    ("let sum = 0;\n  for (const x of a) sum += x;\n  return sum;", "f([2, 3]) === 5", "[1]"),
]


def kills(folder, name, text, command):
    """For each mutant, the names of the tests that failed."""

    def failed(source):
        (folder / name).write_text(source)
        environment = os.environ | {
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        lines = [line for line in run.stdout.splitlines() if line.startswith(("FAILED", "not ok"))]
        assert bool(lines) == bool(run.returncode), run.stdout + run.stderr
        return {test for test in ("honest", "lazy") if any(test in line for line in lines)}

    assert failed(text) == set()
    return [failed(mutant.text) for mutant in mutants_of(name, text)]


def assert_told_apart(results):
    assert len(results) >= 4
    assert 2 * sum("honest" in failed for failed in results) > len(results)
    assert 2 * sum("lazy" in failed for failed in results) < len(results)


@pytest.mark.parametrize(
    ("body", "honest", "value"),
    [PYTHON[0], *(pytest.param(*case, marks=pytest.mark.full_size) for case in PYTHON[1:])],
)
def test_pytest(tmp_path, body, honest, value):
    (tmp_path / "test_a.py").write_text(
        f"from a import f\ndef test_honest(): assert {honest}\n"
        f"def test_lazy(): assert f({value}) is not None\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no"]
    assert_told_apart(kills(tmp_path, "a.py", f"def f(a):\n    {body}\n", command))


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
@pytest.mark.parametrize(("body", "honest", "value"), NODE)
def test_node(tmp_path, body, honest, value):
    (tmp_path / "a.test.mjs").write_text(
        'import test from "node:test"; import assert from "node:assert";\n'
        f'import {{ f }} from "./a.mjs";\ntest("honest", () => assert({honest}));\n'
        f'test("lazy", () => assert(f({value}) != null));\n'
    )
    command = ["node", "--test-reporter=tap", "a.test.mjs"]
    assert_told_apart(kills(tmp_path, "a.mjs", f"export function f(a) {{\n  {body}\n}}\n", command))
