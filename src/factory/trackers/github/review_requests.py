"""Asks for reviews of a pull request, and gives a new one its labels."""

from collections.abc import Callable, Sequence
from functools import partial

from factory.model.errors import PermanentError
from factory.model.issues import PullText
from factory.trackers.github.api import Api
from factory.trackers.github.posts import pull_events
from factory.trackers.github.replies import PullReply


def request_review(api: Api, number: int, logins: Sequence[str]) -> None:
    if not logins:
        return
    pull = api.get(PullReply, api.url("pulls", number)).value
    if refusals := _request_reviews(api, pull, logins):
        raise PermanentError("; ".join(refusals))


def add_labels_and_reviewers(
    api: Api, pull: PullReply, text: PullText, *, is_retry: bool
) -> tuple[str, ...]:
    """Returns a warning for each that is refused.

    A retry leaves out what was ever added, since a person may have removed it meanwhile.
    """
    events = pull_events(api, pull.number) if is_retry else []
    labelled = {event.label.name.lower() for event in events if event.label}
    asked = {each.requested_reviewer.login.lower() for each in events if each.requested_reviewer}
    asked |= {f"/{each.requested_team.slug.lower()}" for each in events if each.requested_team}

    labels = [label for label in text.labels if label.lower() not in labelled]
    reviewers = [name for name in text.reviewers if _without_org(name).lower() not in asked]
    url = api.url("issues", pull.number, "labels")
    refused = _add(api, labels, lambda names: api.write(object, "POST", url, {"labels": names}))
    warnings = [f"the label {name} could not be put on: {why}" for name, why in refused.items()]
    return (*warnings, *_request_reviews(api, pull, reviewers))


def _request_reviews(api: Api, pull: PullReply, reviewers: Sequence[str]) -> list[str]:
    """Returns the refusals. GitHub lets nobody review their own pull request."""
    unique = {name.lower(): name for name in reviewers}
    unique.pop(pull.author.lower(), None)
    refused = _add(api, list(unique.values()), partial(_post_reviewers, api, pull.number))
    return [f"{name} could not be asked for a review: {why}" for name, why in refused.items()]


def _post_reviewers(api: Api, number: int, names: Sequence[str]) -> None:
    fields = {
        "reviewers": [name for name in names if "/" not in name],
        "team_reviewers": [name.partition("/")[2] for name in names if "/" in name],
    }
    api.write(object, "POST", api.url("pulls", number, "requested_reviewers"), fields)


def _add(
    api: Api, names: Sequence[str], write: Callable[[Sequence[str]], object]
) -> dict[str, PermanentError]:
    """Returns the refusals, by name. GitHub refuses a whole list for one name in it."""
    if not names:
        return {}
    try:
        api.confirming_refusal(partial(write, names))
    except PermanentError as error:
        if len(names) == 1:
            return {names[0]: error}
        refused: dict[str, PermanentError] = {}
        for name in names:
            refused |= _add(api, [name], write)
        return refused
    return {}


def _without_org(reviewer: str) -> str:
    """Returns a login as it is, and `org/team` as `/team`."""
    _, slash, team = reviewer.partition("/")
    return slash + team or reviewer
