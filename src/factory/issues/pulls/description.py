"""Writes the pull request's description: what changed, and the evidence for it."""

import re
from functools import lru_cache

from factory.issues.pulls.conventions import pull_template, title_for
from factory.issues.pulls.criteria import criterion_rows
from factory.issues.run.answers import Section, read_review, sections, split_commit_subject
from factory.issues.run.cautions import cautions_for
from factory.issues.run.context import StepContext
from factory.issues.run.ladder import attempts_before
from factory.issues.run.model import Run, latest_in, since_last_ticket_run
from factory.issues.run.results import BuildResult, CommitResult, ReviewResult, Step
from factory.issues.run.step import evidence_in
from factory.issues.texts import render_post
from factory.model.issues import PullText, branch_for
from factory.text.hidden import visible
from factory.text.markdown import code
from factory.tickets.draft import CompletedTicket
from factory.workspace.store import Store

# Headings of a repo's template that the loop can fill in.
_ASKS_WHAT_CHANGED = re.compile(r"summary|description|\bwhat\b|\bchanges\b|overview|purpose")
_ASKS_HOW_TESTED = re.compile(r"\btest|verif")
_TICKED_BOX = re.compile(r"(?<=[-*+.)] )\[[xX]\]")
_MOST_OVERLAPS = 10


def pull_text(context: StepContext) -> PullText:
    run = context.run
    runs = since_last_ticket_run(context.runs)
    original, *follow_ups = runs
    tick = context.services.tick
    accounts = [_builders_account(each) for each in (runs if tick else [original])]
    ticket = context.completed.ticket
    cautions = cautions_for(context)
    passed = latest_in(context.runs, ReviewResult.PASS)
    review = read_review(passed.text if passed else "")
    last_build = original.latest(BuildResult.OK)
    evidence = evidence_in(context.runs)
    # The last check's reason comes first: changed tests explain tests that no longer run.
    draft_reasons = [found.draft_reason for found in reversed(evidence) if found.draft_reason]

    body = render_post(
        "pull",
        closing=f"From the schedule {code(tick.schedule)}."
        if tick
        else f"Closes #{context.number}",
        run=run,
        criteria=criterion_rows(ticket.criteria, context.runs, has_report=cautions.has_report),
        draft_reasons=draft_reasons,
        amendments=[said for said in run.conversation if said.id in run.amendments],
        takes_requests=context.tracker.is_hosted and context.settings.max_followups and not tick,
        drafted=_drafted_parts(context.completed),
        settings=context.settings,
        cautions=cautions,
        evidence=evidence,
        reason=last_build.text if last_build else "",
        description=_filled_template(pull_template(context), "\n\n".join(accounts)),
        stat=context.change.stat,
        test=run.latest(Step.TEST),
        review=review,
        neighbours=_overlapping_pulls(context),
        passed=passed,
        parent=run.parent_pull if context.is_stacked else None,
        rounds=original.round,
        follow_ups=0 if tick else sum(each.latest(Step.BUILD) is not None for each in follow_ups),
        usage=sum((each.usage for each in runs), original.spent_before),
        builders=list(dict.fromkeys(builder for each in runs for builder in each.builders)),
        failed_builders=[record.agent for record in attempts_before(context.runs, original)],
    )
    is_draft = cautions.lacks_required_proof or cautions.may_hide_tests or bool(draft_reasons)
    commit = "" if run.pull else run.candidate[:12]
    return PullText(
        context.branch,
        run.start.target,
        title_for(context),
        body,
        is_draft,
        commit,
        labels=tuple(context.settings.pr_labels),
        reviewers=tuple(context.settings.pr_reviewers),
        closes=tick is None,
    )


def _drafted_parts(completed: CompletedTicket) -> list[str]:
    """Each drafted part, with its value if the rest of the description does not show it."""
    ticket = completed.ticket
    names = {
        "criteria": "the acceptance criteria",
        "risk": f"the risk ({ticket.risk})",
        "type": f"the type ({completed.type})",
        "In paths": f"the In paths ({', '.join(map(code, ticket.paths[:10]))})",
        "dependencies": f"the dependencies ({', '.join(map(str, ticket.depends_on[:10]))})",
    }
    return [names[part] for part in completed.drafted if part in names]


def _builders_account(run: Run) -> str:
    """The answer of the last builder who changed something."""
    last_commit = run.latest(CommitResult.OK)
    for record in reversed(run.records):
        is_too_late = last_commit is not None and record.round > last_commit.round
        if record.result is BuildResult.OK and not is_too_late:
            return split_commit_subject(record.text)[0]
    return ""


def _filled_template(template: str, account: str) -> list[Section]:
    """The repo's template, filled from the builder's account. No box in it is ticked.

    A section that nobody answered stays as the template has it.
    """
    unused = {section.key: section for section in sections(account)}
    summary = unused.pop("", Section("", "")).text
    answered = set(unused)

    filled = []
    for blank in sections(visible(template).strip()):
        if not blank.heading and _is_copied(blank.text, summary):
            continue  # the builder's own copy is filled in
        section = unused.pop(blank.key, blank)
        answer = ""
        if section.key not in answered and _ASKS_HOW_TESTED.search(section.key):
            answer = "The loop ran the tests: see Evidence, below."
        elif section.key not in answered and _ASKS_WHAT_CHANGED.search(section.key):
            answer = summary
            summary = ""
        filled.append(Section(section.heading, f"{answer}\n\n{section.text}".strip()))

    # What the template has no heading for goes first.
    rest = [summary, *(f"**{section.heading}**\n\n{section.text}" for section in unused.values())]
    if any(rest) or not filled:
        filled.insert(0, Section("What changed", "\n\n".join(filter(None, rest))))
    return [Section(section.heading, _TICKED_BOX.sub("[ ]", section.text)) for section in filled]


def _is_copied(blank: str, answer: str) -> bool:
    """True if the answer has the first words of at least half of the template's lines."""

    def words(text: str) -> list[str]:
        return re.findall(r"\w+", _TICKED_BOX.sub("", text).lower())

    starts = [" ".join(words(line)[:3]) for line in blank.split("\n") if words(line)]
    answer_words = " ".join(words(answer))
    return bool(starts) and 2 * sum(start in answer_words for start in starts) >= len(starts)


def _overlapping_pulls(context: StepContext) -> list[tuple[str, list[str]]]:
    """The loop's other open pull requests that change the same files, each with those files."""
    tips = context.store.tips()
    changed = set(context.change.paths)
    found = []
    for issue, pull in sorted(context.tracker.own_pulls().items()):
        target = tips.get(pull.base)
        head = tips.get(branch_for(issue))
        is_other = issue != context.number and pull.state == "open"
        if (
            is_other
            and target
            and head
            and (shared := changed & _files_of(context.store, target, head))
        ):
            found.append((f"#{pull.number}", sorted(shared)))
    return found[-_MOST_OVERLAPS:]


@lru_cache(maxsize=2048)
def _files_of(store: Store, target: str, head: str) -> frozenset[str]:
    """The files that a pull request changes. Every later delivery asks, so the answer is kept."""
    listing = store.git.maybe("diff", "-z", "--name-only", "--no-renames", f"{target}...{head}")
    return frozenset((listing or "").split("\0"))
