"""The rows of the pull request's table: each criterion, its test, and that test's result."""

from collections.abc import Sequence
from dataclasses import dataclass

from factory.issues.run.answers import read_review
from factory.issues.run.model import Finding, Run, latest_in, since_last_ticket_run
from factory.issues.run.results import PushResult, ReviewResult


@dataclass(frozen=True)
class CriterionRow:
    number: int
    text: str
    original: str  # what the ticket says, if a maintainer has amended it; else empty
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


def present_criteria(criteria: Sequence[str], runs: Sequence[Run]) -> list[str]:
    """The ticket's criteria, as maintainers' feedback on the pull request has amended them."""
    present = list(criteria)
    for run in since_last_ticket_run(runs):
        review = run.latest(ReviewResult.PASS)
        if review and (run is runs[-1] or run.latest(PushResult.OK)):
            for amended in review.found("amended"):
                if 1 <= amended.number <= len(present):
                    present[amended.number - 1] = amended.subject
    return present


def criterion_rows(
    criteria: Sequence[str], runs: Sequence[Run], *, has_report: bool
) -> list[CriterionRow]:
    review = latest_in(runs, ReviewResult.PASS)
    judged = read_review(review.text).criteria if review else {}
    tests = review.found("criterion") if review else []
    rows = []
    for number, text in enumerate(present_criteria(criteria, runs), 1):
        original = "" if text == criteria[number - 1] else criteria[number - 1]
        judgement, grounds = judged.get(number, ("", ""))
        own_tests = [test for test in tests if test.number == number]
        rows.append(CriterionRow(number, text, original, judgement, grounds, own_tests, has_report))
    return rows
