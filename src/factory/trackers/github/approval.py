"""Decides who may instruct the loop.

The ready label, and every edit after it, must come from a maintainer.
"""

from collections.abc import Sequence

from factory.config.settings import Settings
from factory.model.comments import QUESTION_KEY, RETRY_KEY, Comment, Role
from factory.model.issues import QUESTION_LABEL, Approval, Issue, LabelEvent, agent_names
from factory.text.markers import read_marker, split_last_marker
from factory.tickets.comments import asks_to_split, part_digest, read_comment
from factory.trackers.github.api import PAGE, Api
from factory.trackers.github.history import (
    Actor,
    BodyEdit,
    IssueHistory,
    TimelineEvent,
    nodes_of,
    read_history,
)
from factory.trackers.github.issue_cache import IssueCache
from factory.trackers.github.replies import Account, IssueCommentReply, Label, SubIssuesSummary
from factory.trackers.github.users import Users


class Approvals:
    """Reads an issue with its history, and judges whether a maintainer approved its text."""

    def __init__(self, api: Api, cache: IssueCache, users: Users, settings: Settings) -> None:
        self._api = api
        self._cache = cache
        self._users = users
        self._ready_label = settings.ready_label
        self._blocked_label = settings.blocked_label

    def get(self, number: int) -> Approval | None:
        """Returns None if there is no such issue."""
        known = self._cache.get(number) or self._cache.read(number)
        if known is None:
            return None
        began = self._cache.next_stamp()
        history = read_history(self._api, number)
        if history is None:
            self._cache.record_read(number, None, began)
            return None

        has_no_comment = known.comment_count == 0 and known.updated_at == history.updatedAt
        listed = [] if has_no_comment else self._list_comments(number)
        # The query leaves these out, as older servers would refuse it for asking.
        item = history.as_reply(number)
        item.comments = len(listed)
        item.type = Label(name=known.type_name)
        item.sub_issues_summary = SubIssuesSummary(total=len(known.sub_issues))

        issue = self._cache.record_read(number, item, began)
        assert issue
        return self._approval(issue, history, listed)

    def linked_issue(self, number: int, ticket: Approval) -> Issue | None:
        """Returns the linked issue if a maintainer wrote it, or could have read it."""
        history = read_history(self._api, number)
        if history is None:
            return None
        since = ticket.approved_at if ticket.issue.has(self._ready_label) else ""
        is_older = number < ticket.issue.number or history.createdAt < since
        if not (since and is_older) and not self._can_write(history.author):
            return None

        events = [event for event in history.events if event.createdAt >= since]
        if len(events) == PAGE or self._bad_edit(history, events, since):
            return None
        return history.as_reply(number).issue

    def _approval(
        self, issue: Issue, history: IssueHistory, listed: list[IssueCommentReply]
    ) -> Approval:
        candidates = (self._trusted_comment(reply, history) for reply in listed)
        comments = [comment for comment in candidates if comment]
        labellings = history.labellings(self._ready_label)
        approving = _approving_event(labellings, comments, history)
        bad_label, bad_edit = self._objections(issue.number, history, approving)
        approved_at = approving.createdAt if approving else ""

        is_labelled = issue.has(self._ready_label)
        if is_labelled:
            # Whoever put the label on could read only these. One from the same second is left out.
            seen = {
                reply.id
                for reply in listed
                if max(reply.created_at, reply.updated_at) < approved_at
            }
            comments = [
                comment for comment in comments if comment.role != "author" or comment.id in seen
            ]
        blockings = history.labellings(self._blocked_label)
        return Approval(
            issue,
            trigger=_trigger(labellings, history),
            bad_label=bad_label if is_labelled else "",
            bad_edit=bad_edit if is_labelled else "",
            unchanged=not (bad_label or bad_edit),
            approved_at=approved_at,
            outsider_edits=0 if is_labelled else self._outsider_edits(history),
            blocked=LabelEvent(blockings[-1].id, blockings[-1].createdAt) if blockings else None,
            comments=tuple(comments),
            agent_labels=self._agent_labels(issue, history),
        )

    def _agent_labels(self, issue: Issue, history: IssueHistory) -> tuple[str, ...]:
        """Judges each label by whoever last put it on, as an issue form does so for anyone."""
        labellers: dict[str, Actor | None] = {}
        for event in history.events:
            label = event.label.name.lower() if event.label else ""
            if issue.has(label) and agent_names([label]):
                labellers.pop(label, None)
                labellers[label] = event.actor
        return agent_names(label for label, who in labellers.items() if self._can_write(who))

    def _list_comments(self, number: int) -> list[IssueCommentReply]:
        url = self._api.url("issues", number, "comments", per_page=PAGE)
        return list(self._api.get_all(list[IssueCommentReply], url))

    def _trusted_comment(self, reply: IssueCommentReply, history: IssueHistory) -> Comment | None:
        role = self._role(reply, history)
        if role is None or reply.user is None:
            return None
        comment = read_comment(reply.id, reply.user.login, role, reply.body, reply.created_at)
        # Hiding a comment withdraws its words, but not a split that has been agreed.
        is_withdrawn = reply.minimized and comment.role != "loop" and not asks_to_split(comment)
        return None if is_withdrawn else comment

    def _role(self, reply: IssueCommentReply, history: IssueHistory) -> Role | None:
        if reply.user is None:
            return None
        if reply.user.type == "Bot":
            is_ours = read_marker(reply.body) and self._is_our_bot(reply.user, history)
            return "loop" if is_ours else None
        if self._users.can_write(reply.user):
            return "maintainer"
        return "author" if history.author and history.author.is_named(reply.user.login) else None

    def _is_our_bot(self, user: Account, history: IssueHistory) -> bool:
        """True if `user` is the loop's App.

        An App's token does not know its own name, but only the loop puts these labels on.
        """
        labels = (self._ready_label, self._blocked_label, QUESTION_LABEL)
        actors = [
            event.actor for label in labels for event in history.labellings(label) if event.actor
        ]
        return self._users.is_us(user) and any(actor.is_named(user.login) for actor in actors)

    def _objections(
        self, number: int, history: IssueHistory, approving: TimelineEvent | None
    ) -> tuple[str, str]:
        """Returns what is wrong with the ready label, and what is wrong with the edits since."""
        events = history.events
        if approving and not (approving.actor and approving.actor.kind == "Bot"):
            later = events[events.index(approving) + 1 :]
            bad_edit = self._bad_edit(history, later, approving.createdAt)
            if self._can_write(approving.actor):
                return "", bad_edit
            labeller = _describe_outsider(approving.actor)
            return f"{self._ready_label} was put on by {labeller}", bad_edit

        if len(events) == PAGE:
            return f"its history is too long to tell who stands behind {self._ready_label}", ""
        # A bot labels for anyone, so the issue's author must have write permission.
        bad_edit = self._bad_edit(history, events, history.createdAt)
        if self._can_write(history.author) or self._is_approved_part(number, history):
            return "", bad_edit
        author = _describe_outsider(history.author)
        return f"no person put {self._ready_label} on, and it was opened by {author}", bad_edit

    def _is_approved_part(self, number: int, history: IssueHistory) -> bool:
        """True if the loop opened it with a text that a maintainer answered with `/loop split`."""
        body, marker = split_last_marker(history.body)
        facts = marker[1] if marker else {}
        parent_number = facts.get("parent", "")
        if not (history.author and parent_number.isdecimal() and int(parent_number) < number):
            return False

        parent = self.get(int(parent_number))
        comments = parent.comments if parent else ()
        by_id = {str(comment.id): comment for comment in comments}
        proposal = by_id.get(facts.get("proposal", ""))
        if not (proposal and proposal.is_a(QUESTION_KEY)):
            return False
        if not history.author.is_named(proposal.author):
            return False

        # Edits are judged apart from this, by who made them.
        was_renamed = any(event.label is None for event in history.events)
        was_edited = was_renamed or bool(history.lastEditedAt)
        is_as_shown = part_digest(history.title, body) in proposal.facts.get("parts", "").split(",")
        was_accepted = any(
            comment.id > proposal.id and asks_to_split(comment) for comment in comments
        )
        return was_accepted and (is_as_shown or was_edited)

    def _bad_edit(self, history: IssueHistory, events: list[TimelineEvent], since: str) -> str:
        """Describes an edit since `since` by someone without write permission. Empty if none."""
        edits = nodes_of(history.userContentEdits)
        cut_short = len(edits) == PAGE
        opening = BodyEdit(editedAt=history.createdAt, editor=history.author)
        if opening in edits:  # GitHub lists the first text among the edits
            edits.remove(opening)

        # An edit within the same second counts as a later one.
        editors = [edit.editor for edit in edits if edit.editedAt >= since]
        if cut_short and len(editors) == len(edits):
            return "its body was edited too often to tell by whom"
        if history.lastEditedAt and history.lastEditedAt >= since:
            editors.append(history.editor)

        for editor in editors:
            if not self._can_write(editor):
                return f"its body was edited by {_describe_outsider(editor)}"
        for event in events:
            if not event.label and not self._can_write(event.actor):
                return f"its title was edited by {_describe_outsider(event.actor)}"
        return ""

    def _outsider_edits(self, history: IssueHistory) -> int:
        editors = [edit.editor for edit in nodes_of(history.userContentEdits)]
        editors += [event.actor for event in history.events if event.label is None]
        return sum(not self._can_write(editor) for editor in editors)

    def _can_write(self, who: Actor | None) -> bool:
        return who is not None and self._users.can_write(Account(login=who.login, type=who.kind))


def _trigger(labellings: Sequence[TimelineEvent], history: IssueHistory) -> str:
    """Returns an id that changes each time the ready label is put on."""
    return labellings[-1].id if labellings else f"opened-{history.createdAt}"


def _approving_event(
    labellings: Sequence[TimelineEvent], comments: Sequence[Comment], history: IssueHistory
) -> TimelineEvent | None:
    """The last time that the ready label was put on, other than by the loop for a retry.

    A retry approves no text. Its comment names the labelling before it, whose authority it carries.
    """
    retries = [comment for comment in comments if comment.is_a(RETRY_KEY)]
    earlier = list(labellings)
    while earlier:
        last = earlier.pop()
        authors = [
            retry.author
            for retry in retries
            if retry.facts.get("after") == _trigger(earlier, history)
        ]
        if not (last.actor and any(map(last.actor.is_named, authors))):
            return last
    return None


def _describe_outsider(who: Actor | None) -> str:
    if who is None:
        return "a deleted account"
    if who.kind == "Bot":
        return f"the bot {who.login}"
    return f"{who.login}, who has no write permission"
