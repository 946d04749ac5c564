"""How much time the loop adds to that of its agents and tests, on one machine and on a fleet."""

import signal
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from factory.process.child import Child
from tests.bench.support import (
    Deliveries,
    Figure,
    drain,
    open_fake_github,
    open_user_machine,
    seconds_to_call,
)
from tests.fleet.rig import Fleet, Temporal
from tests.harness import GOOD_BUILD
from tests.process.project import FakeProject


def overhead(issues=10, repeats=5):
    """Times an issue whose agents and tests end at once, so that all the time is the loop's."""
    seconds = []
    for _ in range(repeats):
        with open_user_machine(issues) as user_machine:
            deliveries = Deliveries(user_machine.fake_github)
            drain(user_machine)
        seconds.append(deliveries.seconds_per_issue)
    yield Figure("time per issue", statistics.median(seconds), "s", at_most=0.5)


def network(repeats=30):
    """Times a sandboxed command that ends at once, with the network closed and with it open."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        project = FakeProject(Path(folder))
        open_launcher = project.launcher
        project.allow("example.org", "localhost:5432")
        child = Child("true", project.cwd, 60, sandboxed=True)
        for launcher in (open_launcher, project.launcher):
            assert launcher.sandbox_problem() is None and launcher.run(child).code == 0

        added = [
            seconds_to_call(project.launcher.run, child) - seconds_to_call(open_launcher.run, child)
            for _ in range(repeats)
        ]
    yield Figure(
        "time that network_allow adds to a run", statistics.median(added), "s", at_most=0.2
    )


def parallel(issues=64, workers=32, build_seconds=20):
    """Compares the time that many workers take with the time of their builds alone."""
    with open_user_machine(issues, max_workers=workers, rehearse=False) as user_machine:
        deliveries = Deliveries(user_machine.fake_github)
        user_machine.script("build", f"sleep {build_seconds}; {GOOD_BUILD}")

        loop = user_machine.start("run", "--drain")
        user_machine.until(" START ")
        began = time.monotonic()
        assert loop.wait(600) == 0
        assert len(user_machine.fake_github.pulls) == issues

    seconds = max(deliveries.times.values()) - began
    ideal = issues / workers * build_seconds
    description = (
        f"{issues} issues on {workers} workers, {seconds:.1f} s over the ideal {ideal:g} s"
    )
    yield Figure(description, seconds / ideal, "times", at_most=1.3)


def fleet(issues=12, build_seconds=15):
    """Compares the throughput of three fleet workers with that of one."""
    one = _seconds_on_fleet(["alpha"], issues, build_seconds)
    three = _seconds_on_fleet(["alpha", "beta", "gamma"], issues, build_seconds)
    description = f"throughput of three workers ({three:.1f} s) over one ({one:.1f} s)"
    yield Figure(description, one / three, "times")


def _seconds_on_fleet(worker_names, issues, build_seconds):
    with _open_fleet() as machines:
        coordinator = machines.machine("head", max_workers=len(worker_names), poll_seconds=10)
        for name in worker_names:
            machines.machine(name).script("build", f"sleep {build_seconds}; {GOOD_BUILD}")
            machines.work(name)
        for _ in range(issues):
            coordinator.add()

        machines.coordinate(prelude=None)  # the default prelude would shorten the real timeouts
        coordinator.until(" START ")
        return seconds_to_call(
            coordinator.until, lambda: len(coordinator.events("PR")) == issues, seconds=900
        )


def failover():
    """Times how long an issue waits for another fleet worker, once its own has failed."""
    # A frozen worker keeps its connections open, so only a timeout reveals it.
    for failure, signal_number in {"killed": signal.SIGKILL, "frozen": signal.SIGSTOP}.items():
        with _open_fleet() as machines:
            machines.machine("alpha").script("build", "hold build")
            alpha = machines.work("alpha", slots=4)
            machines.head.add()
            machines.coordinate(prelude=None)
            alpha.wait_until_held("build")
            beta = machines.work("beta")

            alpha.process.send_signal(signal_number)
            seconds = seconds_to_call(beta.until, "BUILD #1", seconds=300)
        yield Figure(f"after a worker is {failure}", seconds, "s", at_most=60)


@contextmanager
def _open_fleet():
    with (
        open_fake_github() as (folder, fake_github),
        Temporal(folder, lasting=True) as server,
        Fleet(folder, fake_github, server) as machines,
    ):
        yield machines
