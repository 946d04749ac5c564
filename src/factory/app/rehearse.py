"""Runs `loop rehearse` beside any running loop, and prints what it finds."""

import json
from dataclasses import asdict

from factory.app.beside import config_beside, open_beside
from factory.audit.tested_code import tested_code_checks
from factory.engine.preflight import machine_checks
from factory.issues.pulls.rehearsal import rehearse, summary_of
from factory.model.errors import Stopped, UsageError
from factory.process.launcher import Launcher
from factory.state.files import VERSION
from factory.trackers import open_tracker


def rehearse_now(project: str | None, *, again: bool, as_json: bool) -> int:
    """Returns 1 if there is a clash, else 0."""
    config = config_beside(project, "rehearse", needs_tests=True)
    tracker = open_tracker(config)
    tracker.connect()
    tracker.refresh()

    launcher = Launcher(config)
    checks = machine_checks(config, launcher, None, [])
    checks += tested_code_checks(config, launcher)
    with open_beside(config, launcher, tracker, checks) as (services, worker):
        try:
            rehearsal = rehearse(services, worker, again=again)
        except Stopped as stop:
            raise UsageError(f"the rehearsal did not finish: {stop}") from None
    if rehearsal.problem:
        raise UsageError(f"{summary_of(rehearsal)[0]}: see `loop doctor --tests`")

    if as_json:
        clashes = [asdict(clash) for clash in rehearsal.clashes]
        fields = {"base": rehearsal.base, "order": rehearsal.order, "clashes": clashes}
        print(json.dumps({"version": VERSION, **fields}))
    else:
        for line in summary_of(rehearsal):
            print(f"{line[0].upper()}{line[1:]}.")
    return 1 if rehearsal.clashes else 0
