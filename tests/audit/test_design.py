import json
import shlex
import subprocess

import pytest

from factory.audit.design.checklist import KEYS, SECTIONS
from factory.audit.design.patterns import PATTERNS
from factory.audit.design.score import level_for
from factory.state.events import Events
from tests.harness import git
from tests.schedules.clone import write

SOUND = dict.fromkeys(KEYS, "as the runbook says") | {
    "actions": "opens pull requests",
    "systems": "GitHub",
}


def design(clone, *flags):
    """Runs `loop design` and returns its JSON."""
    done = clone.loop("design", "--json", *flags, status=None)
    found = json.loads(done.out)
    assert done.status == bool(found["blockers"])
    return found


def describe(clone, **changes):
    """Scores a LOOP.md that is sound but for `changes`. A key set to None is left out."""
    lines = (f"{key}: {text}\n" for key, text in (SOUND | changes).items() if text is not None)
    (clone.root / "LOOP.md").write_text("".join(lines))
    return design(clone, "--file", "LOOP.md")


def verdicts(found):
    return {item["key"]: item["status"] for item in found["items"]}


def test_a_sound_loop_has_no_blocker_gap_or_anti_pattern(clone):
    found = describe(clone)
    assert (found["score"], found["level"]) == (100, "L3")
    assert found["blockers"] == found["gaps"] == found["anti_patterns"] == []
    assert [points for _, points in SECTIONS] == [20, 15, 25, 25, 20, 20, 15]


@pytest.mark.parametrize(
    ("keys", "blocker"),
    [
        (["kill_switch"], "no kill switch"),
        (["attempt_cap"], "no attempt cap"),
        (["checker"], "one agent run both builds and verifies"),
        (["denied_paths"], "no denied paths"),
        (["state", "state_read", "outcomes"], "no state"),
    ],
)
def test_a_blocker_rules_out_l3_whether_it_is_stated_or_unseen(clone, keys, blocker):
    for text, verdict in (("None.", "FAIL"), (None, "MISSING"), ("TBD", "MISSING")):
        found = describe(clone, **dict.fromkeys(keys, text))
        assert found["blockers"] == [blocker]
        assert found["level"] == "L2"
        assert verdicts(found)[keys[0]] == verdict


@pytest.mark.parametrize(
    ("key", "text", "name"),
    [
        ("checker", "the same agent", "self-verification"),
        ("attempt_cap", "until it passes", "no attempt cap"),
        ("triage_output", "free text", "unstructured triage output"),
        ("report_only_first", "no", "acting before a report-only phase"),
        ("permissions", "admin", "broad write scope"),
        ("kill_switch", "none", "no kill switch"),
        ("state_owner", "nobody", "shared state with no owner"),
    ],
)
def test_anti_patterns_are_named(clone, key, text, name):
    assert describe(clone, **{key: text})["anti_patterns"] == [name]


@pytest.mark.parametrize(
    ("score", "level", "level_with_a_blocker"),
    [
        (59, "L0", "L0"),
        (60, "L1", "L0"),
        (61, "L1", "L1"),
        (79, "L1", "L1"),
        (80, "L2", "L1"),
        (81, "L2", "L2"),
        (94, "L2", "L2"),
        (95, "L3", "L2"),
        (100, "L3", "L2"),
    ],
)
def test_levels_and_their_boundaries(score, level, level_with_a_blocker):
    assert level_for(score, blocked=False) == level
    assert level_for(score, blocked=True) == level_with_a_blocker


def test_only_the_points_that_apply_are_scaled(clone):
    left_out = dict.fromkeys(
        ["checker", "attempt_cap", "denied_paths", "identity", "goal", "daily_cap"]
    )
    found = describe(clone, actions="report-only", systems="none", **left_out)
    assert (found["blockers"], [gap["key"] for gap in found["gaps"]]) == ([], ["goal", "daily_cap"])
    possible = 140 - 18.75 - 10 - 15  # less what does not apply of checker, escalation, connectors
    earned = possible - 5 - 5  # less the two gaps
    assert found["score"] == round(100 * earned / possible)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff# CI\r\n\r\n- **Purpose:** Find errors\r\n- **Kill switch**: none\r\n"
        "- Denied paths:\r\n  - .env\r\n",
        "## Goal\n\nFind errors\n\n## KILL SWITCH\n\nNone yet\n\n## Denied paths\n\n- .env\n",
        '{"purpose": "Find errors", "kill_switch": false, '
        '"denied_paths": [".env"], "run_log": null}',
    ],
)
def test_descriptions_as_people_write_them(clone, text):
    (clone.root / "loop.txt").write_bytes(text.encode())
    found = verdicts(design(clone, "--file", "loop.txt"))
    seen = {key: verdict for key, verdict in found.items() if verdict != "MISSING"}
    assert seen == {"goal": "PASS", "kill_switch": "FAIL", "denied_paths": "PASS"}


