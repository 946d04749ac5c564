"""The demo plays the maintainer, who answers the agents' questions and merges."""

from collections.abc import Collection

from factory.config.load import Config
from factory.demo.repo import demo_git
from factory.engine.jobs import FreeSlots, Offer
from factory.issues.queue.retry import retry_issue
from factory.issues.run.journal import read_runs, unfinished_run
from factory.model.issues import branch_for
from factory.state.events import Events
from factory.state.status import read_status

# By ticket. A real agent may ask about other tickets too; an empty answer lets it choose.
_ANSWERS = {5: "A comma separates thousands: 1,250 is $1,250.00."}


class Maintainer:
    """A source that offers no jobs.

    It acts during a poll, because a draining pool exits as soon as a poll finds no work.
    """

    roles = ()

    def __init__(self, config: Config, events: Events) -> None:
        self._config = config
        self._events = events
        self._merged: set[int] = set()
        self._answered: set[tuple[int, int]] = set()  # a ticket, and which of its questions

    def poll(self) -> None:
        """Answers new questions, and merges the delivered branches that queued tickets wait for."""
        status = read_status(self._config.paths)
        awaited = {ref for row in status["queue"] for ref in row["waiting_on"]}
        for row in status["issues"]:
            number = row["number"]
            if row["state"] == "asked":
                self._answer(number)
            elif row["state"] == "pr" and f"#{number}" in awaited and number not in self._merged:
                self._merge(number)

    def catch_up(self, running: Collection[str]) -> None:
        pass

    def offer(self, running: Collection[str], slots: FreeSlots) -> Offer:
        return Offer()

    def _answer(self, number: int) -> None:
        run = unfinished_run(read_runs(self._config.paths, number))
        if run is None or not run.is_asking:
            return  # the status shows a question just before the journal does
        question = (number, len(run.questions))
        if question in self._answered:
            return

        self._answered.add(question)
        message = "is answered by the demo, playing you: on GitHub, you comment"
        self._events.emit("DEMO", message, number)
        retry_issue(self._config, number, _ANSWERS.get(number, ""))

    def _merge(self, number: int) -> None:
        git = demo_git(self._config.paths.root)
        git("merge", "--quiet", "--no-edit", branch_for(number))
        self._merged.add(number)
        message = "is merged by the demo, playing you: the loop never merges"
        self._events.emit("DEMO", message, number)
