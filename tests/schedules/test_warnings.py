"""What cannot work is a warning when it is registered, and in `design`."""

import json
import os

import pytest

from tests.schedules.clone import write


def warnings(clone, *flags):
    """Returns the warnings of registering that `design` repeats."""
    printed = clone.schedule("add", "x", "1h", "Look.", *flags).err
    repeated = json.loads(clone.loop("design", "--json", status=None).out)["warnings"]
    assert all(warning.removeprefix("x: ") in printed for warning in repeated)
    assert printed.count("WARN") == len(repeated) + 2  # of notify, and that nothing is running
    clone.schedule("stop", "x")
    return "\n".join(repeated)


def test_gh_needs_a_sign_in_that_the_agent_can_see(clone, monkeypatch):
    write(clone.home, {"bin/gh": "#!/bin/sh\n", ".config/gh/hosts.yml": "", "bot/hosts.yml": ""})
    (clone.home / "bin/gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{clone.home}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("GH_TOKEN", "made-up-for-the-loop")
    assert warnings(clone, "--allow", "gh pr list") == ""  # no sandbox hides the user's own

    clone.configure(sandbox_agents=True)
    for grant in ("gh pr list", "Bash(gh pr:*)"):
        assert "no sign-in that an agent can see: use --github" in warnings(clone, "--allow", grant)
    monkeypatch.setenv("GH_CONFIG_DIR", str(clone.home / "bot"))
    clone.configure(pass_env=["GH_CONFIG_DIR"])
    assert "no sign-in" in warnings(clone, "--allow", "gh pr list")
    clone.configure(sandbox_paths=["~/bot"])
    assert warnings(clone, "--allow", "gh pr list") == ""


@pytest.mark.parametrize(
    ("agent", "flags", "cause"),
    [
        ("claude", ["--allow", "no-such-program x"], "no-such-program is not installed"),
        ("claude", ["--allow", "git push"], "use --edit"),
        ("claude", ["--allow", "mcp__absent__errors"], "no MCP server absent"),
        ("codex", ["--allow", "WebFetch"], "a tool of claude"),
        ("ollama:small", ["--allow", "git log"], "no tools"),
        ("claude", ["--github"], "has no origin"),
    ],
)
def test_other_grants_that_cannot_work(clone, agent, flags, cause):
    clone.configure(reader_agent=agent)  # it is never started
    assert cause in warnings(clone, *flags)


def test_grants_that_can_work_get_no_warning(clone):
    clone.configure(reader_agent="claude")
    write(clone.home, {".claude.json": json.dumps({"mcpServers": {"tracker": {}}})})
    grants = ["git log", "WebFetch", "mcp__tracker__errors", "Bash(*)", "./scripts/report"]
    assert warnings(clone, *(f"--allow={grant}" for grant in grants)) == ""


@pytest.mark.parametrize(
    ("notify", "cause"),
    [([], "notify is empty"), (["$UNSET_URL"], "$UNSET_URL is not set"), (["x"], "no Apprise URL")],
)
def test_a_reminder_with_nowhere_to_go_says_so(clone, notify, cause):
    clone.configure(notify=notify)
    printed = clone.schedule("at", "1h", "Remind me.").err
    assert "this reminder has nowhere to go" in printed
    assert cause in printed

    clone.configure(notify=[*notify, "json://127.0.0.1:9"])  # registering sends nothing
    assert "nowhere" not in clone.schedule("at", "1h", "Remind me.").err
