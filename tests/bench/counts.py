"""What an issue costs in agent runs, test runs, prompt text and requests.

These figures do not depend on the machine or its load.
"""

from factory.trackers.protocol import FULL_POLL_INTERVAL
from tests.bench.support import Figure, drain, open_user_machine
from tests.github.test_costs import is_list, ordinary, polls_from_now
from tests.harness import GOOD_BUILD, UserMachine, ticket

# Each function adds one issue that passes in one round.
_TICKETS = {"ready ticket": UserMachine.add, "drafted ticket": UserMachine.add_report}

_BUILDS = {
    "new test file": GOOD_BUILD,
    "edited test file": (
        'echo done > src/$LOOP_ISSUE; echo "grep -q done src/$LOOP_ISSUE" >> tests/test_0.sh'
    ),
}


def agent_runs():
    """Counts the agent runs of one issue."""
    for kind, add_issue in _TICKETS.items():
        with open_user_machine() as user_machine:
            number = add_issue(user_machine)
            drain(user_machine)
            steps = user_machine.steps(number)
        yield Figure(f"{kind} ({', '.join(steps)})", len(steps))


def prompts():
    """Measures the prompt that each agent of one issue receives."""
    for kind, add_issue in _TICKETS.items():
        with open_user_machine() as user_machine:
            number = add_issue(user_machine)
            drain(user_machine)
            for step, call in zip(user_machine.steps(number), user_machine.calls, strict=True):
                yield Figure(f"{kind}, {step}", len(user_machine.prompt(call)), "characters")


def suite_runs():
    """Counts the runs of the whole suite, without and with `test_files_command`."""
    for kind, add_issue in _TICKETS.items():
        for change, build in _BUILDS.items():
            for setting in ("without", "with"):
                case = f"{kind}, {change}, {setting} test_files_command"
                per_issue, on_base, rehearsals = _count_suite_runs(
                    add_issue, build, setting == "with"
                )
                goal = 1 if setting == "with" else None
                yield Figure(f"{case}, per issue", per_issue, at_most=goal)
                yield Figure(f"{case}, on the base", on_base)
                yield Figure(f"{case}, in rehearsals", rehearsals)


def _count_suite_runs(add_issue, build, has_files_command, issues=2):
    """Returns the runs for each issue, and those that they share: on the base, and rehearsals."""
    with open_user_machine() as user_machine:
        tally = user_machine.stage / "suite-runs"
        user_machine.configure(
            test_command=f"echo run >> {tally}; {user_machine.settings['test_command']}"
        )
        if has_files_command:
            user_machine.configure(test_files_command="sh run-tests {files}")
        user_machine.script("build", build)
        for _ in range(issues):
            add_issue(user_machine)

        drain(user_machine)

        total = len(tally.read_text().splitlines())
        on_base = len(user_machine.events("BASE"))
        rehearsals = sum(line.startswith("testing") for line in user_machine.events("REHEARSE"))
        return (total - on_base - rehearsals) / issues, on_base, rehearsals


def requests(issues=5000, waiting=500):
    """Counts the requests to GitHub for a poll, and for an issue that passes."""
    yield from _requests_of_polls(issues, waiting)
    yield from _requests_of_an_issue()


def _requests_of_polls(issues, waiting):
    with open_user_machine(poll_seconds=0.05) as user_machine:
        fake_github = user_machine.fake_github
        for _ in range(issues - waiting):
            fake_github.add_issue("Needed first")
        for needed in range(1, waiting + 1):
            last_waiting = user_machine.add(body=ticket(extra=f"Depends on #{needed}"))
        fake_github.tick(5)
        user_machine.start("run")
        user_machine.until("IDLE", seconds=300)

        polls = ordinary(polls_from_now(user_machine, fake_github, 10))
        most = max(len(poll) for poll in polls)
        yield Figure(f"an idle poll, {issues} issues open and {waiting} waiting", most, at_most=2)
        counted = sum(request.status != 304 for poll in polls for request in poll)
        yield Figure("of those, counted against the quota", counted, at_most=0)

        fake_github.tick()
        polls = polls_from_now(
            user_machine, fake_github, 4, lambda: fake_github.edit(last_waiting, title="Edited")
        )
        not_idle = [poll for poll in ordinary(polls) if poll[0].status == 200 or len(poll) > 1]
        yield Figure("one edited issue", sum(len(poll) for poll in not_idle), at_most=5)


def _requests_of_an_issue():
    with open_user_machine(poll_seconds=0.1) as user_machine:
        fake_github = user_machine.fake_github
        user_machine.start("run")
        user_machine.until("IDLE")
        fake_github.log.clear()

        number = user_machine.add()
        user_machine.until(f"PR #{number}")
        fake_github.check(f"loop/issue-{number}", "tests", "success")
        polls_from_now(user_machine, fake_github, FULL_POLL_INTERVAL + 1)

        reads = [
            request for request in fake_github.log.reads if request.status and not is_list(request)
        ]
        yield Figure("writes for an issue that passes", len(fake_github.log.writes), at_most=3)
        yield Figure("counted reads for it, until its CI has passed", len(reads), at_most=10)
