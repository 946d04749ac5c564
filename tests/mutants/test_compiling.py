"""`outputs/` holds what real tools printed, with the paths shortened."""

from pathlib import Path

import pytest

from factory.mutants.compiling import did_not_compile

OUTPUTS = sorted((Path(__file__).parent / "outputs").glob("*/*.txt"))


@pytest.mark.parametrize("path", OUTPUTS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_refused_code_is_told_from_a_failed_test(path):
    assert did_not_compile(path.read_text()) == (path.parent.name == "refused")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[ERROR] COMPILATION ERROR : ", True),
        ("[ERROR] /project/A.java:[22,36] cannot find symbol", True),
        ("> Compilation failed; see the compiler output below.", True),
        ("[ERROR]   ATest.adds:12 expected: <1> but was: <2>", False),
        ("Execution failed for task ':test'.", False),
    ],
)
def test_lines_in_the_form_of_maven_and_gradle_logs(line, expected):
    assert did_not_compile(f"Building\n{line}\n") == expected
