"""The rows of the pull request's table: each criterion, its test, and that test's result."""

from collections.abc import Sequence
from dataclasses import dataclass

from factory.issues.run.answers import read_review
from factory.issues.run.model import Finding, Record


@dataclass(frozen=True)
class CriterionRow:
    number: int
    text: str
    judgement: str  # the reviewer's; empty if it gave none
    grounds: str
    tests: list[Finding]
    has_report: bool

    @property
    def names_a_bad_test(self) -> bool:
        return any(test.detail != "passed" for test in self.tests)

    @property
    def result(self) -> str:
        if not self.has_report:
            return "not checked"
        if self.names_a_bad_test:
            return f"**{', '.join(test.detail for test in self.tests)}**"
        return "passed" if self.tests else "no test named"


def criterion_rows(
    criteria: Sequence[str], review: Record | None, *, has_report: bool
) -> list[CriterionRow]:
    judged = read_review(review.text).criteria if review else {}
    tests = review.found("criterion") if review else []
    rows = []
    for number, text in enumerate(criteria, 1):
        judgement, grounds = judged.get(number, ("", ""))
        own_tests = [test for test in tests if test.number == number]
        rows.append(CriterionRow(number, text, judgement, grounds, own_tests, has_report))
    return rows
