"""Checks whether a loop could run here. A failed check does not hide the ones after it."""

import platform
from collections.abc import Callable, Iterable, Iterator

from factory.agents.roles import make_agents
from factory.audit.doctor_store import store_checks
from factory.audit.doctor_tests import base_test_checks, test_command_checks
from factory.audit.tested_code import tested_code_checks
from factory.config.load import Config, load_config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.engine.preflight import machine_checks, queue_checks
from factory.model.checks import Check
from factory.model.errors import PermanentError, TemporaryError, UsageError
from factory.process.launcher import Launcher
from factory.trackers import open_tracker


def set_up_checks(
    paths: Paths, *, review: bool, tests: bool, extra_checks: Callable[[Config], Iterable[Check]]
) -> Iterator[Check]:
    """Yields each check as soon as it is made.

    With `review`, it checks only what `loop review` needs. With `tests`, it also runs the
    project's tests on the base branch.
    """
    yield Check("OK", "Python", platform.python_version())
    try:
        config = load_config(paths)
    except UsageError as error:
        yield Check("FAIL", "settings", str(error))
        yield from _checks_with_defaults(Config(paths, Settings.model_validate({})))
        return

    launcher = Launcher(config)
    try:
        yield from _fail_on_error("settings", lambda: _settings_checks(config, review))
        yield from _tracker_checks(config, review)
        yield from _fail_on_error("machine", lambda: _machine_checks(config, launcher, review))
        yield from store_checks(config)
        yield from _fail_on_error("extras", lambda: extra_checks(config))
        if config.settings.test_command and not review:
            yield from _fail_on_error("test_command", lambda: test_command_checks(config))
            yield from _fail_on_error("tested code", lambda: tested_code_checks(config, launcher))
        if config.settings.test_command and tests:
            yield from _fail_on_error("tests", lambda: base_test_checks(config))
    finally:
        launcher.end_own()


def _fail_on_error(subject: str, checks: Callable[[], Iterable[Check]]) -> Iterator[Check]:
    """Yields the checks. An error among them becomes a FAIL for `subject`."""
    try:
        yield from checks()
    except (UsageError, PermanentError) as error:
        yield Check("FAIL", subject, str(error))
    except TemporaryError as error:
        yield Check("FAIL", subject, str(error), "check the network, and try again")


def _checks_with_defaults(defaults: Config) -> Iterator[Check]:
    """Yields the checks that can still be made when the settings cannot be read."""
    yield from _tracker_checks(defaults, review=True)
    yield from machine_checks(defaults, Launcher(defaults), None, [])
    yield Check(
        "WARN", "agents, base and labels", "not checked", "correct the settings, and run this again"
    )


def _settings_checks(config: Config, review: bool) -> Iterator[Check]:
    if not review:
        load_config(config.paths, needs_tests=True)  # raises if test_command is missing
    file = config.paths.clone / "loop.json"
    yield Check("OK", "settings", str(file) if file.exists() else "the defaults")

    caps = ["max_daily_usd"] if review else ["max_issue_usd", "max_daily_usd"]
    if missing := " and ".join(cap for cap in caps if not getattr(config.settings, cap)):
        yield Check("WARN", "budget", "no cap in dollars", f"set {missing} in loop.json")


def _tracker_checks(config: Config, review: bool) -> Iterator[Check]:
    return _fail_on_error("GitHub", lambda: open_tracker(config).checks(review_only=review))


def _machine_checks(config: Config, launcher: Launcher, review: bool) -> list[Check]:
    agents = make_agents(config, launcher)
    if review:
        return machine_checks(config, launcher, None, [agents.reviewer])
    return queue_checks(config, launcher, agents)
