"""Writes comments, pull requests and the parts of a split issue.

Each write is preceded by a read, so that a retry finds what a request with a lost reply created.
"""

from contextlib import suppress

from factory.model.errors import PermanentError, TemporaryError, TicketError
from factory.model.issues import NewPart, PullText
from factory.text.markers import marked, read_marker, split_last_marker
from factory.text.plain import one_line, printable
from factory.tickets.comments import part_digest
from factory.trackers.github.api import PAGE, Api
from factory.trackers.github.replies import CommentReply, IssueReply, PullReply
from factory.trackers.github.users import Users

LONGEST_BODY = 65_536
LONGEST_TITLE = 256
TO_DRAFT = """mutation($id: ID!) {
  convertPullRequestToDraft(input: {pullRequestId: $id}) { pullRequest { isDraft } }
}"""


def pulls_url(api: Api, branch: str, state: str) -> str:
    """Returns the URL that lists the pull requests from one of this repo's branches."""
    owner = api.repo.partition("/")[0]
    return api.url("pulls", head=f"{owner}:{branch}", state=state, per_page=PAGE)


def find_comment(api: Api, users: Users, number: int, key: str) -> CommentReply | None:
    """Returns the loop's own comment whose marker has `key`."""
    url = api.url("issues", number, "comments", per_page=PAGE)
    for comment in api.get_all(list[CommentReply], url):
        marker = read_marker(comment.body)
        if users.is_us(comment.user) and marker and marker[0] == key:
            return comment
    return None


def ensure_comment(
    api: Api, users: Users, number: int, key: str, text: str, facts: dict[str, str]
) -> CommentReply:
    body = marked(_fit_to_limit(text, len(marked("", key, **facts))), key, **facts).strip()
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


def ensure_pull(api: Api, number: int, text: PullText) -> PullReply:
    """Opens or updates the pull request for issue `number`.

    The marker is the body's last line, where quoted text can never be, so that a warning can be its
    first.
    """
    closes = f"Closes #{number}"
    ending = "\n\n" + marked("", "pull", issue=str(number), draft=str(text.draft).lower())
    keep = f" {closes}" if closes in text.body else ""
    body = (_fit_to_limit(text.body, len(ending), keep) + ending).strip()
    fields = {"title": one_line(text.title, LONGEST_TITLE), "body": body, "base": text.base}

    pulls = _pulls_from(api, text.head)
    pull = _open_one(pulls)
    if pull is None:
        for ended in pulls:
            if text.commit and text.commit in ended.body:
                return ended
        if not text.may_open:  # the next try reads what became of it
            raise TemporaryError(f"the pull request for {text.head} has just been merged or closed")
        try:
            return _open_pull(api, {**fields, "head": text.head}, text.draft)
        except PermanentError as error:
            if "No commits between" in str(error):
                raise TicketError(str(error)) from None
            if "already exists" not in str(error):
                raise
        pull = _open_one(_pulls_from(api, text.head))
    if pull is None:
        raise TemporaryError(f"GitHub has a pull request for {text.head} that it does not list yet")

    # A draft that a person has since marked ready stays ready.
    _, marker = split_last_marker(pull.body)
    was_our_draft = marker and marker[1].get("draft") == "true"
    if text.draft and not pull.draft and not was_our_draft:
        # Some of GitHub's plans have no drafts. The body still opens with the warning.
        with suppress(PermanentError):
            api.confirming_refusal(lambda: api.graphql(object, TO_DRAFT, id=pull.node_id))

    current = {"title": pull.title, "body": pull.body.strip(), "base": pull.base.ref}
    if changes := {name: value for name, value in fields.items() if current[name] != value}:
        return api.write(PullReply, "PATCH", api.url("pulls", pull.number), changes)
    return pull


def ensure_pull_base(api: Api, number: int, base: str) -> PullReply:
    pull = api.get(PullReply, api.url("pulls", number)).value
    if pull.base.ref == base:
        return pull
    return api.write(PullReply, "PATCH", api.url("pulls", number), {"base": base})


def _pulls_from(api: Api, head: str) -> list[PullReply]:
    pulls = api.get_all(list[PullReply], pulls_url(api, head, "all"))
    return [pull for pull in pulls if pull.head.ref == head]


def _open_one(pulls: list[PullReply]) -> PullReply | None:
    return next((pull for pull in pulls if pull.state == "open"), None)


def _open_pull(api: Api, fields: dict[str, str], draft: bool) -> PullReply:
    try:
        return api.write(PullReply, "POST", api.url("pulls"), {**fields, "draft": draft})
    except PermanentError as error:
        if draft and "draft pull request" in str(error).lower():
            return _open_pull(api, fields, draft=False)
        raise


def _fit_to_limit(text: str, taken: int, keep: str = "") -> str:
    """Cuts `text` to GitHub's limit, less `taken` characters. `keep` goes in the notice of a cut.

    It cuts the end: a cut in the middle could turn what a code block quotes into live Markdown.
    """
    text = printable(text).rstrip()
    room = LONGEST_BODY - taken
    if len(text) <= room:
        return text
    text = f"*Cut short at GitHub's limit.*{keep}\n\n{text}"[:room]
    lines, _, broken = text.rpartition("\n")
    return (lines if "`" in broken else text).rstrip()
