"""The pull requests that are waiting for a review, as a source of jobs for the pool."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from factory.agents.roles import Role
from factory.engine.jobs import FreeSlots, Job, Offer
from factory.engine.run_control import RunControl
from factory.model.errors import PermanentError, TemporaryError
from factory.model.pulls import PullRequest
from factory.model.retry import Backoff
from factory.reviews.context import CHECKOUTS, ReviewContext
from factory.reviews.job import ReviewEnding, ReviewJob
from factory.reviews.record import ReviewRecord, is_finished, load_record, reason_to_skip
from factory.text.plain import count
from factory.trackers.protocol import FULL_POLL_INTERVAL
from factory.workspace.folders import remove_folder

QUIET_SECONDS = 120  # a new commit waits this long for its review, since people push in bursts
_RETRY_POLLS = Backoff(first=1, longest=FULL_POLL_INTERVAL)


def no_match_note(query: str) -> str:
    other = "review-requested:@me" if query == "-author:@me" else "-author:@me"
    return f"no open pull request matches {query} (review_query): try another, such as {other}"


@dataclass
class _HeadCommit:
    """What this process knows of a pull request's latest commit."""

    record: ReviewRecord
    first_seen: float  # by the monotonic clock
    is_printed: bool = False  # by this process; another one may still post the report
    tries: int = 0  # the commits with the fewest tries go first
    errors: int = 0
    retry_at_poll: float = 0


class ReviewSource:
    """Offers a job for each head commit that needs a review.

    If `control` is None, another source polls the tracker and watches for the pause label.
    """

    roles: Sequence[Role] = ("reviewer",)

    def __init__(self, context: ReviewContext, control: RunControl | None) -> None:
        self.has_reported = False  # True once a report has been posted or printed
        self._context = context
        self._control = control
        self._pulls: Sequence[PullRequest] = []
        self._heads: dict[int, _HeadCommit] = {}  # by the pull request's number
        self._started: dict[str, ReviewJob] = {}  # by job key
        self._polls = 0
        self._is_search_down = False

        # A loop that died may have left its checkouts behind.
        remove_folder(context.store.home / CHECKOUTS)
        remove_folder(context.store.home / "meta" / CHECKOUTS)

    def poll(self) -> None:
        tracker = self._context.tracker
        tracker.connect()
        if self._control:
            tracker.refresh()
            self._control.label_pause = tracker.queue().pause_reason

        self._polls += 1
        try:
            self._context.inbox.refresh()
            self._is_search_down = False
        except (TemporaryError, PermanentError) as error:
            if self._control or not self._context.mode.watch:
                raise
            # The issues share this pool, and a failed search must not delay them.
            if not self._is_search_down:
                self._context.events.warn(
                    f"the pull requests to review could not be read (will retry): {error}"
                )
            self._is_search_down = True

    def catch_up(self, running: Collection[str]) -> None:
        for key in self._started.keys() - set(running):
            self._note_ending(self._started.pop(key))

        self._pulls = self._context.inbox.waiting()
        self._heads = {pull.number: self._load_head(pull) for pull in self._pulls}

    def offer(self, running: Collection[str], slots: FreeSlots) -> Offer:
        waiting = [pull for pull in self._pulls if self._needs_job(pull)]
        ready = [pull for pull in waiting if self._may_start(pull)]
        ready.sort(key=lambda pull: self._heads[pull.number].tries)

        jobs = []
        for pull in ready[: slots.workers]:
            review = ReviewJob(self._context, pull)
            self._started[_job_key(pull)] = review
            jobs.append(Job(_job_key(pull), review))
        return Offer(jobs, more=len(ready) > len(jobs), idle_note=self._idle_note(len(waiting)))

    def _load_head(self, pull: PullRequest) -> _HeadCommit:
        head = self._heads.get(pull.number)
        if head and head.record.commit == pull.head:
            return head

        if self._context.mode.by_hand:
            record = ReviewRecord(pull.head)
        else:
            record = load_record(self._context.config.paths, pull, self._context.events.warn)
        return _HeadCommit(record, time.monotonic())

    def _needs_job(self, pull: PullRequest) -> bool:
        """True if the head commit's review is neither under way nor finished."""
        if _job_key(pull) in self._started:
            return False
        head = self._heads[pull.number]
        return not head.is_printed and not is_finished(head.record, pull)

    def _may_start(self, pull: PullRequest) -> bool:
        head = self._heads[pull.number]
        if not self._context.mode.watch:
            return head.errors == 0
        if self._polls < head.retry_at_poll:
            return False
        if head.record.comment or reason_to_skip(pull):
            return True  # no agent will run, so waiting for further pushes would save nothing
        return time.monotonic() - head.first_seen >= QUIET_SECONDS

    def _note_ending(self, review: ReviewJob) -> None:
        is_review_finished = review.ending is ReviewEnding.FINISHED
        if is_review_finished and review.record.result in ("posted", "printed"):
            self.has_reported = True

        head = self._heads.get(review.pull.number)
        if not head or head.record.commit != review.pull.head:
            return

        head.tries += 1
        if is_review_finished:
            head.record = review.record
            head.is_printed = review.record.result == "printed"
        elif review.ending is ReviewEnding.ERROR:
            head.errors += 1
            head.retry_at_poll = self._polls + _RETRY_POLLS.delay(head.errors)

    def _idle_note(self, waiting: int) -> str:
        if not self._pulls:
            if self._is_search_down:
                return "the pull requests to review are not known yet"
            return no_match_note(self._context.config.settings.review_query)
        if not waiting:
            return "no pull request has a commit left to review"

        reviews = count(waiting, "review")
        if self._context.mode.watch:
            return f"{reviews} waiting for a retry, or for two minutes without a push"
        return f"{reviews} waiting for the next run"


def _job_key(pull: PullRequest) -> str:
    return f"review #{pull.number}"
