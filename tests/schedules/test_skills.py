"""Prompts that call a skill or a command."""

import json

import pytest

from tests.harness import git
from tests.schedules.clone import write

FRONT = "---\nname: {name}\ndescription: Never: shown\n---\n"


@pytest.fixture(autouse=True)
def echoing_agent(clone):
    clone.agent("sed '1,/^# The task/d'")


@pytest.mark.parametrize(
    ("owner", "path", "called"),
    [
        ("root", ".claude/skills/sweep/SKILL.md", "sweep"),
        ("root", ".claude/commands/web/sweep.md", "web:sweep"),
        ("root", ".agents/skills/other-folder/SKILL.md", "sweep"),
        ("root", "skills/sweep/SKILL.md", "sweep"),
        ("home", ".claude/commands/sweep.md", "sweep"),
        ("home", ".agents/skills/sweep/SKILL.md", "sweep"),
        ("home", ".codex/prompts/sweep.md", "prompts:sweep"),
    ],
)
def test_a_skill_is_found_where_the_clis_keep_them(clone, owner, path, called):
    write(getattr(clone, owner), {path: FRONT.format(name="sweep") + "Sweep with $ARGUMENTS."})
    answer = clone.fire(f"/{called} --dry-run")["answer"]
    assert "Sweep with --dry-run.\n\n(if you canceled" in answer
    assert "shown" not in answer


@pytest.mark.parametrize(
    ("body", "arguments", "expanded"),
    [
        ("$1|$2|$3|$ARGUMENTS", 'a "b c"', 'a|b c|$3|a "b c"'),
        ("$0|$1|$ARGUMENTS[1]", "a b", "a|b|b"),
        ("$1 for $1.50 or $100", "it's", "it's for $1.50 or $100"),
        ("$1|$2", r"'$2' '\1{{ x }}'", r"$2|\1{{ x }}"),
        ("No placeholder.", "--fast", "called as: /sweep --fast"),
    ],
)
def test_arguments_are_filled_in_once(clone, body, arguments, expanded):
    write(clone.root, {".claude/commands/sweep.md": body})
    assert expanded in clone.fire(f"/sweep {arguments}")["answer"]


def test_the_clone_comes_before_the_user_and_the_shipped_skills(clone):
    assert "loop health" in clone.fire("/loop-health")["answer"]
    write(clone.home, {".claude/skills/loop-health/SKILL.md": "The user's."})
    assert "The user's." in clone.fire("/loop-health")["answer"]
    write(clone.root, {".claude/skills/loop-health/SKILL.md": "The clone's."})
    assert "The clone's." in clone.fire("/loop-health")["answer"]


def test_an_unknown_name_is_refused_but_a_path_is_no_skill(clone):
    write(clone.root, {".claude/commands/sweep.md": "Sweep."})
    for command in (["every", "1h"], ["add", "x", "1h"], ["at", "1h"]):
        assert "did you mean /sweep?" in clone.refusal("schedule", *command, "/sweeep --dry-run")
    assert clone.store.schedules() == []

    for prompt in ("/var/log/x has errors?", "/tmp is full?", "/robots.txt changed?"):
        assert clone.fire(prompt)["answer"].startswith(prompt)
    name = clone.register("every", "1h", "Look.")
    assert "no skill" in clone.refusal("schedule", "edit", name, "--prompt", "/absent")


def test_a_skill_that_has_gone_fails_its_tick_and_is_a_finding(clone):
    write(clone.root, {".claude/commands/sweep.md": "Sweep."})
    name = clone.register("every", "1h", "/sweep")
    (clone.root / ".claude/commands/sweep.md").unlink()
    tick = clone.tick(name)
    assert (tick["result"], clone.history("USAGE")) == ("failed", [])
    assert "no skill or command /sweep" in tick["answer"]
    findings = json.loads(clone.loop("health", "--json", status=1).out)["findings"]
    assert ("A5", name) in [(finding["code"], finding["subject"]) for finding in findings]


def test_a_link_in_the_clone_does_not_put_a_hidden_file_in_the_prompt(clone):
    write(clone.home, {"diary.md": "private"})
    write(clone.root, {".env": "private", ".claude/commands/fine.md": "Fine."})
    (clone.root / ".claude/commands/out.md").symlink_to(clone.home / "diary.md")
    (clone.root / ".claude/commands/env.md").symlink_to("../../.env")
    for name in ("/out", "/env"):
        assert "is a link" in clone.refusal("schedule", "every", "1h", name)


@pytest.mark.parametrize("owner", ["home", "root"])
def test_a_skills_other_files_are_readable_in_the_sandbox(clone, owner):
    skill = getattr(clone, owner) / ".claude/skills/sweep"
    files = {"SKILL.md": "${CLAUDE_SKILL_DIR}", "ref/rules.md": "the rules", ".env": "private"}
    write(skill, files)
    write(clone.home, {"diary.md": "private"})
    (skill / "diary.md").symlink_to(clone.home / "diary.md")
    if owner == "root":
        write(skill, {".gitignore": "*.log", "run.log": "private"})
        git(clone.root, "add", ".claude/skills/sweep/SKILL.md")
    clone.configure(sandbox_agents=True)
    clone.agent('cd "$(grep ^/)" && grep -R . .')
    assert clone.fire("/sweep")["answer"] == "./ref/rules.md:the rules"
