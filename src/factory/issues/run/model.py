"""A run is one attempt at an issue: what was asked, under which rules, and each finished step.

These classes are the format of the journal. A field may be added only with a default.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from factory.issues.run.results import (
    QUESTIONS,
    SENDS_WORK_BACK,
    AskResult,
    BuildResult,
    RefineResult,
    Result,
    Step,
    TestResult,
    parse_result,
)
from factory.model.comments import BLOCK_KEY, Comment
from factory.model.pulls import Feedback, PullComment
from factory.model.usage import Usage
from factory.text.plain import digest
from factory.tickets.comments import asks_to_split

# Why a run began. All but the first two are follow-ups on an open pull request.
RunCause = Literal["ticket", "schedule", "comment", "bot", "ci", "conflict", "restack", "rehearsal"]

DRAFT_CAUSE = "draft"  # marks the delivery of a draft pull request


def _read_result(stored: object, fields: ValidationInfo) -> Result:
    """Several steps store the same word, so a result is read together with its step."""
    if not isinstance(stored, str) or "step" not in fields.data:
        raise ValueError("a result is a word, and follows its step")
    return parse_result(fields.data["step"], stored)


StoredResult = Annotated[
    Result, PlainValidator(_read_result), PlainSerializer(lambda result: result.value)
]


@dataclass(frozen=True)
class StartPoint:
    """What a run builds on: the base, or the issue's remote branch with the base merged in."""

    commit: str
    base: str  # the tip of the target branch
    # The parents of each candidate: normally `commit`. If that holds conflict markers, its own two
    # parents, so that it is never pushed.
    parents: tuple[str, ...]
    target: str  # the branch that the pull request goes to
    head: str | None = None  # the tip of the issue's branch on the remote, if it is there
    conflicts: tuple[str, ...] = ()
    has_work: bool = False  # it holds undelivered work, so a builder may find nothing left to do
    restores: bool = False  # it puts the base's files back over those of a rejected pull request


FindingKind = Literal[
    "failed",  # a test that fails on the candidate
    "flaky",  # a test that failed, and then passed
    "skipped",  # a new test that is skipped or expected to fail
    "never-ran",  # a new test file
    "gone",  # a test of the base
    "newly-skipped",  # likewise
    "proves",  # a test that does not pass on the base's code
    "proves-at-import",  # a test file that does not even load there
    "killed",  # a mutant
    "survived",  # likewise
    "amended",  # a criterion's wording, since a maintainer changed their mind
    "criterion",  # the test that the reviewer names for a criterion
]


@dataclass(frozen=True)
class Finding:
    """What a step found out about one test, or about one line of the change."""

    kind: FindingKind
    subject: str  # a test's name, or a path
    number: int = 0  # of the line or the criterion
    detail: str = ""
    code: str = ""  # the line's text


@dataclass(frozen=True)
class Record:
    """One finished step."""

    step: Step
    round: int
    result: StoredResult
    text: str = ""  # an agent's answer, a command's output, or a reason
    commit: str | None = None
    paths: tuple[str, ...] = ()
    usage: Usage = field(default_factory=Usage)
    start: StartPoint | None = None  # set by the steps that choose one
    cause: str = ""  # of a refusal or a halt, in one word; or DRAFT_CAUSE
    digest: str = ""  # of the ticket and the comments that a refiner or a reviewer read
    comment: int | None = None  # the id of the question that was posted
    passed_gates: bool = False  # for the edits of a builder who asked a question
    is_reused: bool = False  # it is taken from an earlier run, so no agent ran for it
    steps_aside: bool = False  # after this failure, another issue should make the next try
    agent: str = ""  # the label of the one that ran
    model: str = ""
    findings: tuple[Finding, ...] = ()
    repeat_seconds: float = 0  # how much of `mutant_seconds` the proof has used
    at: str = ""  # when it ended
    seconds: float = 0
    worker: int | None = None
    machine: str | None = None  # the name of a fleet worker

    def found(self, *kinds: FindingKind) -> list[Finding]:
        return [finding for finding in self.findings if finding.kind in kinds]

    def subjects(self, *kinds: FindingKind) -> list[str]:
        return [finding.subject for finding in self.found(*kinds)]


