"""The steps of a run, and the results that each can have. This is the registry of steps.

The code of a step is in `steps/`, in a file with its name. Every value here is stored in journals,
so none may change. The result enums are not string enums: `TestResult.PASS` must not equal
`ReviewResult.PASS`.
"""

from dataclasses import dataclass
from enum import Enum, StrEnum
from functools import cache
from typing import get_args


class Step(StrEnum):
    """In the order in which they usually come."""

    REFINE = "refine"
    ASK = "ask"
    ANSWER = "answer"
    SPLIT = "split"
    PREPARE = "prepare"
    PLAN = "plan"
    BUILD = "build"
    COMMIT = "commit"
    TEST = "test"
    BASE = "base"
    TEST_LIST = "test-list"
    PROOF = "proof"
    OLD_TESTS = "old-tests"
    MUTANTS = "mutants"
    REVIEW = "review"
    PUSH = "push"
    MERGE = "merge"
    DELIVER = "deliver"
    ESCALATE = "escalate"
    HALT = "halt"
    BLOCK = "block"


class Interruption(Enum):
    """The results that any step can have, if it does not get to one of its own."""

    REFUSED = "refused"  # GitHub, the remote or a gate said no
    POSTPONED = "postponed"  # a first refusal: the next ticket will show whose fault it is
    NOT_NEEDED = "not-needed"  # the cause of a follow-up went away while it was stopped
    ERROR = "error"  # a bug in the loop itself
    COULD_NOT_RUN = "failed"  # the agent gave no answer, or `setup_command` failed
    OUTAGE = "outage"  # the agent met a usage limit, a lost sign-in or a server error
    LONE_OUTAGE = "lone-outage"  # an outage that other issues do not meet
    KILLED = "halted"  # by `stop --now`
    EDITS_LOST = "lost"  # the builder's edits are on another machine of the fleet


class RefineResult(Enum):
    READY = "ready"
    SPLIT = "split"  # it proposes to split the issue
    QUESTION = "question"
    BLOCKED = "blocked"
    UNUSABLE = "none"


class AskResult(Enum):
    OK = "ok"


class AnswerResult(Enum):
    OK = "ok"
    SPLIT_ACCEPTED = "accepted"


class SplitResult(Enum):
    OK = "ok"


class PrepareResult(Enum):
    OK = "ok"


class PlanResult(Enum):
    OK = "ok"
    QUESTION = "question"
    BLOCKED = "blocked"


class BuildResult(Enum):
    OK = "ok"
    QUESTION = "question"
    CUT_OFF = "cut"  # the builder timed out, or crashed after it had edited files


class CommitResult(Enum):
    OK = "ok"
    UNCHANGED = "unchanged"  # the files are those of the last round
    EMPTY = "empty"  # the files are those of the start commit
    FAIL = "fail"  # conflict markers are left, or `generate_command` failed


class TestResult(Enum):
    __test__ = False  # pytest would take it for a test class

    PASS = "pass"
    FAIL = "fail"


class BaseResult(Enum):
    PASS = "pass"
    FAIL = "red"


class TestListResult(Enum):
    __test__ = False

    OK = "ok"
    NO_REPORT = "none"
    NOT_RUN = "not-run"  # a new test is skipped, or a new test file never runs
    GONE = "gone"  # a test of the base no longer runs


class ProofResult(Enum):
    PROVEN = "proven"
    NOT_REPEATED = "proven-once"  # there was no time to run the tests again
    EXEMPT = "exempt"  # this ticket needs no proof
    MISSING = "missing"  # no test fails without the change
    INCONCLUSIVE = "unproven"  # the loop could not find out


class OldTestsResult(Enum):
    UNTOUCHED = "none"  # the change edits no existing test
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "unknown"


class MutantsResult(Enum):
    NOT_TRIED = "none"
    OK = "ok"
    WEAK = "weak"  # the tests kill too few


class ReviewResult(Enum):
    PASS = "pass"
    FIX = "fix"
    NO_VERDICT = "none"


class PushResult(Enum):
    OK = "ok"
    BRANCH_MOVED = "moved"  # a person has pushed, or the pull request below this one has ended
    OTHER_LOOP_FIRST = "taken"
    REVIEW_OUTDATED = "outdated"  # a maintainer has commented since the review


class MergeResult(Enum):
    OK = "ok"
    CONFLICT = "conflict"


class DeliverResult(Enum):
    OK = "ok"
    ANSWERED = "answered"  # a follow-up replied, and pushed nothing


class EscalateResult(Enum):
    OK = "ok"  # this record begins a new run, for the next builder


class HaltResult(Enum):
    OK = "ok"


class BlockResult(Enum):
    OK = "ok"


@dataclass(frozen=True)
class UnknownResult:
    """A stored result that this release does not know."""

    value: str


# mypy holds `decide` to a row for each of these.
Result = (
    Interruption
    | RefineResult
    | AskResult
    | AnswerResult
    | SplitResult
    | PrepareResult
    | PlanResult
    | BuildResult
    | CommitResult
    | TestResult
    | BaseResult
    | TestListResult
    | ProofResult
    | OldTestsResult
    | MutantsResult
    | ReviewResult
    | PushResult
    | MergeResult
    | DeliverResult
    | EscalateResult
    | HaltResult
    | BlockResult
    | UnknownResult
)

# The next builder is told the text of the last record with one of these.
SENDS_WORK_BACK: tuple[Result, ...] = (
    CommitResult.FAIL,
    TestResult.FAIL,
    TestListResult.NOT_RUN,
    ProofResult.MISSING,
    MutantsResult.WEAK,
    ReviewResult.FIX,
    MergeResult.CONFLICT,
)

PROVEN = (ProofResult.PROVEN, ProofResult.NOT_REPEATED)

# These publish a reviewed commit. A failure in them says nothing about the work.
DELIVERY_STEPS = (Step.PUSH, Step.DELIVER)

# These wait for a maintainer's answer. A proposed split counts as a question.
QUESTIONS: tuple[Result, ...] = (
    RefineResult.QUESTION,
    RefineResult.SPLIT,
    PlanResult.QUESTION,
    BuildResult.QUESTION,
)


def results_of(step: Step) -> list[Result]:
    """All that a step can have. Its own are in the enum that is named after it."""
    name = step.name.title().replace("_", "") + "Result"
    [own] = [enum for enum in get_args(Result) if enum.__name__ == name]
    return [*own, *Interruption]


@cache
def parse_result(step: Step, stored: str) -> Result:
    known = (result for result in results_of(step) if result.value == stored)
    return next(known, UnknownResult(stored))
