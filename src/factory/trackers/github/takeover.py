"""The labels and assignees by which a person takes a pull request from the loop."""

from contextlib import suppress

from factory.model.issues import HANDS_OFF_LABEL
from factory.trackers.github.api import PAGE, Api, Listing
from factory.trackers.github.errors import NotFoundError
from factory.trackers.github.optional import Resource
from factory.trackers.github.replies import EventReply, PullReply, label_names
from factory.trackers.github.users import Users


class Takeover:
    """Tells whether a person has taken one pull request."""

    def __init__(self, api: Api, users: Users, number: int, blocked_label: str) -> None:
        self._optional = api.optional
        self._users = users
        self._blocked_label = blocked_label
        url = api.url("issues", number, "events", per_page=PAGE)
        self._events = Listing(api, list[EventReply], url)

    def refresh(self, pull: PullReply) -> None:
        """Makes a request only if the pull request is assigned to the loop's own login."""
        if any(map(self._users.is_us, pull.assignees or ())):
            self._optional.read(Resource.EVENTS, pull.number, self._events.refresh)

    def reason(self, pull: PullReply) -> str:
        """Returns a clause that says why a person has it, or nothing."""
        if labels := _taking_labels(pull, self._blocked_label):
            return f"it has the label {labels[0]}"
        for assignee in pull.assignees or ():
            if assignee.login.lower() != self._users.login or self._has_assigned_itself():
                return f"it is assigned to {assignee.login}"
        return ""

    def _has_assigned_itself(self) -> bool:
        """The loop assigns no pull request. If its login did, a person shares that login."""
        assigners = [
            event.assigner or event.actor
            for event in self._events.items
            if event.event == "assigned" and self._users.is_us(event.assignee)
        ]
        return bool(assigners) and self._users.is_us(assigners[-1])


def hand_back(api: Api, number: int, blocked_label: str) -> None:
    pull = api.get(PullReply, api.url("pulls", number)).value
    for label in _taking_labels(pull, blocked_label):
        with suppress(NotFoundError):  # someone has just taken it off
            api.write(object, "DELETE", api.url("issues", number, "labels", label))
    if logins := [assignee.login for assignee in pull.assignees or ()]:
        api.write(object, "DELETE", api.url("issues", number, "assignees"), {"assignees": logins})


def _taking_labels(pull: PullReply, blocked_label: str) -> list[str]:
    present = label_names(pull.labels or ())
    return [label for label in (HANDS_OFF_LABEL, blocked_label) if label.lower() in present]
