"""Schedules over days of simulated time. Everything is real but the agent's run."""

import json
from collections import defaultdict
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest
import time_machine

from factory.app.schedule_source import schedule_source
from factory.config.load import load_config
from factory.engine.jobs import FreeSlots
from factory.engine.run_control import TimeWindow
from factory.engine.session import open_session
from factory.engine.worker import Worker
from factory.model.clock import iso, now
from factory.process.launcher import Launcher
from factory.schedules.runner import ScheduleRunner
from factory.schedules.schedule import Tick

STEP = timedelta(minutes=5)


def at(text):
    """Parses a day of October 2026 and a time, such as `23 12:00`.

    Summer time ends on the 25th at 03:00. In the hour that repeats, add the offset.
    """
    return datetime.fromisoformat(f"2026-10-{text}").astimezone()


class SimulatedDays:
    """Moves the clock and fires what is due. `fired` has the times of each schedule's ticks."""

    def __init__(self, clone, clock):
        self.clone = clone
        self.clock = clock
        self.fired = defaultdict(list)

    def jump_to(self, text):
        self.clock.move_to(at(text).timestamp())

    @contextmanager
    def process(self):
        """Stands for one process of the loop, from its start to its exit."""
        config = load_config(self.clone.paths)
        with open_session(config, Launcher(config), "run", TimeWindow()) as self._session:
            self._source = schedule_source(self._session, None, drain=False)
            yield

    def run_until(self, text):
        control = self._session.control
        events = self._session.events
        while now() < at(text):
            for _ in range(2):  # polling twice must not fire twice
                self._source.poll()
                for job in self._source.offer([], FreeSlots(9, 0)).jobs:
                    job.run(Worker(1, job.key, control, events, control, job.cancelled))
            self.clock.shift(STEP)


@pytest.fixture
def days(clone, berlin, monkeypatch):
    def answer(_, schedule, began, worker):
        days.fired[schedule.id].append(began)
        return Tick(iso(began), "answer", "Seen.")

    monkeypatch.setattr(ScheduleRunner, "_run_tick", answer)
    with time_machine.travel(at("23 12:00").timestamp(), tick=False) as clock:
        days = SimulatedDays(clone, clock)
        yield days


def test_three_days_with_restarts_sleep_and_clock_changes(clone, days):
    capped = clone.register("every", "6h", "Look.", "--end", "2027-01-01")
    short = clone.register("every", "1h", "Look.", "--end", "2026-10-23T15:00")
    clone.register("add", "half-day", "12h", "Look.")
    clone.register("add", "nightly", "30 2 * * *", "Look.")
    kept = clone.register("at", "3pm", "Remind me.")
    barely = clone.register("at", "2026-10-24T13:20", "Remind me.")
    late = clone.register("at", "2026-10-24T13:19", "Remind me.")

    with days.process():
        days.run_until("23 17:55")
    days.jump_to("23 18:20")  # no process runs while one tick comes due
    with days.process():
        days.run_until("23 23:00")
        days.jump_to("24 13:30")  # the machine sleeps through several ticks
        days.run_until("25 09:00")  # through the hour that comes twice
    with days.process():
        days.run_until("25 14:00")
        days.jump_to("25 12:00")  # the clock is set back
        days.run_until("26 06:00")
    with days.process():
        days.run_until("27 03:00")

    expected = {
        capped: [
            "23 18:20",
            "24 13:30",
            "24 19:30",
            "25 01:30",
            "25 06:30",
            "25 12:30",
            "25 18:00",
            "26 00:00",
            "26 06:00",
        ],
        short: ["23 13:00", "23 14:00"],
        "half-day": ["24 13:30", "25 01:30", "25 12:30", "26 00:00", "26 12:00", "27 00:00"],
        "nightly": ["24 13:30", "25 02:30+02:00", "26 02:30", "27 02:30"],
        kept: ["23 15:00"],
        barely: ["24 13:30"],
    }
    assert days.fired == {name: list(map(at, times)) for name, times in expected.items()}

    assert [(event["id"], event["at"]) for event in clone.history("completed")] == [
        (short, iso(at("23 15:00"))),
        (capped, iso(at("26 11:00"))),  # 72 hours after it was registered
    ]
    assert [event["id"] for event in clone.history("missed")] == [late]
    remaining = json.loads(clone.crons.read_text())["crons"]
    assert [cron["name"] for cron in remaining] == ["half-day", "nightly"]
    assert len(clone.history("tick")) == sum(map(len, days.fired.values()))


def test_a_pause_queues_nothing_and_no_edit_moves_the_cap(clone, days):
    name = clone.register("every", "1h", "Look.")
    clone.schedule("pause", name)
    spec = clone.state / "schedules" / name / "spec.json"
    spec.write_text(json.dumps(clone.spec(name) | {"ends_at": "2030-01-01T00:00:00+00:00"}))
    with days.process():
        days.run_until("23 18:00")
        days.jump_to("26 09:15")
        clone.schedule("resume", name)
        days.run_until("26 14:00")
    assert days.fired[name] == [at("26 09:15"), at("26 10:15")]
    assert "nothing brings it back" in clone.refusal("schedule", "resume", name)


def test_the_last_hundred_ticks_are_kept_and_all_are_counted(clone, days):
    name = clone.register("every", "5m", "Look.")
    with days.process():
        days.run_until("23 20:35")
    assert "102 ticks fired" in clone.schedule("stop", name).out
    spec = clone.spec(name)
    assert spec["status"] == "cancelled"
    assert len(spec["ticks"]) == 100
    assert spec["ticks"][-1]["at"] == iso(at("23 20:30"))


def test_a_cron_written_by_hand_is_picked_up_and_keeps_its_timing_across_edits(clone, days):
    cron = {"name": "by hand/1", "interval": "1h", "prompt": "Look."}
    with days.process():
        days.run_until("23 12:30")
        clone.write_crons(cron, cron)  # an exact duplicate counts once
        days.run_until("23 13:00")
        clone.crons.write_text('{"crons": [')
        days.run_until("23 13:15")
        clone.write_crons(cron | {"prompt": "Look again."})
        days.run_until("23 15:00")
        clone.write_crons()
        days.run_until("23 17:00")
    assert days.fired == {"by hand/1": [at("23 13:30"), at("23 14:30")]}
    [warning] = clone.history("WARN")
    assert "not valid JSON" in warning["text"]
