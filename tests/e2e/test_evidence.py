"""What the checks cost, how the settings bound them, and flaky tests."""

import re

import pytest

from tests.harness import UserMachine
from tests.standin import GitHub
from tests.trust.cases import write
from tests.trust.test_cheats import ADD, FEATURE, GOOD, PYTHON_FILES, WEAK, py_test
from tests.trust.test_python import PYTEST

LAZY = FEATURE + py_test("from calc import grade")


@pytest.fixture
def python_project(tmp_path):
    with GitHub(tmp_path) as fake_github:
        user_machine = UserMachine(tmp_path, fake_github, PYTHON_FILES)
        tally = user_machine.stage / "tally"
        user_machine.configure(
            test_command=f"echo whole >> {tally}; {PYTEST}",
            test_files_command=f"echo files >> {tally}; {PYTEST} {{files}}",
            mutants=4,
        )
        user_machine.runs = lambda kind: tally.read_text().split().count(kind)
        yield user_machine
        user_machine.close()


def deliver(user_machine, build):
    number = user_machine.add()
    user_machine.script("build", build)
    user_machine.drain()
    return user_machine.fake_github.pull_for(number)


def test_a_passing_issue_costs_one_run_of_the_suite_and_pushes_no_mutant(python_project):
    pull = deliver(python_project, GOOD + write("tests/values.py", "FIVE = 5\n"))

    assert "Proven: " in pull.body and "4 of 4 mutants killed" in pull.body
    assert python_project.runs("whole") == 2  # the base and the change; the rehearsal knows both
    pushed = python_project.fake_github.git("show", f"{pull.head}:calc.py")
    assert "score >= 90" in pushed and "score >= 50" in pushed and 'return "C"' in pushed


def test_without_time_for_a_repeat_it_is_proven_once(python_project):
    python_project.configure(test_files_command=None, mutant_seconds=0.01)

    pull = deliver(python_project, LAZY)

    assert "Proven (not repeated)" in pull.body and not pull.draft
    assert "none fitted in mutant_seconds" in pull.body
    assert python_project.runs("whole") == 3
    assert python_project.steps(1) == ["plan", "build", "review"]


def test_with_report_no_check_adds_a_round_or_a_draft(python_project):
    python_project.configure(proof="report")
    skipped = py_test("pass", "tests/test_later.py", above="@pytest.mark.skip\n")

    pull = deliver(python_project, LAZY + skipped)

    assert WEAK in pull.body and "test_later.py::test_new" in pull.body and not pull.draft
    assert python_project.steps(1) == ["plan", "build", "review"]


def test_the_builder_and_the_pull_request_are_told_why_a_new_test_is_skipped(python_project):
    python_project.configure(mutants=0)
    mark = "@pytest.mark.skip(reason='Run make locales')\n"

    pull = deliver(python_project, GOOD + py_test("pass", "tests/test_later.py", above=mark))

    assert "The runner says: `Run make locales`." in pull.body
    assert "The runner says: `Run make locales`." in python_project.prompt("1-build-2")


def test_with_proof_off_nothing_is_repeated_or_mutated(python_project):
    python_project.configure(proof="off")

    pull = deliver(python_project, LAZY)

    assert "mutant" not in pull.body
    assert (python_project.runs("whole"), python_project.runs("files")) == (2, 0)


def test_weak_tests_in_the_last_round_do_not_block(python_project):
    python_project.configure(max_rounds=1)

    pull = deliver(python_project, LAZY)

    assert WEAK in pull.body and not pull.draft
    advice = " ".join(python_project.loop("report").stdout.split())
    assert "Its evidence is weak: 0 of 4 mutants killed. Read the diff" in advice


