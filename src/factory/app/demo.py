"""Wires up `loop demo`: it works a sample repo as `loop run` would, and plays the maintainer."""

import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

from factory.agents.roles import make_agents
from factory.app.session import open_services
from factory.demo.maintainer import Maintainer
from factory.demo.repo import demo_config, demo_settings, make_repo
from factory.engine.preflight import machine_checks
from factory.engine.run_control import TimeWindow
from factory.engine.session import open_session
from factory.issues.pulls.rehearsal_source import RehearsalSource
from factory.issues.queue.scope import Scope
from factory.issues.queue.source import IssueSource
from factory.model.errors import UsageError
from factory.process.launcher import Launcher
from factory.text.plain import printable
from factory.text.templates import render
from factory.trackers import open_tracker
from factory.ui.known_issues import KnownIssues
from factory.ui.screen import on_terminal, screen


def run_demo(agent: str | None, folder: Path | None) -> None:
    """Without `agent`, a script plays the agent. Without `folder`, the repo is not kept."""
    with TemporaryDirectory(prefix="loop-demo-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        root = (folder.expanduser() if folder else scratch / "tally").resolve()
        settings = demo_settings(agent, pause=0.5 if on_terminal() else 0)
        config = demo_config(root, settings, scratch)

        launcher = Launcher(config)
        agents = make_agents(config, launcher)
        if agent:
            checks = machine_checks(config, launcher, agents.builder, [agents.planner])
        else:
            checks = machine_checks(config, launcher, None, [])
        for check in checks:
            if check.level == "FAIL":
                raise UsageError(str(check))  # before there is a repo to leave behind

        make_repo(root, settings, scripted=agent is None)
        _print_template("opening", agent=agent)
        with (
            screen(config) as show,
            open_session(config, launcher, "demo", TimeWindow(), checks, [show]) as session,
        ):
            services = open_services(session, open_tracker(config), agents, drain=True)
            sources = (
                Maintainer(config, session.events),
                IssueSource(services, session.control, Scope()),
                RehearsalSource(services),
            )
            session.work(sources, "working the sample repo", drain=True)

        issues = KnownIssues(config.paths).recent_or_open()
        delivered = [issue for issue in issues if issue.state == "pr"]
        print()
        _print_template(
            "closing",
            issues=issues,
            example=delivered[-1] if delivered else None,
            agent=agent,
            kept_folder=shlex.quote(str(root)) if folder else None,
        )


def _print_template(template: str, **values: object) -> None:
    print(printable(render("factory.demo", template, **values)))
