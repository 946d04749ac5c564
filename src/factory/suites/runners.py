"""For each known runner, the commands that write a report and that run only some test files."""

import json
import re
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path

from factory.config.files import read_text
from factory.config.settings import Settings
from factory.model.errors import UsageError
from factory.suites.node_runners import propose_for_node
from factory.suites.proposal import Proposal

ANY_RUNNER = "make test_command write JUnit XML to $LOOP_TEST_REPORT, or set test_report"

_EACH_FILE = r"printf '%s\n' {files}"
# `calc/add_test.go` becomes `./calc`.
_GO_PACKAGES = r"$(printf './%s\n' {files} | sed 's|/[^/]*$||' | sort -u)"
# `tests/cli.rs` becomes `--test=cli`. A module of a crate cannot be run alone.
_CARGO_TARGETS = (
    rf"$({_EACH_FILE} | sed -E 's#^(.*/)?tests/([^/]+)\.rs$#--test=\2#; /^--test=/!s/.*/--tests/'"
    " | sort -u)"
)
# `src/test/java/a/CartTest.java` becomes `CartTest`.
_MAVEN_CLASSES = rf"""-Dtest="$({_EACH_FILE} | sed 's|.*/||; s|\.[^.]*$||' | paste -sd, -)" """
# In `app/`, it becomes `:app:test --tests=CartTest`. A task that is named twice loses a filter.
_GRADLE_TASKS = (
    rf"$({_EACH_FILE} | sed -E 's#^(.*/)?src/test/(.*/)?([^/]+)\.[^.]+$#:\1test --tests=\3#;"
    " s#/#:#g' | sort | awk '!seen[$1]++ {print $1} {print $2}')"
)


def propose(clone: Path, command: str) -> Proposal:
    """Builds on a command that runs the whole suite. One that is not understood stays as it is."""
    if "LOOP_TEST_REPORT" in command:
        return Proposal(command)
    for runner in (_pytest, _go, _cargo, _maven, _gradle, propose_for_node):
        # A broken file suggests nothing.
        with suppress(UsageError, ValueError, TypeError, AttributeError):
            if proposal := runner(clone, command):
                return proposal
    return Proposal(command)


def settings_to_add(proposal: Proposal, settings: Settings) -> str:
    """What of the proposal the settings lack, as JSON. Empty if nothing."""
    values = {key: value for key, value in proposal.settings.items() if not getattr(settings, key)}
    if proposal.test_command != settings.test_command and not settings.test_report:
        values = proposal.settings  # the command for some files must write the report too
    return json.dumps(values) if values else ""


def _pytest(clone: Path, command: str) -> Proposal | None:
    if not re.fullmatch(r"[^;&|]*\bpytest( -\S+)*", command):
        return None
    return Proposal(command, f"{command} {{files}}")


def _go(clone: Path, command: str) -> Proposal | None:
    match = re.fullmatch(r"go test((?: -\S+)*) \./\.\.\.", command)
    if not match:
        return None
    # Without -count, Go would answer a repeated run from its cache.
    only = f"{match[1]} -count=1 {_GO_PACKAGES}"
    program = _gotestsum(clone)
    if not program:
        missing = "add gotestsum, with `go get -tool gotest.tools/gotestsum`"
        return Proposal(command, f"go test{only}", missing=missing)
    start = f'{program} --junitfile="$LOOP_TEST_REPORT" --'
    return Proposal(f"{start}{match[1]} ./...", f"{start}{only}")


def _gotestsum(clone: Path) -> str | None:
    # A tool stands alone on its line, where a requirement has a version.
    if re.search(r"(?m)^(tool)?\s+gotest\.tools/gotestsum\s*$", read_text(clone / "go.mod")):
        return "go tool gotestsum"
    return "gotestsum" if shutil.which("gotestsum") else None


def _cargo(clone: Path, command: str) -> Proposal | None:
    match = re.fullmatch(r"cargo test((?: --(?:locked|workspace|all-features|offline))*)", command)
    if not match:
        return None
    report = _nextest_report(clone)
    if not report or not shutil.which("cargo-nextest"):
        missing = (
            'install cargo-nextest, and put path = "junit.xml" under [profile.default.junit] '
            "in .config/nextest.toml"
        )
        return Proposal(command, f"{command} {_CARGO_TARGETS}", missing=missing)

    profile, path = report
    run = f"cargo nextest run{match[1]} --no-fail-fast --profile {profile}"
    whole = run
    if _has_library(clone):
        whole += f" && {command} --doc"  # nextest runs no doctests
    return Proposal(whole, f"{run} {_CARGO_TARGETS}", f"target/nextest/{profile}/{path}")


def _has_library(clone: Path) -> bool:
    if (clone / "src/main.rs").exists():
        return (clone / "src/lib.rs").exists()
    return any(any(clone.glob(f"{folder}src/lib.rs")) for folder in ("", "*/", "*/*/"))


def _nextest_report(clone: Path) -> tuple[str, str] | None:
    """A profile that writes JUnit XML, and the file's name."""
    file = clone / ".config/nextest.toml"
    profiles = tomllib.loads(read_text(file)).get("profile", {}) if file.exists() else {}
    for name, profile in profiles.items():
        path = profile.get("junit", {}).get("path", "")
        if re.fullmatch(r"[\w-]+", name) and re.fullmatch(r"\w[\w.-]*", path):
            return name, path
    return None


def _maven(clone: Path, command: str) -> Proposal | None:
    if not re.fullmatch(r"(mvn|\./mvnw)( -\S+)* test", command):
        return None
    # A module that holds none of the classes must not fail the run.
    lenient = "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
    files = f"{command} {lenient} {_MAVEN_CLASSES.strip()}"
    return Proposal(command, files, "**/target/surefire-reports/TEST-*.xml")


def _gradle(clone: Path, command: str) -> Proposal | None:
    match = re.fullmatch(r"((?:gradle|\./gradlew)(?: -\S+)*) test", command)
    if not match:
        return None
    files = f"{match[1]} --no-build-cache {_GRADLE_TASKS}"
    return Proposal(command, files, "**/build/test-results/**/TEST-*.xml")