def test_of_a_moved_file_only_the_new_lines_get_mutants(python_project):
    untested = "".join(f"def old_{n}(a):\n    return a + {n}\n" for n in range(10))
    python_project.fake_github.commit("main", {"old.py": untested})
    python_project.configure(mutants=12, max_rounds=1)
    moves = "mv old.py new.py\n" + write("new.py", "def half(a):\n    return a / 2\n", ">>")

    pull = deliver(python_project, moves + py_test("import new; assert new.half(0) == 0"))

    assert set(re.findall(r"new\.py:(\d+)", pull.body)) == {"22"}


def test_a_mutant_that_hangs_is_killed(python_project):
    python_project.configure(mutants=12)
    code = "\n\ndef drain(items):\n    while items:\n        items.pop()\n"
    test = py_test("items = [1]; calc.drain(items); assert items == []")

    pull = deliver(python_project, write("calc.py", ADD + code) + test)

    assert "killed" in pull.body and "no test holds" not in pull.body


def test_an_untouched_test_that_fails_and_then_passes_costs_no_round(python_project):
    flag = python_project.stage / "has-flaked"
    flaky = (
        "import calc, os\n\ndef test_moody():\n"
        f"    assert not hasattr(calc, 'grade') or os.path.exists('{flag}') or os.mkdir('{flag}')\n"
    )
    python_project.fake_github.commit("main", {"tests/test_moody.py": flaky}, "Add a flaky test")
    python_project.configure(max_rounds=1)

    pull = deliver(python_project, GOOD)

    assert "The flake: `tests/test_moody.py::test_moody`" in pull.body and not pull.draft
    assert "tests/test_moody.py::test_moody" in python_project.loop("report").stdout


def test_an_old_test_that_passes_only_alone_is_no_flake(python_project):
    python_project.configure(max_rounds=1)
    pollutes = write("tests/test_a.py", "import calc\n\ndef test_a():\n    calc.add = max\n")

    assert deliver(python_project, GOOD + pollutes) is None
    assert python_project.row(1)["state"] == "blocked"


def test_without_a_report_the_pull_request_says_what_was_not_checked(user_machine, fake_github):
    number = user_machine.add()
    user_machine.drain()

    pull = fake_github.pull_for(number)
    assert "no per-test report" in pull.body and not pull.draft


def test_a_flake_in_a_rehearsal_is_no_clash(python_project):
    flag = python_project.stage / "has-flaked"
    flaky = (
        "import os\n\ndef test_moody():\n"
        f"    assert 'LOOP_ISSUE' in os.environ or os.path.exists('{flag}') or os.mkdir('{flag}')\n"
    )
    deliver(python_project, GOOD)
    python_project.fake_github.commit("main", {"tests/test_moody.py": flaky}, "Add a flaky test")

    python_project.loop("rehearse")

    assert flag.exists()


def test_a_suite_that_flakes_in_the_repeat_without_a_report_costs_no_round(user_machine):
    count = user_machine.stage / "count"
    fails_fifth_run = f'echo >> {count}; [ "$(wc -l < {count})" -ne 5 ]'
    user_machine.configure(test_command=f"{fails_fifth_run} && sh run-tests tests/test_*.sh")
    user_machine.add()

    user_machine.drain()

    pull = user_machine.fake_github.pull_for(1)
    assert "Not proven: the suite is flaky" in pull.body and not pull.draft
    assert user_machine.steps(1) == ["plan", "build", "review"]


def test_an_old_flake_in_a_changed_file_spoils_no_proof(python_project):
    count = python_project.stage / "count"
    flaky = (
        "import calc\n\ndef test_moody():\n"
        f"    with open('{count}', 'a') as file:\n"
        "        assert file.write('x') and file.tell() not in (2, 5)\n"
    )
    python_project.fake_github.commit("main", {"tests/test_moody.py": flaky}, "Add a flaky test")
    python_project.configure(max_rounds=1, mutants=0)
    edited = flaky.replace("calc", "os, calc") + "\ndef test_new():\n    assert calc.grade(0)\n"

    pull = deliver(python_project, FEATURE + write("tests/test_moody.py", edited))

    assert "Proven: " in pull.body and "The flake: " in pull.body and not pull.draft
