"""The stand-in as a test sees it: its addresses, its state, and what people do there."""

import copy
import functools
import itertools
import re
import shlex
import threading
import time
import uuid
from contextlib import contextmanager

from tests.standin.bare import Bare, ref_of
from tests.standin.faults import Faults
from tests.standin.pushes import Pushes
from tests.standin.records import (
    Check,
    Comment,
    Event,
    Issue,
    LineComment,
    Log,
    Pull,
    Review,
    Ruleset,
    User,
    WorkflowRun,
)
from tests.standin.server import Server

_LABELS = ("loop-ready", "loop:blocked", "bug", "enhancement", "documentation", "chore")
_CLOSES = re.compile(r"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? +#(\d+)", re.IGNORECASE)


def _locked(method):
    @functools.wraps(method)
    def wrapper(self, *args, **kwargs):
        with self.lock:
            return method(self, *args, **kwargs)

    return wrapper


class GitHub:
    """One repo with three users: `operator` (whose token is in `env`), `maintainer`, `stranger`.

    Where a method takes a number, it also takes `owner/repo#3` for an issue made by
    `add_issue(repo=…)`.
    """

    def __init__(self, folder, repo="acme/app"):
        self.repo = repo
        self.login = "operator"
        self.users = {}  # by login
        self.issues = {}  # by number
        self.pulls = {}  # by number
        self.foreign = {}  # other repos' issues, by (repo, number)
        self.labels = {name: name for name in _LABELS}  # by lower-case name
        self.log = Log()
        self.faults = Faults()
        # Called as hook("before" or "after", request). If it returns true, the connection is
        # closed at that point, without a reply.
        self.hook = None
        self.private = True
        self.archived = False
        self.drafts = True
        self.dependencies_api = True  # older GitHub Enterprise has none
        self.sub_issues_api = True  # likewise
        self.attachments = {}  # by id
        self.attachments_take_tokens = True  # false as in a private repo, for a fine-grained token
        self.checks_api = True  # closed to fine-grained tokens
        self.checks = {}  # by commit, then by name
        self.runs = {}  # by commit
        self.may_rerun = True  # false for a token that cannot write Actions
        self.rerun_ends = "failure"  # how a job that is run again ends; None leaves it running
        self.reruns = []  # the name of each job that was run again
        self.teams = set()  # the slugs of those that may be asked for a review
        self.downloads = {}  # job logs, by their signed path
        self.scopes = "repo, workflow"  # None for a fine-grained token
        self.rulesets = []  # None on a server that has no rulesets
        self.keep_replies = False
        self.clock = time.time
        self.lock = threading.RLock()
        self.stale = {}  # by number: the old copy that lists show during `lagging`
        self.graph_titles = {}  # by number, where GraphQL is to disagree with REST
        self._skew = 0
        self._ids = itertools.count(1000)
        self.store = Bare(folder / "github" / f"{repo}.git")
        self.pushes = Pushes(repo, self.store)
        self._token_file = folder / "github" / "token"
        self.bare = self.store.path
        self.git = self.store.git
        self.tip = self.store.tip
        self.add_user("operator", "write")
        self.add_user("maintainer", "admin")
        self.add_user("stranger", "read")

    def __enter__(self):
        self._server = Server(self)
        self.host = f"127.0.0.1:{self._server.server_address[1]}"
        self.web = f"http://{self.host}"
        self.api = f"{self.web}/api/v3"
        self.url = f"{self.web}/{self.repo}.git"
        return self

    def __exit__(self, *_):
        self._server.stop()

    @property
    def env(self):
        return {
            "GH_TOKEN": self.users[self.login].token,
            "GH_HOST": self.host,
            "GITHUB_API_URL": self.api,
            "GITHUB_GRAPHQL_URL": f"{self.web}/api/graphql",
        }

    def now(self):
        return int(self.clock()) + self._skew

    def tick(self, seconds=1):
        """Moves GitHub's clock on."""
        self._skew += seconds

    def find(self, number, repo=None):
        if isinstance(number, str):
            repo, number = number.split("#")
        if repo and repo.lower() != self.repo.lower():
            return self.foreign.get((repo.lower(), int(number)))
        return self.issues.get(int(number)) or self.pulls.get(int(number))

    def add_user(self, login, permission="write"):
        """Returns the user's token, which `fake_github.login = login` puts in `env`.

        The token of a `name[bot]` has no /user.
        """
        self.users[login] = User(login, permission, f"standin-token-{next(self._ids)}")
        return self.users[login].token

    @_locked
    def token_command(self):
        """Returns a shell command that prints `login`'s token, also after `expire_token`."""
        draft = self._token_file.with_suffix(".draft")
        draft.write_text(f"{self.users[self.login].token}\n")
        draft.replace(self._token_file)
        return f"cat {shlex.quote(str(self._token_file))}"

    @_locked
    def expire_token(self):
        """From now on `login`'s token gets a 401. Returns its successor."""
        self.users[self.login].token = f"standin-token-{next(self._ids)}"
        self.token_command()
        return self.users[self.login].token

    def add_ruleset(self, branches, bypass=(), **rules):
        """Lists rules, as in `creation=None`. To enforce one, use `pushes.refuse`."""
        self.rulesets.append(Ruleset(next(self._ids), branches, rules, tuple(bypass)))

    @_locked
    def add_issue(
        self, title, body="", labels=(), by="maintainer", assignees=(), repo=None, type=None
    ):
        if repo:
            number = 1 + sum(name == repo.lower() for name, _ in self.foreign)
            issue = Issue(repo, number, title, body, by, self.now(), self.now())
            self.foreign[repo.lower(), number] = issue
        else:
            number = len(self.issues) + len(self.pulls) + 1
            issue = Issue(self.repo, number, title, body, by, self.now(), self.now())
            self.issues[number] = issue
        issue.assignees.update(assignees)
        issue.type = type
        self.label(f"{issue.repo}#{number}", *labels, by=by)
        return number

    @_locked
    def add_pull(
        self,
        head,
        base="main",
        title="A change",
        body="",
        by="maintainer",
        draft=False,
        reviewers=(),
    ):
        """A `head` of the form `owner:branch` is a fork's, made by `commit` under that name."""
        number = len(self.issues) + len(self.pulls) + 1
        now = self.now()
        self.pulls[number] = Pull(
            self.repo, number, title, body, by, now, now, head=head, base=base, draft=draft
        )
        self.pulls[number].reviewers.update(reviewers)
        self.follow_branches(lambda pull: pull.number == number)
        return number

    @_locked
    def follow_branches(self, affected=lambda pull: True):
        """Does what GitHub does after a push: moves each open pull request, or closes it."""
        pulls = [pull for pull in self.pulls.values() if pull.state == "open" and affected(pull)]
        for pull in pulls:
            head = self.tip(pull.head)
            base = self.tip(pull.base)
            had_a_head = bool(pull.head_sha.strip("0"))
            if head and base and head != pull.head_sha:
                self.store.point(f"refs/pull/{pull.number}/head", head)
                self.touch(pull.number)
                pull.head_sha = head
                pull.base_sha = base
            elif had_a_head and not (head and base):
                self.close(pull.number)

    @_locked
    def delete_branch(self, name):
        """Closes the pull requests from it, and those that target it."""
        self.git("update-ref", "-d", ref_of(name))
        self.follow_branches()

    @_locked
    def request_review(self, number, login="operator", by="maintainer"):
        """`login` may be `org/team`."""
        self._event(number, "review_requested", by, login).reviewers.add(login)

    @_locked
    def unrequest_review(self, number, login):
        self.touch(number).reviewers.discard(login)

    @_locked
    def retarget(self, number, base):
        pull = self.touch(number)
        pull.base = base
        pull.base_sha = self.tip(base)

    @_locked
    def set_draft(self, number, draft, by="maintainer"):
        self.touch(number).draft = draft
        if not draft:
            self._event(number, "ready_for_review", by)

    @_locked
    def review(self, number, state, body="", by="maintainer", comments=()):
        """Adds a review. Each of `comments` is (path, line, text).

        `state` is as GitHub spells it, such as CHANGES_REQUESTED.
        """
        pull = self.pulls[number] if state == "PENDING" else self.touch(number)
        lines = [LineComment(next(self._ids), *comment) for comment in comments]
        pull.reviews.append(
            Review(next(self._ids), by, state, body, pull.head_sha, self.now(), lines)
        )
        if state not in (None, "PENDING") and not any(line.reply_to for line in lines):
            pull.reviewers.discard(by)  # a review meets the request for it
        return pull.reviews[-1]

    @_locked
    def dismiss(self, number, review):
        self.touch(number)
        review.state = "DISMISSED"

    @_locked
    def line_comment(self, number, path, line, body, by="maintainer"):
        """Starts a thread, and returns its first comment."""
        return self.review(number, "COMMENTED", by=by, comments=[(path, line, body)]).comments[0]

    @_locked
    def reply(self, number, comment, body, by="maintainer"):
        """Replies in the thread of a comment on a line. GitHub wraps that in an empty review."""
        reply = (comment.path, comment.line, body, comment.reply_to or comment.id)
        return self.review(number, "COMMENTED", by=by, comments=[reply]).comments[0]

    @_locked
    def thread(self, number, first):
        """Returns the author and the text of `first` and of each reply to it."""
        return [
            (review.by, line.body)
            for review in self.pulls[number].reviews
            for line in review.comments
            if first.id in (line.id, line.reply_to)
        ]

    @_locked
    def check(self, commit, name, conclusion, log="", summary="", kind="job", beside=False):
        """Sets or re-runs a check on a commit or a branch's tip. It runs while `conclusion` is
        None.

        `kind` is `job` (of Actions), `app` (another app's check run) or `status`. With `beside`, an
        earlier check of the same name stays listed, as one from another event or workflow does.
        """
        commit = self.tip(commit) or commit
        check = Check(next(self._ids), kind, commit, name, conclusion, log, summary, self.now())
        if kind == "job":
            check.attempt = self.runs.setdefault(commit, WorkflowRun(check.id)).attempt
        self.checks.setdefault(commit, {})[check.id if beside else name] = check
        return check

    @_locked
    def rerun(self, commit):
        """Runs the failed jobs on a commit or a branch's tip again. They end as `rerun_ends`."""
        commit = self.tip(commit) or commit
        run = self.runs[commit]
        run.attempt += 1
        for key, job in list(self.checks[commit].items()):
            if job.kind == "job" and job.conclusion in ("failure", "timed_out"):
                run.earlier_jobs.append(self.checks[commit].pop(key))
                self.reruns.append(job.name)
                self.check(commit, job.name, self.rerun_ends, job.log, job.summary)

    @_locked
    def label(self, number, *labels, by="maintainer"):
        item = self.find(number)
        written = [event.at for event in item.events if event.kind == "edited"]
        written += [comment.updated for comment in item.comments if comment.by == item.by != by]
        if self.now() in written:
            self.tick()  # nobody reads a text and approves it within the same second
        for given in labels:
            name = self.labels.setdefault(given.lower(), given)
            if name not in self.find(number).labels:
                self._event(number, "labeled", by, name).labels.add(name)

    @_locked
    def unlabel(self, number, *labels):
        self.touch(number).labels -= {self.labels.get(label.lower()) for label in labels}

    @_locked
    def assign(self, number, *logins, by=None):
        """Without `by`, each assigns themselves."""
        item = self.touch(number)
        item.assignees.update(logins)
        if isinstance(item, Pull):
            for login in logins:
                self._event(number, "assigned", by or login, login)

    @_locked
    def unassign(self, number, *logins):
        self.touch(number).assignees.difference_update(logins)

    @_locked
    def edit(self, number, title=None, body=None, by="maintainer"):
        if title is not None:
            self._event(number, "renamed", by).title = title
        if body is not None:
            self._event(number, "edited", by).body = body

    @_locked
    def close(self, number, reason="completed"):
        item = self.touch(number)
        item.state = "closed"
        item.state_reason = None if isinstance(item, Pull) else reason
        item.closed = self.now()

    @_locked
    def reopen(self, number):
        item = self.touch(number)
        item.state = "open"
        item.state_reason = "reopened"

    @_locked
    def delete(self, number):
        self.find(number).deleted = True

    @_locked
    def comment(self, number, body, by="maintainer"):
        comment = Comment(next(self._ids), by, body, self.now(), self.now())
        self.touch(number).comments.append(comment)
        return comment

    @_locked
    def edit_comment(self, number, comment, body):
        """`comment` may be one on a line."""
        comment.body = body
        comment.updated = self.touch(number).updated

    @_locked
    def delete_comment(self, number, comment):
        """`comment` may be one on a line. This does not move `updated_at`."""
        item = self.find(number)
        for holder in (item, *getattr(item, "reviews", ())):
            holder.comments[:] = [each for each in holder.comments if each is not comment]

    @_locked
    def add_sub_issue(self, parent, child):
        self.touch(parent).sub_issues.append(self.find(child))

    def attach(self, content):
        """Uploads a file, and returns the address that the browser would paste."""
        name = str(uuid.UUID(int=next(self._ids)))
        self.attachments[name] = content
        return f"{self.web}/user-attachments/assets/{name}"

    @_locked
    def block(self, number, on):
        """GitHub's own "blocked by" link."""
        self.touch(number).blocked_by.append(self.find(on))

    @_locked
    def merge(self, number, method="merge"):
        """Merges a pull request, by `merge` or `squash`, and returns the new commit."""
        pull = self.pulls[number]
        squash = {"merge": False, "squash": True}[method]
        pull.merge_commit = self.store.merge(
            pull.head, pull.base, f"{pull.title} (#{number})", squash
        )
        pull.merged_at = self.now()
        self.close(number)
        self.follow_branches()
        if pull.base == "main":
            for closed in self.issues.keys() & map(int, _CLOSES.findall(pull.body or "")):
                self.close(closed)
        return pull.merge_commit

    @_locked
    def commit(self, branch, files, message="A person's commit", start="main"):
        """A person pushes `files` (path to text; None deletes). A new branch begins at `start`."""
        commit = self.store.commit(branch, files, message, start)
        self.follow_branches()
        return commit

    def protect(self, pattern):
        """Pushes to branches that match the shell pattern are declined. None lifts it."""
        self.store.protect(pattern)

    @_locked
    def pull_for(self, number):
        """The newest pull request from issue `number`'s branch, or None."""
        return next(
            (pull for pull in reversed(self.pulls.values()) if pull.head == f"loop/issue-{number}"),
            None,
        )

    @contextmanager
    def lagging(self, *numbers):
        """Within the block, lists keep showing these issues as they are now."""
        self.stale = {number: copy.deepcopy(self.find(number)) for number in numbers}
        try:
            yield
        finally:
            self.stale = {}

    def touch(self, number):
        """Returns the issue or pull request, marked as updated now."""
        item = self.find(number)
        item.updated = self.now()
        return item

    def _event(self, number, kind, by, label=""):
        item = self.touch(number)
        item.events.append(Event(next(self._ids), kind, by, self.now(), label))
        return item
