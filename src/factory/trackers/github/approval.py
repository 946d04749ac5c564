"""Who may instruct the loop: the label must come from someone who can write, and so must every edit after it."""

from dataclasses import replace
from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from factory.model.issues import Approval, Issue
from factory.trackers.github.api import PAGE, Api
from factory.trackers.github.board import Board
from factory.trackers.github.faults import Missing
from factory.trackers.github.people import People
from factory.trackers.github.replies import Account, Body, Item, Label

T = TypeVar("T")
QUERY = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    issue(number: $number) {
      title body state url createdAt updatedAt lastEditedAt
      author { __typename login }
      editor { __typename login }
      labels(first: 100) { nodes { name } }
      assignees(first: 100) { nodes { login } }
      userContentEdits(first: 100) { nodes { editedAt editor { __typename login } } }
      timelineItems(last: 100, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) {
        nodes {
          ... on LabeledEvent { id createdAt actor { __typename login } label { name } }
          ... on RenamedTitleEvent { id createdAt actor { __typename login } }
        }
      }
    }
  }
}"""


class _Actor(BaseModel):
    login: str
    kind: str = Field("User", alias="__typename")


class _Edit(BaseModel):
    editedAt: str
    editor: _Actor | None = None


class _Event(BaseModel):
    id: str
    createdAt: str
    actor: _Actor | None = None
    label: Label | None = None  # none for a change of title


class _Nodes(BaseModel, Generic[T]):
    nodes: list[T | None] | None = None


class _History(BaseModel):
    title: str
    body: Body
    state: str
    url: str
    createdAt: str
    updatedAt: str
    lastEditedAt: str | None = None
    author: _Actor | None = None
    editor: _Actor | None = None
    labels: _Nodes[Label] | None = None
    assignees: _Nodes[Account] | None = None
    userContentEdits: _Nodes[_Edit] | None = None
    timelineItems: _Nodes[_Event] | None = None


class _Repository(BaseModel):
    issue: _History | None


class _Answer(BaseModel):
    repository: _Repository


class Approvals:
    def __init__(self, api: Api, board: Board, people: People, ready_label: str) -> None:
        self._api, self._board, self._people, self._label = api, board, people, ready_label

    def get(self, number: int) -> Approval | None:
        began = self._board.moment()
        owner, name = self._api.repo.split("/")
        try:
            history = self._api.graphql(_Answer, QUERY, owner=owner, name=name, number=number).repository.issue
        except Missing:
            history = None
        issue = self._board.saw(number, _item(number, history) if history else None, began)
        if not (history and issue):
            return None
        events = _all(history.timelineItems)
        labelled = next((e for e in reversed(events) if e.label and e.label.name.lower() == self._label.lower()), None)
        trigger = labelled.id if labelled else f"opened-{history.createdAt}"
        approval = self._judge(issue, trigger, history, labelled)
        unchanged = not (approval.bad_label or approval.bad_edit)
        return replace(approval if issue.has(self._label) else Approval(issue, trigger), unchanged=unchanged)

    def _judge(self, issue: Issue, trigger: str, history: _History, labelled: _Event | None) -> Approval:
        events = _all(history.timelineItems)
        if labelled and not (labelled.actor and labelled.actor.kind == "Bot"):
            who, did, since = labelled.actor, f"{self._label} was put on by", labelled.createdAt
            events = events[events.index(labelled) + 1 :]
        elif len(events) == PAGE:
            return Approval(issue, trigger, f"its history is too long to tell who stands behind {self._label}")
        else:  # a bot labels for anyone, so its label is worth what the issue's author is
            who, did, since = history.author, f"no person put {self._label} on, and it was opened by", history.createdAt
        bad_label = "" if self._writes(who) else f"{did} {_lacking(who)}"
        return Approval(issue, trigger, bad_label, self._bad_edit(history, events, since))

    def _bad_edit(self, history: _History, events: list[_Event], since: str) -> str:
        edits = _all(history.userContentEdits)
        cut_short = len(edits) == PAGE
        opening = _Edit(editedAt=history.createdAt, editor=history.author)
        if opening in edits:  # GitHub lists the first text among the edits
            edits.remove(opening)
        later = [edit.editor for edit in edits if edit.editedAt >= since]  # within one second, assume the worse order
        if cut_short and len(later) == len(edits):
            return "its body was edited too often to tell by whom"
        if history.lastEditedAt and history.lastEditedAt >= since:
            later.append(history.editor)
        changes = [("body", who) for who in later] + [("title", event.actor) for event in events if not event.label]
        return next((f"its {part} was edited by {_lacking(who)}" for part, who in changes if not self._writes(who)), "")

    def _writes(self, who: _Actor | None) -> bool:
        return who is not None and self._people.writes(Account(login=who.login, type=who.kind))


def _all(connection: _Nodes[T] | None) -> list[T]:
    return [node for node in connection.nodes or [] if node] if connection else []


def _item(number: int, history: _History) -> Item:
    return Item(
        number=number,
        title=history.title,
        body=history.body,
        state=history.state,
        labels=tuple(_all(history.labels)),
        assignees=tuple(_all(history.assignees)),
        html_url=history.url,
        updated_at=history.updatedAt,
    )


def _lacking(who: _Actor | None) -> str:
    if who is None:
        return "a deleted account"
    return f"the bot {who.login}" if who.kind == "Bot" else f"{who.login}, who has no write permission"