def test_the_real_configuration_is_scored_with_its_evidence(clone):
    clone.configure(test_command="make test", max_daily_tokens=900)
    plain = design(clone)
    assert {gap["key"] for gap in plain["gaps"] if gap["status"] == "FAIL"} == {
        "off_hours",
        "notification",
        "run_budget",
        "permissions",
        "daily_cap",  # as this agent reports no tokens
    }
    clone.configure(
        agent="claude",
        sandbox_agents=True,
        max_issue_tokens=90,
        notify=["$URL"],
        hours="Mon 09:00-17:00",
    )
    tuned = design(clone)
    assert [gap["key"] for gap in tuned["gaps"]] == ["report_only_first", "permissions"]
    assert tuned["score"] == 93
    checklist = clone.loop("design", "--checklist").out
    assert "PASS Cost and safety, daily cap: max_daily_tokens is 900" in checklist

    Events(clone.paths).record("tick", {"kind": "once"})
    assert design(clone)["level"] == "L2"
    Events(clone.paths).record("tick", {"kind": "cron"})
    assert design(clone)["level"] == "L3"
    clone.configure(deny_paths=["!*"])
    assert design(clone)["blockers"] == ["no denied paths"]


def test_no_pattern_has_a_blocker(clone):
    for name in PATTERNS:
        found = design(clone, "--pattern", name)
        assert found["blockers"] == []
        clone.loop(*shlex.split(found["first_command"])[1:])
    loops = design(clone, "--audit")["loops"]
    assert len(loops) == len(PATTERNS) + 1  # and the queue
    assert not any(each["blockers"] for each in loops)
    assert "did you mean ci-sweep" in clone.refusal("design", "--pattern", "ci-sweeper")
    assert "cannot read" in clone.refusal("design", "--file", "absent.md")


# By pattern: shell that looks for what its tick needs, and what that finds.
READ_THE_FILE = 'grep -o "%s" "$(grep github.json)"'
NEEDS = {
    "pr-babysitter": (READ_THE_FILE % "lint-on-pull", "lint-on-pull"),
    "ci-sweep": (READ_THE_FILE % "error: on main", "error: on main"),
    "dep-sweep": ("cat requirements.txt", "left-pad==1"),
    "issue-triage": (READ_THE_FILE % "No label yet", "No label yet"),
    "post-merge": ("git log -1 --format=%s", "Begin"),
    "daily-triage": (READ_THE_FILE % "changes_requested", "changes_requested"),
}


@pytest.mark.parametrize("name", PATTERNS)
def test_each_patterns_first_command_works_as_printed(clone, fake_github, monkeypatch, name):
    fake_github.commit("main", {"a": "a"})
    fake_github.commit("fix", {"a": "b"})
    fake_github.add_issue("No label yet")
    fake_github.review(fake_github.add_pull("fix"), "CHANGES_REQUESTED")
    fake_github.check("fix", "lint-on-pull", "failure")
    fake_github.check("main", "tests", "failure", log="error: on main")
    git(clone.root, "remote", "add", "origin", fake_github.url)
    for variable, value in fake_github.env.items():
        monkeypatch.setenv(variable, value)
    write(clone.root, {"requirements.txt": "left-pad==1"})
    clone.configure(test_command="true", sandbox_agents=True)
    shell, found = NEEDS[name]
    clone.agent(shell)

    printed = clone.loop("design", "--pattern", name).out
    assert "WARN" not in printed
    assert run_first_command(clone, printed).err.count("WARN") == 2  # no notify, no scheduler
    assert clone.tick(name)["answer"] == found


def run_first_command(clone, printed):
    """A real shell splits the line into its words."""
    line = printed.splitlines()[-1].removeprefix("First command: ")
    script = f"loop() {{ printf '%s\\n' \"$@\"; }}; {line}"
    words = subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True)
    return clone.loop(*words.stdout.splitlines())


