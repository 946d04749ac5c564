"""Opens and updates a pull request, without undoing what a person has done to it.

The description's marker remembers what the loop last set. Where GitHub shows something else, a
person has changed it. Its facts are:

- `title`: a hash of the title
- `base`: the base branch
- `draft`: true once the loop has made it a draft
- `new`: present until its labels and reviewers have been added
"""

from contextlib import suppress
from urllib.parse import quote, unquote

from factory.model.errors import PermanentError, TemporaryError, TicketError
from factory.model.issues import PullText, issue_of_branch
from factory.text.plain import digest, one_line
from factory.trackers.github.api import Api
from factory.trackers.github.description import facts_of, rewritten, with_facts
from factory.trackers.github.posts import pull_events, pulls_url
from factory.trackers.github.replies import PullReply
from factory.trackers.github.review_requests import add_labels_and_reviewers

LONGEST_TITLE = 256
TO_DRAFT = """mutation($id: ID!) {
  convertPullRequestToDraft(input: {pullRequestId: $id}) { pullRequest { isDraft } }
}"""


def ensure_pull(api: Api, number: int, text: PullText) -> tuple[PullReply, tuple[str, ...]]:
    """Returns the pull request, and a warning for each label or reviewer that was refused."""
    pulls = _pulls_from(api, text.head)
    pull = _open_one(pulls)
    if pull is None:
        for ended in pulls:
            if text.commit and text.commit in ended.body:
                return ended, ()
        if not text.may_open:  # the next try reads what became of it
            raise TemporaryError(f"the pull request for {text.head} has just been merged or closed")
        if opened := _open(api, number, text):
            return _finish_opening(api, opened, text, is_retry=False)
        pull = _open_one(_pulls_from(api, text.head))
    if pull is None:
        raise TemporaryError(f"GitHub has a pull request for {text.head} that it does not list yet")
    return _finish_opening(api, _update(api, pull, number, text), text, is_retry=True)


def ensure_pull_base(api: Api, number: int, base: str) -> PullReply:
    pull = _read(api, number)
    if pull.base.ref == base or not _has_our_base(api, pull):
        return pull
    body = with_facts(pull.raw_body or "", facts_of(pull.body) | {"base": quote(base)})
    return _patch(api, pull, {"base": base, "body": body})


def _open(api: Api, number: int, text: PullText) -> PullReply | None:
    """Returns None if someone else has just opened it."""
    title = one_line(text.title, LONGEST_TITLE)
    facts = {"issue": str(number)} if text.closes else {}
    facts |= {"draft": str(text.draft).lower(), "title": _hash(title), "base": quote(text.base)}
    if text.labels or text.reviewers:
        facts["new"] = "true"
    body = _body("", number, text, facts)
    fields = {"title": title, "body": body, "base": text.base, "head": text.head}
    try:
        return _post(api, fields, text.draft)
    except PermanentError as error:
        if "No commits between" in str(error):
            raise TicketError(str(error)) from None
        if "already exists" not in str(error):
            raise
    return None


def _post(api: Api, fields: dict[str, str], draft: bool) -> PullReply:
    try:
        return api.write(PullReply, "POST", api.url("pulls"), {**fields, "draft": draft})
    except PermanentError as error:
        if draft and "draft pull request" in str(error).lower():
            return _post(api, fields, draft=False)
        raise


def _finish_opening(
    api: Api, pull: PullReply, text: PullText, *, is_retry: bool
) -> tuple[PullReply, tuple[str, ...]]:
    if "new" not in facts_of(pull.body):
        return pull, ()
    warnings = add_labels_and_reviewers(api, pull, text, is_retry=is_retry)
    pull = _read(api, pull.number)  # bots add to a description within seconds of its opening
    facts = facts_of(pull.body)
    facts.pop("new", None)
    return _patch(api, pull, {"body": with_facts(pull.raw_body or "", facts)}), warnings


def _update(api: Api, pull: PullReply, number: int, text: PullText) -> PullReply:
    facts = facts_of(pull.body)
    fields = {}
    if facts.get("title") == _hash(pull.title):
        fields["title"] = one_line(text.title, LONGEST_TITLE)
        facts["title"] = _hash(fields["title"])
    if _has_our_base(api, pull):
        fields["base"] = text.base
        facts["base"] = quote(text.base)

    # The loop never marks a draft ready. So if its own draft is ready, a person has done that.
    if text.draft and facts.get("draft") != "true":
        pull = _make_draft(api, pull)
        facts["draft"] = "true"

    fields["body"] = _body(pull.raw_body or "", number, text, facts)
    return _patch(api, pull, fields)


def _make_draft(api: Api, pull: PullReply) -> PullReply:
    if pull.draft or "ready_for_review" in {each.event for each in pull_events(api, pull.number)}:
        return pull
    # Some of GitHub's plans have no drafts. The body still opens with the warning.
    with suppress(PermanentError):
        api.confirming_refusal(lambda: api.graphql(object, TO_DRAFT, id=pull.node_id))
        return pull.model_copy(update={"draft": True})
    return pull


def _has_our_base(api: Api, pull: PullReply) -> bool:
    """False if a person has chosen its base."""
    last_set = unquote(facts_of(pull.body).get("base", ""))
    if not last_set:  # the first release did not record it, and a person may delete the marker
        return issue_of_branch(pull.base.ref) is not None
    # When a merged parent's branch is deleted, GitHub gives its children the parent's base.
    branch = last_set
    seen = set()
    while branch != pull.base.ref and issue_of_branch(branch) and branch not in seen:
        seen.add(branch)
        parent = max(_pulls_from(api, branch), key=lambda each: each.number, default=None)
        if parent and parent.merged_at:
            branch = parent.base.ref
    return branch == pull.base.ref


def _body(current: str, number: int, text: PullText, facts: dict[str, str]) -> str:
    closes = f"Closes #{number}"
    keep = f" {closes}" if text.closes and closes in text.body else ""
    return rewritten(current, text.body, facts, keep)


def _patch(api: Api, pull: PullReply, fields: dict[str, str]) -> PullReply:
    """Writes those of `fields` that differ, other than in their line ends."""
    current = {"title": pull.title, "body": pull.body.strip(), "base": pull.base.ref}
    changes = {
        name: value
        for name, value in fields.items()
        if current[name] != value.replace("\r\n", "\n").strip()
    }
    if not changes:
        return pull
    return api.write(PullReply, "PATCH", api.url("pulls", pull.number), changes)


def _hash(title: str) -> str:
    return digest(title)[:8]


def _read(api: Api, number: int) -> PullReply:
    return api.get(PullReply, api.url("pulls", number)).value


def _pulls_from(api: Api, head: str) -> list[PullReply]:
    pulls = api.get_all(list[PullReply], pulls_url(api, head, "all"))
    return [pull for pull in pulls if pull.head.ref == head]


def _open_one(pulls: list[PullReply]) -> PullReply | None:
    return next((pull for pull in pulls if pull.state == "open"), None)
