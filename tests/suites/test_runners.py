"""The proposed commands write a report, run only the given files, and suit the builder."""

import json
import os
import shlex
import shutil
import subprocess

import pytest

from factory.agents.grants import policy_for
from factory.agents.protocol import Request
from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.suites.runners import propose
from tests.guard.test_guard import refusal
from tests.onboarding.test_init import write
from tests.suites.conftest import needs_node

GO = {"go.mod": "module a\n"}
GO_TOOL = {"go.mod": "module a\ntool gotest.tools/gotestsum\n"}
NEXTEST = {".config/nextest.toml": "[profile.ci.junit]\npath = 'junit.xml'\n", "src/lib.rs": ""}


def package(script, *tools):
    values = {"scripts": {"test": script}, "devDependencies": dict.fromkeys(tools, "*")}
    return {"package.json": json.dumps(values)}


def for_files(proposal, *paths):
    return proposal.test_files_command.replace("{files}", shlex.join(paths))


@pytest.fixture
def echoing_tools(tmp_path, monkeypatch):
    """Puts programs on PATH that print their name and arguments."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("go", "cargo", "cargo-nextest", "mvn", "gradle", "npm", "npx", "pnpm", "node"):
        (folder / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (folder / name).chmod(0o755)
    for name in ("sed", "sort", "paste", "awk"):
        (folder / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.delenv("LOOP_TEST_REPORT", raising=False)


SOME_FILES = [
    (GO, "go test ./...", "a_test.go b/c_test.go b/d_test.go", "go test -count=1 . ./b"),
    (GO_TOOL, "go test ./...", "b/c_test.go", "go tool gotestsum --junitfile= -- -count=1 ./b"),
    ({}, "cargo test", "x/tests/cli.rs src/tests.rs", "cargo test --test=cli --tests"),
    (
        NEXTEST,
        "cargo test --locked",
        "tests/cli.rs",
        "cargo nextest run --locked --no-fail-fast --profile ci --test=cli",
    ),
    (
        {},
        "mvn test",
        "src/test/java/a/ATest.java b/src/test/kotlin/BTest.kt",
        "mvn test -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -Dtest=ATest,BTest",
    ),
    (
        {},
        "gradle test",
        "a/b/src/test/java/ATest.java src/test/java/x/CTest.java a/b/src/test/java/x/BTest.java",
        "gradle --no-build-cache :a:b:test --tests=ATest --tests=BTest :test --tests=CTest",
    ),
    (
        package("node --import tsx --test t/*.ts"),
        "npm test",
        "a.ts",
        "node --import tsx --test a.ts",
    ),
    (package("tsc && vitest run"), "pnpm test", "a.ts", "pnpm test a.ts"),
    (package("vitest run -c v.ts src"), "pnpm test", "a.ts", "pnpm exec vitest run -c v.ts a.ts"),
    (package("jest", "jest-junit"), "npm test", "a.js", "npm test -- --runTestsByPath a.js"),
]


@pytest.mark.parametrize(("files", "command", "paths", "expected"), SOME_FILES)
def test_what_runs_for_some_files(tmp_path, echoing_tools, files, command, paths, expected):
    write(tmp_path, files)
    line = for_files(propose(tmp_path, command), *paths.split())
    assert subprocess.check_output(line, shell=True, text=True).strip() == expected


@pytest.mark.parametrize(("files", "command", "paths", "expected"), SOME_FILES)
def test_a_builder_outside_the_sandbox_may_run_them(
    tmp_path, echoing_tools, files, command, paths, expected
):
    write(tmp_path, files)
    proposal = propose(tmp_path, command)
    config = Config(Paths(tmp_path), Settings(**proposal.settings))
    request = Request("build", "", tmp_path, print)
    policy = policy_for(config.settings.agent, request, config, sandboxed=False)
    assert not refusal(policy, proposal.test_command)
    assert not refusal(policy, for_files(proposal, *paths.split()))
    assert "package.json" not in files or not refusal(policy, command)
    assert refusal(policy, "perl -e 1")


@pytest.mark.parametrize(
    ("files", "command", "advice"),
    [
        (GO, "go test ./...", "gotestsum"),
        ({}, "cargo test", "cargo-nextest"),
        (package("jest"), "npm test", "jest-junit"),
        (package("vitest run && eslint ."), "npm test", "--reporter=junit"),
        (package("node --test-reporter=dot --test"), "npm test", "--test-reporter=junit"),
        (package("ts-scripts test", "vitest"), "npm test", "`npx --no-install vitest run`"),
        (package("run-s lint unit", "jest"), "pnpm test", "`pnpm exec jest`"),
        ({"package.json": "{broken"}, "npm test", ""),
    ],
)
def test_nothing_is_proposed_that_would_fail(tmp_path, echoing_tools, files, command, advice):
    write(tmp_path, files)
    proposal = propose(tmp_path, command)
    assert (proposal.test_command, proposal.test_report) == (command, None)
    assert advice in proposal.missing


@needs_node
def test_nodes_runner_for_real(project):
    test = "require('node:test')('{}', () => {{}});"
    files = {"test/a b.js": test.format("one"), "test/c.js": test.format("two")}
    commit = project.commit(files)
    proposal = propose(project.clone, "node --test test/*.js")

    def names(command):
        report = project.commands.run_tests(project.checkout, commit, command).report
        return [case.name for case in report.cases]

    assert names(proposal.test_command) == ["one", "two"]
    assert names(for_files(proposal, "test/a b.js")) == ["one"]
    plain = {"PATH": os.environ["PATH"]}
    subprocess.run(proposal.test_command, shell=True, cwd=project.clone, env=plain, check=True)
