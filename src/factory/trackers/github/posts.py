"""Writes comments and the parts of a split issue.

Each write is preceded by a read, so that a retry finds what a request with a lost reply created.
"""

from contextlib import suppress

from factory.model.errors import PermanentError
from factory.model.issues import NewPart
from factory.text.markers import marked, read_marker
from factory.text.plain import printable
from factory.tickets.comments import part_digest
from factory.trackers.github.api import PAGE, Api
from factory.trackers.github.replies import CommentReply, EventReply, IssueReply
from factory.trackers.github.users import Users

LONGEST_BODY = 65_536


def pulls_url(api: Api, branch: str, state: str) -> str:
    """Returns the URL that lists the pull requests from one of this repo's branches."""
    owner = api.repo.partition("/")[0]
    return api.url("pulls", head=f"{owner}:{branch}", state=state, per_page=PAGE)


def pull_events(api: Api, number: int) -> list[EventReply]:
    """Returns what has been done to a pull request, or nothing if the token may not read that."""
    url = api.url("issues", number, "events", per_page=PAGE)
    try:
        return api.confirming_refusal(lambda: list(api.get_all(list[EventReply], url)))
    except PermanentError:
        return []


def find_comment(api: Api, users: Users, number: int, key: str) -> CommentReply | None:
    """Returns the loop's own comment whose marker has `key`."""
    url = api.url("issues", number, "comments", per_page=PAGE)
    for comment in api.get_all(list[CommentReply], url):
        marker = read_marker(comment.body)
        if users.is_us(comment.user) and marker and marker[0] == key:
            return comment
    return None


def comment_body(text: str, key: str, facts: dict[str, str]) -> str:
    """Returns the marker, and as much of `text` as fits after it."""
    return marked(fit_to_limit(text, len(marked("", key, **facts))), key, **facts).strip()


def ensure_comment(
    api: Api, users: Users, number: int, key: str, text: str, facts: dict[str, str]
) -> CommentReply:
    body = comment_body(text, key, facts)
    ours = find_comment(api, users, number, key)
    if ours is None:
        return api.write(
            CommentReply, "POST", api.url("issues", number, "comments"), {"body": body}
        )
    if ours.body.strip() != body:
        return api.write(
            CommentReply, "PATCH", api.url("issues", "comments", ours.id), {"body": body}
        )
    return ours


def ensure_part(api: Api, users: Users, part: NewPart) -> IssueReply:
    """Opens the part unless one with its text exists, as after a split that was cut short."""
    facts = {"parent": str(part.parent), "text": part_digest(part.title, part.body)}
    url = api.url("issues", state="all", since=part.since, per_page=PAGE)
    recent = api.get_all(list[IssueReply], url)
    item = next((item for item in recent if _is_part(item, facts, users)), None)
    if item is None:
        marker = marked("", "part", **facts, proposal=str(part.proposal)).strip()
        body = f"{part.body.strip()}\n\n{marker}"
        # The labels go in the same request, so that no retry puts back one that a person took off.
        fields = {"title": part.title, "body": body, "labels": part.labels}
        item = api.write(IssueReply, "POST", api.url("issues"), fields)

    # An older server has no sub-issues, and a newer one limits them. The part's text names its
    # parent too, so the link is optional.
    with suppress(PermanentError):
        api.confirming_refusal(lambda: _ensure_sub_issue(api, part.parent, item))
    return item


def _ensure_sub_issue(api: Api, parent: int, item: IssueReply) -> None:
    url = api.url("issues", parent, "sub_issues")
    linked = api.get_all(list[IssueReply], f"{url}?per_page={PAGE}")
    if all(child.id != item.id for child in linked):
        api.write(object, "POST", url, {"sub_issue_id": item.id})


def _is_part(item: IssueReply, facts: dict[str, str], users: Users) -> bool:
    """In a fleet, a worker with another maintainer's token may have opened it."""
    has_marker = marked("", "part", **facts).partition("-->")[0] in item.body
    return has_marker and (users.is_us(item.user) or users.can_write(item.user))


def fit_to_limit(text: str, taken: int, keep: str = "") -> str:
    """Cuts `text` to GitHub's limit, less `taken` characters. `keep` goes in the notice of a cut.

    It cuts the end: a cut in the middle could turn what a code block quotes into live Markdown.
    """
    text = printable(text).rstrip()
    room = max(LONGEST_BODY - taken, 0)
    if len(text) <= room:
        return text
    text = f"*Cut short at GitHub's limit.*{keep}\n\n{text}"[:room]
    lines, _, broken = text.rpartition("\n")
    return (lines if "`" in broken else text).rstrip()
