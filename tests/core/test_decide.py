"""What a run does next, for whatever results its steps may have."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from factory.issues.run.decide import Action, decide
from factory.issues.run.model import Record, Run, RunRules, StartPoint
from factory.issues.run.results import Step, UnknownResult, parse_result, results_of
from factory.issues.run.step import definition
from factory.model.usage import Usage

INTERRUPTED = ["outage", "lone-outage", "halted"]
# A result that is repeated is drawn more often, so that most runs get far.
LIKELY_RESULTS = {
    Step.REFINE: ["ready"] * 5 + ["question", "split", "blocked", "none", "failed", *INTERRUPTED],
    Step.ASK: ["ok"] * 9 + ["refused"],
    Step.ANSWER: ["ok"],
    Step.PREPARE: ["ok"] * 9 + ["refused"],
    Step.PLAN: ["ok"] * 9 + ["blocked", "question", "failed", *INTERRUPTED],
    Step.BUILD: ["ok"] * 12 + ["cut", "question", "failed", *INTERRUPTED],
    Step.COMMIT: ["ok"] * 9 + ["unchanged", "unchanged", "empty", "fail", "refused"],
    Step.TEST: ["pass", "pass", "fail"],
    Step.REVIEW: ["pass", "pass", "fix", "none", *INTERRUPTED],
    Step.PUSH: ["ok", "ok", "moved", "outdated", "taken", "refused", "error"],
    Step.MERGE: ["ok", "conflict", "refused"],
    Step.DELIVER: ["ok", "ok", "refused"],
}
# These may come without end, through no fault of the run.
FROM_OUTSIDE = {*INTERRUPTED, "red", "moved", "outdated"}
RULES = st.builds(
    RunRules,
    st.integers(1, 4),
    st.sampled_from([0, 250]),
    st.sampled_from(["required", "report"]),
    st.booleans(),
)


def new_run(rules=None, cause="ticket"):
    rules = rules or RunRules(3, 0, "required", False)
    return Run("id", "trigger", "Title", "Body", (), rules, cause)


def likely_results(step):
    own = [result.value for result in results_of(step) if type(result).__name__ != "Interruption"]
    return LIKELY_RESULTS.get(step, own)


def with_result(run, result):
    """The run after its next step, recorded as that step would."""
    action = decide(run)
    step = action.step
    commit = f"commit-{len(run.records)}"
    record = Record(step, action.round, parse_result(step, result), action.reason or "text")

    if step in (Step.PREPARE, Step.MERGE) and result != "refused":
        record = replace(record, commit=commit, start=StartPoint(commit, "base", (commit,), "main"))
    elif result == "empty":
        record = replace(record, commit=run.start.commit)
    elif step is Step.COMMIT and result != "unchanged":
        record = replace(record, commit=commit)
    elif step in (Step.COMMIT, Step.TEST, Step.REVIEW, Step.PUSH):
        record = replace(record, commit=run.candidate)

    if step in (Step.PLAN, Step.BUILD, Step.REVIEW):
        record = replace(record, usage=Usage(input=100))
    return replace(run, records=(*run.records, record))


def run_after(steps):
    """Plays a text such as "prepare plan build:cut". A step without a result ends in "ok"."""
    run = new_run()
    for word in steps.split():
        step, _, result = word.partition(":")
        assert decide(run).step == step
        run = with_result(run, result or "ok")
    return run


def check_is_allowed(action, run):
    rules = run.rules
    assert run.round <= action.round <= min(run.round + 1, rules.max_rounds)
    if action.step in (Step.BUILD, Step.REVIEW) and rules.max_issue_tokens:
        assert (run.usage.tokens or 0) <= rules.max_issue_tokens
    if action.step is Step.ASK:
        assert len(run.questions) <= 3
    if action.step is Step.HALT:
        assert action.reason
        assert "unknown record" not in action.reason
    if action.step is Step.PUSH:
        test = run.latest(Step.TEST)
        assert (test.result.value, test.commit) == ("pass", run.candidate)
        if run.cause == "ticket" or run.latest(Step.BUILD):
            review = run.latest(Step.REVIEW)
            assert (review.result.value, review.commit) == ("pass", run.candidate)
    if action.step is Step.DELIVER and run.cause == "ticket":
        assert run.records[-1].step is Step.PUSH

    was_interrupted = run.records and run.records[-1].result.value in INTERRUPTED
    if was_interrupted and action.step is not Step.HALT:
        assert (action.step, action.round) == (run.records[-1].step, run.round)


@settings(derandomize=True, max_examples=1500, deadline=None)
@given(
    RULES,
    st.sampled_from(["ticket", "ticket", "comment", "ci", "conflict", "restack", "rehearsal"]),
    st.randoms(use_true_random=False),
)
def test_every_run_ends_within_its_rules_and_pushes_only_what_was_tested_and_reviewed(
    rules, cause, dice
):
    run = replace(new_run(rules, cause), needs_draft=cause == "ticket" and dice.random() < 0.5)
    disturbances = 0
    while isinstance(action := decide(run), Action):
        assert len(run.records) < 120
        check_is_allowed(action, run)

        choices = likely_results(action.step)
        if disturbances >= 5:
            choices = [result for result in choices if result not in FROM_OUTSIDE]
        result = dice.choice(choices)
        disturbances += result in FROM_OUTSIDE
        run = with_result(run, result)

    assert (action == "blocked") == (run.latest(Step.HALT) is not None)


PLANNED = "prepare plan"
FAILED = f"{PLANNED} build commit test:fail"
PASSED = f"{PLANNED} build commit test:pass test-list"
NOT_RUN = f"{PLANNED} build commit test:pass test-list:not-run"
WEAK = f"{PASSED} proof:proven old-tests:none mutants:weak"
PROVEN = f"{PASSED} proof:proven old-tests:none mutants"


@pytest.mark.parametrize(
    ("steps", "next_step", "round"),
    [
        (FAILED, "build", 2),
        (f"{FAILED} build commit test:fail", "base", 2),
        (f"{FAILED} build commit test:fail base:red", "merge", 2),
        (f"{FAILED} build commit:unchanged", "test", 2),
        (f"{FAILED} build commit:unchanged test:fail", "test", 2),
        (f"{FAILED} build commit:unchanged test:fail test:fail base:pass", "halt", 2),
        (f"{PROVEN} review:pass push:postponed", "push", 1),
        (f"{PLANNED} build:question ask answer", "build", 1),
        (f"{PLANNED} build:cut", "build", 2),
        (f"{PLANNED} build:cut build:cut build:cut", "halt", 3),
        (f"{PLANNED} build:outage build:outage build:outage build:outage", "build", 1),
        (f"{PLANNED} build:outage build:outage build:lone-outage", "halt", 1),
        ("prepare plan:failed plan build:failed build:failed", "halt", 1),
        (f"{PASSED} proof:missing", "build", 2),
        (f"{PASSED} proof:missing build commit:unchanged", "old-tests", 2),
        (f"{PASSED} proof:missing build commit test:pass test-list proof:missing", "old-tests", 2),
        (NOT_RUN, "build", 2),
        (f"{NOT_RUN} build commit:unchanged proof:missing", "old-tests", 2),
        (f"{PLANNED} build commit test:pass test-list:gone", "proof", 1),
        (WEAK, "build", 2),
        (f"{WEAK} build commit:unchanged", "review", 2),
        (f"{PASSED} proof:unproven", "old-tests", 1),
        (f"{PROVEN} review:none review:outage", "review", 1),
        (f"{PROVEN} review:none review:outage review:none", "halt", 1),
        (f"{PROVEN} review:fix build commit:unchanged", "halt", 2),
    ],
)
def test_the_next_step(steps, next_step, round):
    action = decide(run_after(steps))

    assert (action.step, action.round) == (next_step, round)


@pytest.mark.parametrize("step", [step for step in Step if step not in (Step.HALT, Step.BLOCK)])
def test_an_unknown_result_halts_the_run(step):
    run = run_after(PASSED)
    record = Record(step, 1, parse_result(step, "made-up"))

    action = decide(replace(run, records=(*run.records, record)))

    assert record.result == UnknownResult("made-up")
    assert action.step is Step.HALT
    assert "made-up" in action.reason


@pytest.mark.parametrize("step", Step)
def test_every_step_has_a_file_and_results_that_read_back(step):
    assert definition(step).activity
    for result in results_of(step):
        assert parse_result(step, result.value) is result
