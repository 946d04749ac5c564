"""Writes a commit's message: what it changed and why, in the repo's convention."""

import re
import textwrap

from factory.issues.pulls.conventions import in_convention, title_for
from factory.issues.run.answers import sections, split_commit_subject
from factory.issues.run.context import StepContext
from factory.issues.run.model import Run
from factory.issues.run.results import BuildResult, CommitResult
from factory.text.hidden import visible
from factory.text.markdown import inert_line
from factory.text.plain import one_line
from factory.tickets.comments import LOOP_COMMAND

RUN_TRAILER = "Loop-Run"  # by this trailer, a loop tells its own commits from another loop's

_WIDTH = 72
_LONGEST_SUBJECT = 62  # which leaves room for a prefix such as `refactor: `
_LONGEST_ACCOUNT = 1200
_MOST_FILES = 5
_LIST_ITEM = re.compile(r"\n(?=\s*(?:[-*+]|\d+[.)]) )")
_CHECKBOX = re.compile(r"\s*[-*+] \[[ xX]\]")


def commit_message(context: StepContext, changed: list[str]) -> str:
    run = context.run
    account, subject = split_commit_subject(_builders_answer(run))
    files = ", ".join(changed[:_MOST_FILES]) + (" and more" if changed[_MOST_FILES:] else "")
    paragraphs = _paragraphs(account)
    if not subject and not run.pull and has_earlier_commits(run):
        subject = paragraphs[0].partition(". ")[0] if paragraphs else f"Change {files}"
    if run.pull or (subject and (run.cause == "schedule" or has_earlier_commits(run))):
        subject = _own_subject(context, subject)
    else:
        subject = title_for(context)

    paragraphs = paragraphs or [f"It changes {files}."]
    paragraphs.append(_why(context))
    body = "\n\n".join(_wrapped(paragraph) for paragraph in paragraphs)
    tick = context.services.tick
    source = f"the schedule {tick.schedule}" if tick else f"#{context.number}"
    credit = f"Written by loop-factory for {source}."
    return f"{subject}\n\n{body}\n\n{credit}\n\n{RUN_TRAILER}: {run.id}\n"


def has_earlier_commits(run: Run) -> bool:
    """True if the ticket's title is on the branch already, and would say nothing new."""
    return run.start.commit != run.start.base and not run.start.restores


def _builders_answer(run: Run) -> str:
    """That of the last builder who changed something. After a merge, that is not the last one."""
    answer = ""
    for record, following in zip(run.records, [*run.records[1:], None], strict=True):
        changed_nothing = following is not None and following.result is CommitResult.UNCHANGED
        if record.result is BuildResult.OK and not changed_nothing:
            answer = record.text
    return answer


def _own_subject(context: StepContext, proposed: str) -> str:
    run = context.run
    if len(run.start.parents) > 1:
        return f"Merge {run.start.target} into {context.branch}"

    request = LOOP_COMMAND.sub("", run.occasion, count=1).strip()
    if proposed:
        subject = proposed
    elif run.cause == "ci":
        subject = f"Fix the failing check {request}"
    elif run.cause in ("comment", "bot"):
        subject = f"Address feedback: {request}" if request else "Make the requested changes"
    else:
        subject = f"Adapt to the present {run.start.target}"
    kind = "bug" if run.pull else context.completed.type or ""
    subject = inert_line(subject, _LONGEST_SUBJECT).rstrip(".")
    return in_convention(context.store, run.start.base, subject, kind)


def _why(context: StepContext) -> str:
    run = context.run
    match run.cause:
        case "ticket":
            criteria = context.completed.ticket.criteria
            return f"The ticket asks: {criteria[0] if criteria else context.completed.ticket.title}"
        case "schedule":
            return f"The scheduled prompt asks: {one_line(run.body, 300)}"
        case "comment":
            return f"A maintainer asked on the pull request: {run.occasion or 'for changes'}"
        case "bot":
            return "A review bot commented on these lines."
        case "ci":
            return f"These checks failed on the pull request: {run.occasion}."
        case _:
            return f"{run.start.target} has moved on, and the change had to follow."


def _paragraphs(account: str) -> list[str]:
    """The start of the builder's prose, without headings, code and a template's checklist."""
    text = "\n\n".join(section.text for section in sections(visible(account)))
    prose = re.sub(r"(?ms)^ *(```|~~~).*?(^ *\1|\Z)", "", text)
    paragraphs = []
    room = _LONGEST_ACCOUNT
    for block in prose.split("\n\n"):
        for paragraph in _LIST_ITEM.split(block):
            if paragraph.strip() and not _CHECKBOX.match(paragraph) and room > _WIDTH:
                paragraphs.append(inert_line(paragraph, room))
                room -= len(paragraphs[-1])
    return paragraphs


def _wrapped(paragraph: str) -> str:
    """No line of it may pass for a trailer such as `Signed-off-by:`, or end a patch as `---`."""
    text = textwrap.fill(inert_line(paragraph, _LONGEST_ACCOUNT), _WIDTH, break_on_hyphens=False)
    return re.sub(r"(?im)^(?=---|[\w-]+-(?:by|run):)", "\u200b", text)