@dataclass(frozen=True)
class Refinement:
    """A refiner's answer. It is valid until the ticket or its comments change."""

    digest: str
    result: RefineResult
    text: str

    @property
    def draft(self) -> str:
        return self.text if self.result is RefineResult.READY else ""


@dataclass(frozen=True)
class LinkedIssue:
    """An issue that the ticket mentions, as the agents get it."""

    number: int
    title: str
    body: str


@dataclass(frozen=True)
class RunRules:
    """The settings that `decide` needs, as they were when the run began."""

    max_rounds: int
    max_issue_tokens: int
    proof: str
    base_may_fail: bool  # it goes on although the base's own tests fail
    may_build: bool = True  # false for a stack's update once `max_followups` is used up
    max_issue_usd: float = 0
    chosen_builder: str = ""  # the name in a maintainer's `loop:agent:` label
    rung: int = 0  # its builder's place in `escalate_to`, from 1; 0 before that
    top_rung: int = 0

    @property
    def requires_proof(self) -> bool:
        """True if weak evidence may cost a round, or make the pull request a draft."""
        return self.proof == "required"


@dataclass(frozen=True)
class Run:
    id: str
    trigger: str  # the event that asked for it; another run needs another event
    title: str
    body: str
    labels: tuple[str, ...]
    rules: RunRules
    cause: RunCause = "ticket"
    depends_on: tuple[str, ...] = ()
    stacked_on: int | None = None  # the issue on whose open pull request it builds
    parent_pull: int | None = None  # the number of that pull request
    pull: int | None = None  # the pull request that a follow-up is on
    was_taken: bool = False  # a person had that pull request already, and asked for this with /loop
    adds_to: int | None = None  # the open pull request of a schedule, which its tick goes on with
    brief: str = ""  # what a follow-up is to do
    answers: tuple[str, ...] = ()  # the ids of the feedback that a follow-up answers
    feedback: tuple[Feedback, ...] = ()  # the same, without their texts, which `brief` holds
    conversation: tuple[PullComment, ...] = ()  # on the pull request, as the agents get it
    conversation_left_out: int = 0
    amendments: tuple[str, ...] = ()  # the ids of the comments in it that change the criteria
    occasion: str = ""  # why a follow-up began, in a few words, for its commit
    type_name: str = ""  # GitHub's own issue type
    comments: tuple[Comment, ...] = ()  # those that the agents get
    comments_left_out: int = 0  # how many older ones were past the size limit
    linked: tuple[LinkedIssue, ...] = ()
    needs_draft: bool = False
    refinement: Refinement | None = None
    approved_at: str = ""  # when the ready label was put on
    spent_before: Usage = field(default_factory=Usage)  # by the builders below it on the ladder
    records: tuple[Record, ...] = ()

    def latest(self, *wanted: Step | Result) -> Record | None:
        """The last record that has one of these steps or results."""
        return latest_record(self.records, wanted)

    def results(self, step: Step) -> list[Result]:
        """The result of each time that the step ran, oldest first."""
        return [record.result for record in self.records if record.step is step]

    def ends_in(self, result: Result) -> bool:
        return bool(self.records) and self.records[-1].result is result

    @property
    def round(self) -> int:
        return self.records[-1].round if self.records else 1

    @property
    def usage(self) -> Usage:
        return sum((record.usage for record in self.records), Usage())

    @property
    def spent(self) -> Usage:
        """What counts against its budgets."""
        return self.spent_before + self.usage

    @property
    def usd_left(self) -> float | None:
        """None if there is no limit."""
        budget = self.rules.max_issue_usd
        return round(budget - (self.spent.cost_usd or 0), 6) if budget else None

    @property
    def hears_maintainers(self) -> bool:
        """True if a maintainer has spoken on its pull request, and so may have amended criteria."""
        return self.cause == "comment" or any(c.role == "maintainer" for c in self.conversation)

    @property
    def may_escalate(self) -> bool:
        return self.cause == "ticket" and self.rules.rung < self.rules.top_rung

    @property
    def builders(self) -> list[str]:
        """The agents whose edits it holds."""
        builds = [record for record in self.records if record.step is Step.BUILD]
        # One that an outage cut off in mid-run has left edits too.
        worked = [
            each for each in builds if isinstance(each.result, BuildResult) or each.usage.output
        ]
        return list(dict.fromkeys(record.agent for record in worked if record.agent))

    @property
    def digest(self) -> str:
        """Changes when a person changes the title, the body or the trusted comments."""
        texts = []
        follows_a_proposal = False
        for comment in self.comments:
            if comment.role == "loop":
                follows_a_proposal = "parts" in comment.facts
            elif not (follows_a_proposal and asks_to_split(comment)):  # agreeing changes nothing
                texts.append(comment.text)
        return digest(self.title, self.body, *texts)

    @property
    def draft(self) -> str:
        """The refiner's ticket, if the run is built from one."""
        return self.refinement.draft if self.refinement else ""

    @property
    def questions(self) -> list[Record]:
        return [record for record in self.records if record.result in QUESTIONS]

    @property
    def is_asking(self) -> bool:
        """True if its last step posted a question."""
        return self.ends_in(AskResult.OK)

    @property
    def sent_back_by(self) -> Record | None:
        """The last record that sent the work back to the builder."""
        return self.latest(*SENDS_WORK_BACK)

    @property
    def comment_key(self) -> str:
        """The key of the one comment with which a run may end."""
        return f"{BLOCK_KEY}-{self.id}"

    @property
    def has_started(self) -> bool:
        """True once it has a start point."""
        return any(record.start for record in self.records)

    @property
    def start(self) -> StartPoint:
        return next(record.start for record in reversed(self.records) if record.start)

    @property
    def snapshots(self) -> list[str]:
        """Each commit that has held the builder's files, newest first."""
        steps = (Step.PREPARE, Step.MERGE, Step.ESCALATE, Step.BUILD, Step.COMMIT)
        newest_first = reversed(self.records)
        return [record.commit for record in newest_first if record.step in steps and record.commit]

    @property
    def snapshot(self) -> str:
        """The commit that holds the builder's files as the loop last saw them."""
        return self.snapshots[0]

    @property
    def failures_of_candidate(self) -> list[Record]:
        """Each time that the tests have failed on the present candidate."""
        failures = [record for record in self.records if record.result is TestResult.FAIL]
        return [record for record in failures if record.commit == self.candidate]

    @property
    def candidate(self) -> str:
        """The latest candidate, or the start commit if no round has made one on it yet."""
        for record in reversed(self.records):
            if record.start:
                return record.start.commit
            if record.step is Step.COMMIT and record.commit:
                return record.commit
        raise LookupError("the run has no start point yet")


def latest_record(records: Sequence[Record], wanted: Sequence[Step | Result]) -> Record | None:
    for record in reversed(records):
        if record.step in wanted or record.result in wanted:
            return record
    return None


def since_last_ticket_run(runs: Sequence[Run]) -> Sequence[Run]:
    """The last run that the ticket itself asked for, and its follow-ups. For a schedule, all."""
    positions = [position for position, run in enumerate(runs) if run.cause == "ticket"]
    return runs[max(positions, default=0) :]


def latest_in(runs: Sequence[Run], *wanted: Step | Result) -> Record | None:
    """As `Run.latest`, over several runs. A follow-up skips steps that an earlier run has done."""
    return latest_record([record for run in runs for record in run.records], wanted)