def test_a_description_in_plain_words(clone):
    sound = (
        "Every 15 minutes, fix the failing CI on main. A second agent reviews each fix, and it "
        "gives up after no more than 3 attempts. It never touches auth/. It keeps its state in "
        "state.json, notifies us on Slack, and I can stop it with a label."
    )
    found = design(clone, sound)
    assert found["blockers"] == []
    assert verdicts(found)["daily_cap"] == "MISSING"

    reckless = design(
        clone, "Fix `$(bugs)` until it's green, auto-merge; it reviews its own work. No kill switch"
    )
    assert {"self-verification", "no kill switch"} <= set(reckless["anti_patterns"])
    assert verdicts(reckless)["write_gate"] == "FAIL"
    assert verdicts(design(clone, "tell", "me", "what", "broke"))["checker"] == "N/A"
    keyed = verdicts(design(clone, "purpose: Find errors; kill switch: none; run log: a file"))
    assert (keyed["kill_switch"], keyed["run_log"]) == ("FAIL", "PASS")

    run_first_command(clone, clone.loop("design", sound).out)
    [row] = json.loads(clone.schedule("list", "--json").out)
    assert (row["interval"], row["github"], row["edit"]) == ("15m", True, False)
    assert design(clone, "ci-sweep")["name"] == "the pattern ci-sweep"
    assert "empty" in clone.refusal("design", " ")
    assert "give one" in clone.refusal("design", sound, "--audit")


def test_denied_paths_pass_only_if_the_sensitive_folders_are_denied(clone):
    clone.configure(test_command="true", tracker="local")
    harmless = ["src/authors/a", "tests/auth/a", "docs/deploy/a", "auth.py", "ignored/secrets/a"]
    write(clone.root, dict.fromkeys(harmless, "") | {".gitignore": "ignored/"})
    assert design(clone)["blockers"] == []

    write(clone.root, dict.fromkeys(["src/auth/a", "[x]/PaymentApi/a", "infra/secrets/a"], ""))
    clone.configure(deny_paths=["infra/", "!infra/secrets/a"])
    clone.schedule("add", "tidy", "1h", "Tidy.", "--edit")
    for loop in [*design(clone, "--audit")["loops"], design(clone, "--pattern", "ci-sweep")]:
        assert loop["blockers"] == ["no denied paths"]
    assert describe(clone, denied_paths="auth and infra")["blockers"] == ["no denied paths"]
    assert describe(clone, denied_paths="auth, infra, PaymentApi")["blockers"] == []

    [gap] = [gap for gap in design(clone)["gaps"] if gap["key"] == "denied_paths"]
    clone.configure(**json.loads("{" + gap["evidence"].partition("set ")[2] + "}"))
    assert clone.settings["deny_paths"][2:] == ["/\\[x\\]/PaymentApi/", "/infra/", "/src/auth/"]
    assert not any(loop["blockers"] for loop in design(clone, "--audit")["loops"])


def test_init_proposes_the_sensitive_folders(clone):
    write(clone.root, {"src/billing/a": "", "loop.local.json": '{"tracker": "local"}'})
    settings = clone.root / "loop.json"
    before = settings.read_text()
    assert '"deny_paths": ["/src/billing/"]' in clone.loop("init", "--yes").out
    assert settings.read_text() == before

    settings.unlink()
    assert '"deny_paths": ["/src/billing/"]' in clone.loop("init").out
    assert "deny_paths" not in settings.read_text()
    settings.unlink()
    clone.loop("init", "--yes")
    assert json.loads(settings.read_text())["deny_paths"] == ["/src/billing/"]
    assert "sensitive" not in clone.loop("init").out


def test_an_audit_finds_every_loop_and_gives_the_weakest(clone):
    git(clone.root, "init", "--quiet", "projects/web")
    clone.schedule("add", "closer", "1h", "Close stale issues.", "--allow", "gh issue close")
    (clone.root / "LOOP.md").write_text("It fixes things by itself, and is perfectly safe.")
    workflows = clone.root / ".github/workflows"
    workflows.mkdir(parents=True)
    (workflows / "ci.yml").write_text("on: push\njobs: {test: {}}")
    (workflows / "broken.yml").write_text("on: [")
    (workflows / "sweep.yaml").write_text(
        "on: {schedule: [{cron: 0 0 * * *}]}\npermissions: write-all\njobs: {a: {}}"
    )
    assert "broken.yml cannot be read" in clone.loop("design", "--audit", status=1).err
    found = design(clone, "--audit")
    assert {each["name"]: each["anti_patterns"] for each in found["loops"]} == {
        "the queue of app": ["broad write scope"],
        "the schedule closer": ["self-verification", "no attempt cap"],
        "LOOP.md": [],
        ".github/workflows/sweep.yaml": ["broad write scope"],
        "the queue of web": ["broad write scope"],
    }
    assert (found["name"], found["score"], found["level"]) == ("LOOP.md", 0, "L0")
