"""`network_allow`, from the command line to the log."""

import os
import shutil
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.model.clock import now
from factory.process.launcher import Launcher
from factory.state.refused_hosts import RefusedHost, refused_hosts
from tests.harness import GOOD_BUILD
from tests.process.servers import web_server

RECIPE = Path(__file__).parents[2] / "docs/examples/with-postgres.sh"


@pytest.fixture
def closed(user_machine, tmp_path):
    if sys.platform != "linux" or Launcher(Config(Paths(tmp_path), Settings())).sandbox_problem():
        pytest.skip("needs bubblewrap")
    user_machine.configure(network_allow=[], proof="off")
    return user_machine


def test_each_refused_host_is_logged_once_and_kept_for_each_issue(closed):
    fetch = "curl -s http://docs.test/; curl -s https://docs.test/"
    closed.script("plan", f"{fetch}; echo Write the file.")
    closed.script("build", f"{fetch}; curl -s http://db.test:81/; {GOOD_BUILD}; echo Done.")
    closed.script("2-build", f"{GOOD_BUILD}; echo Done.")
    closed.add()
    closed.add()
    closed.drain()

    assert len(closed.events("PR")) == 2
    warnings = [text for text in closed.events("WARN") if "sandbox refused" in text]
    assert len(warnings) == 2
    assert warnings[0].startswith("#1 the sandbox refused docs.test:80")
    assert 'add "docs.test" to network_allow' in warnings[0]

    for page in (closed.loop("report").stdout, closed.loop("show", 2).stdout):
        assert page.count('add "docs.test" to network_allow') == 1

    paths = Paths(closed.root)
    assert refused_hosts(paths, since=now() - timedelta(hours=1)) == [
        RefusedHost("docs.test:80", "docs.test", [1, 2]),
        RefusedHost("db.test:81", "db.test:81", [1]),
    ]
    assert refused_hosts(paths, issue=2) == [RefusedHost("docs.test:80", "docs.test", [2])]
    assert refused_hosts(paths, since=now() + timedelta(hours=1)) == []


def test_only_set_up_reaches_the_registry(closed):
    with web_server() as registry:
        closed.env["PIP_INDEX_URL"] = f"{registry.url}/simple"
        closed.configure(
            setup_command=f"curl -fsS {registry.url}/set-up",
            generate_command=f"! curl -s {registry.url}/generate",
            test_command=f"! curl -s {registry.url}/test",
        )
        closed.script("build", f"curl -s {registry.url}/build; {GOOD_BUILD}; echo Done.")
        closed.add()
        closed.drain()
    assert closed.events("PR")
    assert {line.split()[1] for line, *_ in registry.requests} == {"/set-up"}


@pytest.mark.parametrize("command", ["run --drain", "refine", "review --once", "schedule run"])
def test_no_command_starts_agents_if_the_list_cannot_be_enforced(user_machine, command):
    user_machine.configure(network_allow=["example.org"], sandbox_agents=False)
    user_machine.add_report(labels=())
    assert "network_allow cannot be enforced" in user_machine.refusal(*command.split())
    assert user_machine.calls == []


def test_doctor_suggests_it_on_a_public_repo_and_then_tests_it(closed, fake_github):
    def network_lines():
        return [line for line in closed.loop("doctor").stdout.splitlines() if " network" in line]

    closed.configure(network_allow=None)
    assert network_lines() == []
    fake_github.private = False
    [suggestion] = network_lines()
    assert suggestion.startswith("WARN") and '"network_allow": []' in suggestion

    closed.configure(network_allow=["example.org"])
    trial, listed = network_lines()
    assert trial.startswith("OK") and "unlisted port" in trial and "was refused" in trial
    assert "example.org" in listed


def test_two_workers_each_test_with_a_new_postgresql_on_the_same_port(closed, fake_github):
    if not (shutil.which("pg_ctlcluster") or shutil.which("initdb") or os.environ.get("CI")):
        pytest.skip("PostgreSQL is not installed")
    # Each issue's test makes the same table, and reads it while the other's server runs too.
    test = f"""
set -e
psql -qc "create table runs as select $LOOP_ISSUE as issue"
touch {closed.stage}/up-$LOOP_ISSUE
until [ -e {closed.stage}/up-1 ] && [ -e {closed.stage}/up-2 ]; do sleep 0.05; done
psql "$DATABASE_URL" -Atc "select issue, inet_server_port() from runs" >> {closed.stage}/seen
"""
    fake_github.commit("main", {"with-postgres.sh": RECIPE.read_text(), "db-test": test})
    closed.configure(
        test_command="[ ! -e src/$LOOP_ISSUE ] || sh with-postgres.sh sh db-test",
        max_workers=2,
        max_rounds=1,
        mutants=0,
        rehearse=False,
        test_timeout=90,
    )
    closed.add()
    closed.add()
    closed.drain()
    assert len(closed.events("PR")) == 2, closed.log
    assert sorted((closed.stage / "seen").read_text().split()) == ["1|5432", "2|5432"]
