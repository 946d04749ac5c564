"""The comments and reviews on one pull request, and which of them the loop has yet to answer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from factory.model.pulls import Feedback, PullComment, PullRole
from factory.text.hidden import visible, without_invisible
from factory.text.markers import read_marker
from factory.tickets.comments import LOOP_COMMAND
from factory.trackers.github.api import PAGE, Api, Listing
from factory.trackers.github.optional import Resource
from factory.trackers.github.replies import CommentReply, LineCommentReply, PullReply, ReviewReply
from factory.trackers.github.users import Users

_Comment = TypeVar("_Comment", bound=CommentReply)
_FOOTER = re.compile(r"\n---\nWritten by loop-factory\b.*\Z", re.DOTALL)


class Conversation:
    """Keeps one pull request's comments, reviews and comments on lines."""

    def __init__(self, api: Api, users: Users, pull: PullReply, review_bots: Sequence[str]) -> None:
        self._optional = api.optional
        self._users = users
        self._number = pull.number
        self._author = pull.author
        self._review_bots = {login.lower() for login in review_bots}

        comments_url = api.url("issues", pull.number, "comments", per_page=PAGE)
        reviews_url = api.url("pulls", pull.number, "reviews", per_page=PAGE)
        lines_url = api.url("pulls", pull.number, "comments", per_page=PAGE)
        self._comments = Listing(api, list[CommentReply], comments_url)
        self._reviews = Listing(api, list[ReviewReply], reviews_url)
        self._lines = Listing(api, list[LineCommentReply], lines_url)

        self._unlisted: dict[str, CommentReply] = {}  # our own writes, until a list shows them
        self._requests: list[Feedback] = []  # what has been asked of the loop
        self._requests_source: object = None  # the lists that `_requests` was made from

    @property
    def posts(self) -> tuple[tuple[str, dict[str, str]], ...]:
        """The marker of each of the loop's own comments and replies: its key and its facts."""
        comments = self._with_unlisted([*self._comments.items, *self._lines.items])
        markers = (read_marker(comment.body) for comment in comments if self._is_ours(comment))
        return tuple(filter(None, markers))

    @property
    def feedback(self) -> tuple[Feedback, ...]:
        """What has been asked of the loop, and it has not answered yet."""
        if self._optional.refused(Resource.COMMENTS, self._number):
            return ()  # without the comments, we cannot tell what has been answered
        answered = self._answered()
        return tuple(request for request in self._requests if request.id not in answered)

    @property
    def changes_requested_by(self) -> tuple[str, ...]:
        """The maintainers whose last verdict asks for changes, even if the loop has answered."""
        verdicts = {
            review.author: _id(review)
            for review in _oldest_first(self._reviews.items)
            if review.state in ("CHANGES_REQUESTED", "APPROVED", "DISMISSED")
        }
        requests = {request.id for request in self._requests}
        return tuple(author for author, verdict in verdicts.items() if verdict in requests)

    def record_write(self, comment: CommentReply) -> None:
        self._unlisted[_id(comment)] = comment

    def refresh(self, pull: PullReply) -> None:
        if pull.comments != 0 or self._comments.items:
            self._optional.read(Resource.COMMENTS, self._number, self._comments.refresh)
        self._optional.read(Resource.REVIEWS, self._number, self._reviews.refresh)
        if pull.review_comments or self._reviews.items or self._lines.items:
            self._optional.read(Resource.LINE_COMMENTS, self._number, self._lines.refresh)
        listed = [*self._comments.items, *self._lines.items]
        self._unlisted = {key: ours for key, ours in self._unlisted.items() if ours not in listed}

        # Only after a change, or a quiet pull request would cost requests for permissions.
        lists = (self._comments.items, self._reviews.items, self._lines.items)
        if lists != self._requests_source:
            requests = self._optional.read(Resource.PERMISSIONS, self._number, self._all_requests)
            self._requests = requests or []
            self._requests_source = None if requests is None else lists

    def maintainer_comments(self) -> tuple[Feedback, ...]:
        """Reads afresh all that maintainers wrote, whether or not it was meant for the loop."""
        for listing in (self._comments, self._reviews, self._lines):
            listing.refresh()
        comments = self._trusted(self._submitted())
        return tuple(
            Feedback(comment.id, comment.author, comment.text, comment.location)
            for comment in comments
            if comment.role == "maintainer"
        )

    def trusted_comments(self) -> tuple[PullComment, ...]:
        """Reads afresh all that maintainers and the loop wrote.

        Dismissing a review withdraws it, unless the loop has already answered it.
        """
        self._optional.read(Resource.COMMENTS, self._number, self._comments.refresh)
        self._optional.read(Resource.REVIEWS, self._number, self._reviews.refresh)
        self._optional.read(Resource.LINE_COMMENTS, self._number, self._lines.refresh)
        answered = self._answered()
        standing = [
            comment
            for comment in self._submitted()
            if self._state(comment) != "DISMISSED" or _id(comment) in answered
        ]
        read = self._optional.read
        return tuple(
            read(Resource.PERMISSIONS, self._number, lambda: self._with_quotes(standing)) or ()
        )

    def _answered(self) -> set[str]:
        return {name for _, facts in self.posts for name in facts.get("answers", "").split(",")}

    def _with_unlisted(self, listed: Iterable[CommentReply]) -> list[CommentReply]:
        by_id = {_id(comment): comment for comment in listed} | self._unlisted
        return _oldest_first(by_id.values())

    def _submitted(self) -> list[CommentReply]:
        """Leaves out a pending review, which the loop sees if it shares its writer's login."""
        listed = [*self._comments.items, *self._reviews.items, *self._lines.items]
        return [each for each in self._with_unlisted(listed) if self._state(each) != "PENDING"]

    def _trusted(self, comments: Iterable[CommentReply]) -> list[PullComment]:
        with_roles = (_pull_comment(comment, self._role(comment)) for comment in comments)
        return [comment for comment in with_roles if comment.text and comment.role != "material"]

    def _with_quotes(self, comments: list[CommentReply]) -> list[PullComment]:
        """The trusted comments and, before a maintainer's reply, the material that it answers."""
        found: dict[str, PullComment] = {}
        for comment in comments:
            for said in self._trusted([comment]):
                if said.role == "maintainer" and isinstance(comment, LineCommentReply):
                    found |= {earlier.id: earlier for earlier in self._thread_before(comment)[:1]}
                found[said.id] = said
        return list(found.values())

    def _all_requests(self) -> list[Feedback]:
        return [self._feedback(comment) for comment in _oldest_first(self._addressed_to_loop())]

    def _addressed_to_loop(self) -> Iterator[CommentReply]:
        for comment in (*self._comments.items, *self._reviews.items, *self._lines.items):
            if self._is_by_review_bot(comment):
                is_standing = self._state(comment) in ("CHANGES_REQUESTED", "COMMENTED", "APPROVED")
                if isinstance(comment, LineCommentReply) and is_standing:
                    yield comment
            elif self._is_request(comment) and self._role(comment) == "maintainer":
                yield comment

    def _is_request(self, comment: CommentReply) -> bool:
        """True if it would ask something of the loop, had a maintainer written it."""
        state = self._state(comment)
        is_command = bool(LOOP_COMMAND.match(comment.body))
        if isinstance(comment, LineCommentReply):
            is_approving_command = state == "APPROVED" and is_command
            return state in ("CHANGES_REQUESTED", "COMMENTED") or is_approving_command
        return state == "CHANGES_REQUESTED" or (state == "COMMENTED" and is_command)

    def _feedback(self, comment: CommentReply) -> Feedback:
        is_bot = self._is_by_review_bot(comment)
        feedback = Feedback(
            _id(comment),
            comment.author,
            visible(comment.body).strip(),
            is_bot=is_bot,
            reviewer="" if is_bot else self._reviewer(comment),
            is_command=not is_bot and bool(LOOP_COMMAND.match(comment.body)),
        )
        if not isinstance(comment, LineCommentReply):
            return feedback
        return replace(
            feedback,
            location=comment.location,
            context=without_invisible(comment.diff_hunk),
            thread_id=f"line-{comment.root_id}",
            thread=self._thread_before(comment),
        )

    def _reviewer(self, comment: CommentReply) -> str:
        """Returns its writer, if it is part of a review that the writer could give again."""
        review = self._review_of(comment)
        if review is None or review.state == "APPROVED" or comment.author == self._author:
            return ""
        # GitHub wraps each reply in an empty review, which nobody submitted as one.
        is_reply = isinstance(comment, LineCommentReply) and comment.in_reply_to_id
        is_wrapper = is_reply and review.state == "COMMENTED" and not review.body
        return "" if is_wrapper else comment.author

    def _thread_before(self, reply: LineCommentReply) -> tuple[PullComment, ...]:
        if not reply.in_reply_to_id:
            return ()
        root_id = reply.root_id
        lines = _oldest_first(line for line in self._lines.items if line.root_id == root_id)
        earlier = [line for line in lines[: lines.index(reply)] if self._state(line) != "PENDING"]

        thread = []
        for line in earlier:
            role = self._role(line)
            if role != "material" or (line.id == root_id and self._may_quote(line, reply)):
                thread.append(_pull_comment(line, role))
        return tuple(thread)

    def _may_quote(self, line: LineCommentReply, reply: LineCommentReply) -> bool:
        """True if the writer of `reply` saw this very text. An edit in the same second is later."""
        was_edited = line.updated_at > line.created_at and line.updated_at >= reply.created_at
        # A bot's reply vouches for nobody.
        is_vouched_for = self._is_by_review_bot(line) or not self._is_by_review_bot(reply)
        return is_vouched_for and not was_edited

    def _review_of(self, comment: CommentReply) -> ReviewReply | None:
        if isinstance(comment, ReviewReply):
            return comment
        if not isinstance(comment, LineCommentReply):
            return None
        wanted = comment.pull_request_review_id
        return next((review for review in self._reviews.items if review.id == wanted), None)

    def _state(self, comment: CommentReply) -> str:
        """Returns the state of its review. It is empty if that review is not listed."""
        if review := self._review_of(comment):
            return review.state
        has_review = isinstance(comment, LineCommentReply) and comment.pull_request_review_id
        return "" if has_review else "COMMENTED"

    def _role(self, comment: CommentReply) -> PullRole:
        """The loop may share its login with a person, so only the marker tells them apart.

        A marker under another maintainer's login is another loop's.
        """
        is_marked = read_marker(comment.body) is not None
        if is_marked and self._is_ours(comment):
            return "loop"
        if self._is_by_review_bot(comment) or not self._users.can_write(comment.user):
            return "material"
        return "loop" if is_marked else "maintainer"

    def _is_ours(self, comment: CommentReply) -> bool:
        """An App's token does not know its own name, but the App opened the pull request."""
        is_named = bool(self._users.login) or comment.author == self._author
        return is_named and self._users.is_us(comment.user)

    def _is_by_review_bot(self, comment: CommentReply) -> bool:
        is_our_post = self._is_ours(comment) and read_marker(comment.body)
        return comment.author.lower() in self._review_bots and not is_our_post


def _id(comment: CommentReply) -> str:
    """GitHub numbers each kind apart."""
    kinds = {ReviewReply: "review", LineCommentReply: "line"}
    return f"{kinds.get(type(comment), 'comment')}-{comment.id}"


def _oldest_first(comments: Iterable[_Comment]) -> list[_Comment]:
    return sorted(comments, key=lambda comment: (comment.created_at, comment.id))


def _pull_comment(comment: CommentReply, role: PullRole) -> PullComment:
    location = comment.location if isinstance(comment, LineCommentReply) else ""
    text = visible(comment.body).strip()
    marker = read_marker(comment.body)
    if role != "loop" or marker is None:
        return PullComment(_id(comment), comment.author, role, text, location)
    key, facts = marker
    text = _FOOTER.sub("", text).strip()
    return PullComment(_id(comment), comment.author, role, text, location, facts, key)
