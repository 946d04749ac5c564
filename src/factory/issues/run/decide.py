"""Says what a run does next. It reads the run and nothing else, and does no I/O."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal, assert_never

from factory.issues.run.answers import read_question, read_refiner_block
from factory.issues.run.causes import BlockCause
from factory.issues.run.model import Record, Run
from factory.issues.run.results import (
    AnswerResult,
    AskResult,
    BaseResult,
    BlockResult,
    BuildResult,
    CommitResult,
    DeliverResult,
    EscalateResult,
    HaltResult,
    Interruption,
    MergeResult,
    MutantsResult,
    OldTestsResult,
    PlanResult,
    PrepareResult,
    ProofResult,
    PushResult,
    RefineResult,
    Result,
    ReviewResult,
    SplitResult,
    Step,
    TestListResult,
    TestResult,
    UnknownResult,
)
from factory.model.usage import Usage
from factory.text.plain import count, one_line

MOST_QUESTIONS = 3
_MOST_AGENT_FAILURES = 3
_TEST_TRIES = 3  # on a commit in which the builder finds nothing to mend
_OUTAGES = (Interruption.OUTAGE, Interruption.LONE_OUTAGE)
# Where the work goes on, if the builder finds that better tests cannot be written.
_AFTER_WEAK_EVIDENCE: dict[Result | None, Step] = {
    TestListResult.NOT_RUN: Step.PROOF,
    ProofResult.MISSING: Step.OLD_TESTS,
    MutantsResult.WEAK: Step.REVIEW,
}


@dataclass(frozen=True)
class Action:
    """The step to do next."""

    step: Step
    round: int
    later: bool = False  # the issue first goes to the back of the queue
    cause: str = ""  # for a halt or an escalation: why, in one word
    reason: str = ""  # likewise, in full


# How a run ends. "skipped" means that another loop delivered the issue first.
Outcome = Literal["pr", "blocked", "skipped", "split"]


def decide(run: Run) -> Action | Outcome:  # noqa: C901 - one table reads better than its pieces
    """One row for each result that the last step can have."""
    if not run.records:
        return _refine_or_prepare(run)
    last = run.records[-1]
    round = last.round
    result = last.result

    # Once a run is on its way to a block, nothing turns it round.
    if last.step is Step.HALT:
        result = HaltResult.OK
    elif last.step is Step.BLOCK:
        result = BlockResult.OK

    match result:
        case RefineResult.READY:
            return Action(Step.PREPARE, round)
        case RefineResult.BLOCKED:
            reason = one_line(read_refiner_block(last.text) or "")
            return _halt(run, BlockCause.REFINER, f"the refiner stopped: {reason}")
        case RefineResult.UNUSABLE:
            return _after_unusable_draft(run)

        case (
            RefineResult.QUESTION | RefineResult.SPLIT | PlanResult.QUESTION | BuildResult.QUESTION
        ):
            return _after_question(run, last)
        case AskResult.OK:
            return Action(Step.ANSWER, round)
        case AnswerResult.OK:
            return _after_answer(run)
        case AnswerResult.SPLIT_ACCEPTED:
            return Action(Step.SPLIT, round)
        case SplitResult.OK:
            return "split"

        case PrepareResult.OK:
            return _first_step(run)
        case PlanResult.OK:
            return _if_budget_allows(run, Step.BUILD, round)
        case PlanResult.BLOCKED:
            return _halt(run, BlockCause.PLANNER, f"the planner stopped: {one_line(last.text)}")

        case BuildResult.OK:
            return Action(Step.COMMIT, round)
        case BuildResult.CUT_OFF:
            return _next_round(run, "the builder did not finish")
        case CommitResult.OK:
            return Action(Step.TEST, round)
        case CommitResult.FAIL:
            return _next_round(run, "the change could not be committed")
        case CommitResult.UNCHANGED | CommitResult.EMPTY:
            return _after_no_change(run, last)

        case TestResult.PASS if _only_merges(run):
            return Action(Step.PUSH, round)
        case TestResult.PASS:
            return Action(Step.TEST_LIST, round)
        case TestResult.FAIL if _may_be_flaky(run):
            return Action(Step.TEST, round)
        case TestResult.FAIL if _base_is_in_doubt(run):
            return Action(Step.BASE, round)
        case TestResult.FAIL | BaseResult.PASS:
            return _after_failed_tests(run)
        case BaseResult.FAIL:
            return Action(Step.MERGE, round, later=True)

        case TestListResult.NOT_RUN | ProofResult.MISSING | MutantsResult.WEAK if _may_go_back(run):
            return _next_round(run, "its tests show too little")
        # Beyond that, each result of these four is only evidence, which the reviewer weighs.
        case TestListResult():
            return Action(Step.PROOF, round)
        case ProofResult():
            return Action(Step.OLD_TESTS, round)
        case OldTestsResult():
            return Action(Step.MUTANTS, round)
        case MutantsResult():
            return _if_budget_allows(run, Step.REVIEW, round)

        case ReviewResult.PASS:
            return Action(Step.PUSH, round)
        case ReviewResult.FIX:
            return _next_round(run, "the review still asks for fixes")
        case ReviewResult.NO_VERDICT:
            return _after_no_verdict(run)

        case PushResult.OK:
            return Action(Step.DELIVER, round)
        case PushResult.BRANCH_MOVED:
            return Action(Step.MERGE, round)
        case PushResult.REVIEW_OUTDATED:
            return _if_budget_allows(run, Step.REVIEW, round)
        case PushResult.OTHER_LOOP_FIRST:
            return "skipped"
        case MergeResult.OK:
            return Action(Step.COMMIT, round)
        case MergeResult.CONFLICT:
            return _next_round(run, "the branch has moved, and conflicts")
        case DeliverResult.OK | DeliverResult.ANSWERED:
            return "pr"

        case EscalateResult.OK:
            return _if_budget_allows(run, Step.BUILD, 1)
        case HaltResult.OK if run.cause == "schedule":  # there is no issue to tell
            return "blocked"
        case HaltResult.OK:
            return Action(Step.BLOCK, round)
        case BlockResult.OK:
            return "blocked"

        case Interruption.REFUSED:
            return _halt(run, last.cause or BlockCause.REFUSED, last.text)
        case Interruption.NOT_NEEDED:
            return "pr"
        case Interruption.POSTPONED:
            return Action(last.step, round, later=True)
        case Interruption.ERROR:
            return _halt(run, BlockCause.ERROR, last.text)
        case Interruption.OUTAGE | Interruption.LONE_OUTAGE:
            return _after_outage(run, last)
        case Interruption.KILLED | Interruption.EDITS_LOST:
            return _if_budget_allows(run, last.step, round)
        case Interruption.COULD_NOT_RUN:
            return _after_agent_failure(run, last)
        case UnknownResult(value):
            reason = f"the journal ends in an unknown record: {last.step} {value}"
            return _halt(run, BlockCause.ERROR, reason)
        case _:
            assert_never(result)


def is_at_last_step(run: Run) -> bool:
    """True if the only remaining step is to update the issue on GitHub.

    That step runs whatever labels the issue has, since it changes them itself.
    """
    action = decide(run)
    return isinstance(action, Action) and action.step in (Step.DELIVER, Step.BLOCK, Step.SPLIT)


def _halt(run: Run, cause: str, reason: str) -> Action:
    return Action(Step.HALT, run.round, cause=cause, reason=reason)


def _give_up_on_builder(run: Run, cause: str, reason: str) -> Action:
    """The next builder of `escalate_to` gets a ticket before it blocks, if the budget allows."""
    if not run.may_escalate:
        return _halt(run, cause, reason)
    return _halt_if_over_budget(run) or Action(Step.ESCALATE, run.round, False, cause, reason)


def _give_up_on_agent(run: Run, last: Record, reason: str) -> Action:
    """A build without an agent is a `setup_command` that failed, which no builder can mend."""
    give_up = _give_up_on_builder if last.step is Step.BUILD and last.agent else _halt
    return give_up(run, BlockCause.AGENT, f"{reason}: {one_line(last.text)}")


def _refine_or_prepare(run: Run) -> Action:
    return Action(Step.REFINE if run.needs_draft else Step.PREPARE, 1)


def _after_unusable_draft(run: Run) -> Action:
    answers = [result for result in run.results(Step.REFINE) if isinstance(result, RefineResult)]
    if answers[-2:] == [RefineResult.UNUSABLE, RefineResult.UNUSABLE]:
        problem = one_line(run.records[-1].text)
        return _halt(
            run, BlockCause.AGENT, f"two refiners in a row gave no usable answer: {problem}"
        )
    return Action(Step.REFINE, 1)


def _after_question(run: Run, last: Record) -> Action:
    if len(run.questions) > MOST_QUESTIONS:
        question = one_line(read_question(last.text) or "whether to split it")
        reason = f"after {MOST_QUESTIONS} answered questions, an agent asked another: {question}"
        return _halt(run, BlockCause.QUESTIONS, reason)
    return Action(Step.ASK, last.round)


def _after_answer(run: Run) -> Action:
    """The step that asked runs again, in the same round."""
    question = run.questions[-1]
    if question.step is Step.REFINE:
        return _refine_or_prepare(run)
    return _if_budget_allows(run, question.step, question.round)


def _first_step(run: Run) -> Action:
    """Only a ticket gets a plan, and a merge without conflicts needs no builder."""
    if run.cause == "ticket":
        return Action(Step.PLAN, 1)
    if _only_merges(run) and not run.start.conflicts:
        return Action(Step.TEST, 1)
    return _if_budget_allows(run, Step.BUILD, 1)


def _only_merges(run: Run) -> bool:
    """True for a follow-up that merges the base in, as long as no builder has had to help."""
    return run.cause in ("conflict", "restack", "rehearsal") and run.latest(Step.BUILD) is None


def _next_round(run: Run, problem: str) -> Action:
    limit = run.rules.max_rounds
    if run.round >= limit:
        reason = f"{problem} after {count(run.round, 'round')} (max_rounds {limit})"
        return _give_up_on_builder(run, BlockCause.ROUNDS, reason)
    return _if_budget_allows(run, Step.BUILD, run.round + 1)


def _if_budget_allows(run: Run, step: Step, round: int) -> Action:
    if step is Step.BUILD and not run.rules.may_build:
        reason = "bringing it up to date takes a builder, and max_followups allows no more"
        return _halt(run, BlockCause.HAND_OVER, reason)

    halt = _halt_if_over_budget(run) if step in (Step.BUILD, Step.REVIEW) else None
    return halt or Action(step, round)


def _halt_if_over_budget(run: Run) -> Action | None:
    used = run.spent.tokens or 0
    budget = run.rules.max_issue_tokens
    if 0 < budget < used:
        reason = f"used {used} tokens this run, over max_issue_tokens {budget} (cache reads count)"
        return _halt(run, BlockCause.BUDGET, reason)
    if run.usd_left is not None and run.usd_left <= 0:
        return _halt(run, BlockCause.BUDGET, usd_are_spent(run.spent, run.rules.max_issue_usd))
    return None


def usd_are_spent(spent: Usage, budget: float) -> str:
    estimate = " (an estimate)" if spent.is_estimate else ""
    return f"spent ${spent.cost_usd or 0:.2f}{estimate} this run, of max_issue_usd {budget:g}"


def _try_again(run: Run, last: Record, *, later: bool) -> Action:
    action = _if_budget_allows(run, last.step, last.round)
    return action if action.step is Step.HALT else replace(action, later=later)


def _after_outage(run: Run, last: Record) -> Action:
    in_a_row = list(takewhile(lambda record: record.result in _OUTAGES, reversed(run.records)))
    if last.result is Interruption.LONE_OUTAGE and len(in_a_row) >= _MOST_AGENT_FAILURES:
        reason = f"it met an outage {len(in_a_row)} times while other runs succeeded"
        return _give_up_on_agent(run, last, reason)
    return _try_again(run, last, later=last.steps_aside)


def _after_agent_failure(run: Run, last: Record) -> Action:
    failures = sum(record.result is Interruption.COULD_NOT_RUN for record in run.records)
    if failures >= _MOST_AGENT_FAILURES:
        reason = f"it failed {_MOST_AGENT_FAILURES} times, last in the {last.step} step"
        return _give_up_on_agent(run, last, reason)
    return _try_again(run, last, later=True)


def _after_no_change(run: Run, last: Record) -> Action:
    """A builder that changes nothing blocks the issue, except in the four cases here."""
    sent_back = run.sent_back_by.result if run.sent_back_by else None
    is_unchanged = last.result is CommitResult.UNCHANGED
    is_at_start = last.commit == run.start.commit
    has_new_start = run.records[-2].start is not None

    if run.start.has_work and is_at_start and (sent_back is None or has_new_start):
        return Action(Step.TEST, run.round)  # the branch holds the work already
    if is_unchanged and sent_back is TestResult.FAIL:
        return Action(Step.TEST, run.round)  # the tests may be flaky
    if is_unchanged and sent_back in _AFTER_WEAK_EVIDENCE and not is_at_start:
        return _if_budget_allows(run, _AFTER_WEAK_EVIDENCE[sent_back], run.round)
    if run.cause in ("comment", "bot", "ci", "schedule") and is_at_start:
        return Action(Step.DELIVER, run.round)  # an answer needs no diff
    return _halt_for_no_change(run)


def _after_failed_tests(run: Run) -> Action:
    if _fails_although_unchanged(run):
        return _halt_for_no_change(run)
    return _next_round(run, "the tests still fail")


def _fails_although_unchanged(run: Run) -> bool:
    was_unchanged = run.results(Step.COMMIT)[-1:] == [CommitResult.UNCHANGED]
    return was_unchanged and _tests_failed_twice(run)


def _may_be_flaky(run: Run) -> bool:
    """True if the builder found nothing to mend, and the candidate has tries in a row left."""
    if not _fails_although_unchanged(run):
        return False
    since_base = takewhile(lambda record: record.step is not Step.BASE, reversed(run.records))
    failures = [record for record in since_base if record.result is TestResult.FAIL]
    return sum(record.commit == run.candidate for record in failures) < _TEST_TRIES


def _halt_for_no_change(run: Run) -> Action:
    build = run.latest(Step.BUILD)
    said = one_line(build.text if build else "", 600)
    reason = f'the builder changed nothing, and said: "{said}"'
    return _give_up_on_builder(run, BlockCause.NO_CHANGE, reason)


def _after_no_verdict(run: Run) -> Action:
    answers = [result for result in run.results(Step.REVIEW) if isinstance(result, ReviewResult)]
    if answers[-2:] == [ReviewResult.NO_VERDICT, ReviewResult.NO_VERDICT]:
        return _halt(run, BlockCause.NO_VERDICT, "two reviewers in a row gave no verdict")
    last = run.records[-1]
    return _try_again(run, last, later=last.steps_aside)


def _tests_failed_twice(run: Run) -> bool:
    return run.results(Step.TEST)[-2:] == [TestResult.FAIL, TestResult.FAIL]


def _base_is_in_doubt(run: Run) -> bool:
    return _tests_failed_twice(run) and not run.rules.base_may_fail


def _may_go_back(run: Run) -> bool:
    """A ticket's change goes back once for each kind of weak evidence, if a round is left."""
    last = run.records[-1]
    is_first_time = run.results(last.step).count(last.result) == 1
    # New tests that still do not run explain the other kinds, and have had their round.
    tests_do_not_run = run.results(Step.TEST_LIST)[-1:] == [TestListResult.NOT_RUN]
    is_explained = tests_do_not_run and last.step is not Step.TEST_LIST

    needs_proof = run.cause == "ticket" and run.rules.requires_proof
    return is_first_time and not is_explained and needs_proof and run.round < run.rules.max_rounds
