"""Answers on a pull request, once, even if two loops under one login answer at the same moment."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from factory.model.errors import PermanentError
from factory.text.markers import read_marker
from factory.trackers.github.api import PAGE, Api
from factory.trackers.github.posts import comment_body
from factory.trackers.github.replies import CommentReply, LineCommentReply
from factory.trackers.github.users import Users

# GitHub keeps ordinary comments under "issues", and comments on lines under "pulls".
_SHAPES: dict[str, Any] = {
    "issues": list[CommentReply],
    "pulls": list[LineCommentReply],
}


class Answer:
    """One answer. Its key, and the thread that its facts name, tell it from the others."""

    def __init__(
        self, api: Api, users: Users, pull: int, key: str, text: str, facts: dict[str, str]
    ) -> None:
        self._api = api
        self._users = users
        self._pull = pull
        self._identity = (key, facts.get("thread"))
        self._fields = {"body": comment_body(text, key, facts)}

    def ensure_comment(self) -> CommentReply:
        if earlier := self._keep_first("issues"):
            return earlier
        url = self._api.url("issues", self._pull, "comments")
        posted = self._api.write(CommentReply, "POST", url, self._fields)
        return self._keep_first("issues", posted) or posted

    def ensure_reply(self, thread_id: str) -> CommentReply:
        if earlier := self._keep_first("pulls") or self._keep_first("issues"):
            return earlier
        root = thread_id.removeprefix("line-")
        url = self._api.url("pulls", self._pull, "comments", root, "replies")
        try:
            posted = self._api.confirming_refusal(
                lambda: self._api.write(LineCommentReply, "POST", url, self._fields)
            )
        except PermanentError:  # the thread is gone, or the login has a pending review
            return self.ensure_comment()
        return self._keep_first("pulls", posted) or posted

    def _keep_first(self, section: str, *unlisted: CommentReply) -> CommentReply | None:
        """Returns the first copy of this answer, and deletes the later ones.

        Every loop keeps the same one, so it does not matter which of them deletes.
        """
        url = self._api.url(section, self._pull, "comments", per_page=PAGE)
        listed: Iterable[CommentReply] = self._api.get_all(_SHAPES[section], url)
        copies = {each.id: each for each in (*listed, *unlisted) if self._is_copy(each)}
        if not copies:
            return None
        first = copies.pop(min(copies))
        for later in copies.values():
            if later.author == first.author:
                with suppress(PermanentError):  # the other loop was quicker
                    self._api.write(object, "DELETE", self._api.url(section, "comments", later.id))
        return first

    def _is_copy(self, comment: CommentReply) -> bool:
        marker = read_marker(comment.body)
        if marker is None or not self._users.is_us(comment.user):
            return False
        key, facts = marker
        return (key, facts.get("thread")) == self._identity
