"""`--github` and `--edit`. A test double stands in for the pipeline that makes a change."""

import json
from dataclasses import asdict
from functools import partial

import pytest

from factory.config.load import load_config
from factory.config.paths import Paths
from factory.model.clock import now
from factory.model.retry import Backoff
from factory.model.usage import Usage
from factory.schedules.protocol import EditOutcome
from factory.schedules.schedule import Schedule
from factory.schedules.store import open_schedules
from factory.text.markers import marked
from tests.schedules.clone import write
from tests.schedules.test_ticks import HOURLY, write_overdue_crons
from tests.scripted_model import scripted_model

COPY_THE_FILE = 'cp "$(grep github.json "$STAGE/prompt-$name")" "$STAGE/seen"; env > "$STAGE/env"'


class RecordingPipeline:
    """Writes each request to a file, and gives the same outcome."""

    def __init__(self, file, outcome):
        self._file = file
        self._outcome = outcome

    def edit(self, worker, request):
        self._file.write_text(json.dumps(asdict(request)))
        return self._outcome


def use_pipeline(file, result="pr"):
    """A `prelude`."""
    from factory.app import schedule_source

    outcome = EditOutcome(result, "Opened #9.", Usage(input=7))
    schedule_source.EditingTicks = lambda *_: RecordingPipeline(file, outcome)


def no_waits():
    from factory.schedules import tick

    tick.GITHUB_SECONDS = Backoff(first=0, longest=0)


@pytest.fixture
def busy_repo(user_machine, fake_github):
    """All that no maintainer wrote holds the word `evil`."""
    fake_github.add_user("evil-user", "read")
    fake_github.add_user("evil[bot]")
    fake_github.add_issue("Our issue", "Our body <!-- unseen -->", labels=["bug"])
    fake_github.comment(1, "Our comment")
    fake_github.comment(1, "evil comment", by="evil-user")
    fake_github.comment(1, marked("evil words of an agent", "blocked"))
    fake_github.add_issue("evil title", "evil body", by="evil-user")
    fake_github.edit(fake_github.add_issue("Edited"), body="evil edit", by="evil[bot]")
    fake_github.close(fake_github.add_issue("Closed long ago"))

    fake_github.commit("evil-branch", {"evil-file": "x"})
    pull = fake_github.add_pull("evil-branch", title="evil pull", by="evil-user")
    fake_github.check("evil-branch", "evil check", "failure", summary="evil summary", kind="app")
    fake_github.review(pull, "CHANGES_REQUESTED", "Our review", comments=[("evil-file", 1, "Fix")])
    fake_github.review(pull, "COMMENTED", "Our afterthought")
    fake_github.review(pull, "APPROVED", "evil approval", by="evil-user")
    fake_github.review(pull, "PENDING", "unseen draft")
    fake_github.check("main", "nightly", "failure", log="error: evil log")


def by_number(items):
    return {item["number"]: item for item in items}


def test_a_tick_is_told_what_is_open_and_gets_no_token(user_machine, fake_github, busy_repo):
    user_machine.script("schedule", f"{COPY_THE_FILE}; echo Read.")
    write_overdue_crons(user_machine.root, HOURLY | {"github": True})
    fake_github.faults.inject("5xx", "/pulls", times=2)
    user_machine.loop("schedule", "tick", prelude=no_waits)

    text = (user_machine.stage / "seen").read_text()
    seen = json.loads(text)
    issues = by_number(seen["issues"])
    assert sorted(issues) == [1, 2, 3]
    assert (issues[1]["body"], issues[1]["labels"]) == ("Our body", ["bug"])
    assert (issues[2]["title"], issues[2]["by_maintainer"]) == ("evil title", False)
    [pull] = seen["pull_requests"]
    assert pull["checks"]["failing"] == [{"name": "evil check", "output": "evil summary"}]
    assert pull["review_state"] == "changes_requested"
    assert "evil-file:1: Fix" in [comment["text"] for comment in pull["latest_comments"]]
    assert "error: evil log" in seen["base"]["checks"]["failing"][0]["output"]
    assert "unseen" not in text
    assert fake_github.env["GH_TOKEN"] not in text + (user_machine.stage / "env").read_text()


def test_a_tick_does_not_run_on_a_guess_when_github_is_down(user_machine, fake_github):
    write_overdue_crons(user_machine.root, HOURLY | {"github": True})
    fake_github.faults.offline = True
    user_machine.loop("schedule", "tick", prelude=no_waits)
    [line] = user_machine.events("SCHEDULE")
    assert line.startswith("errors failed: the tick could not start: GitHub did not answer")
    assert user_machine.calls == []


def test_the_local_tracker_lists_its_tickets(clone):
    clone.configure(tracker="local")
    write(clone.root, {"tickets/7-flag.md": "# Add a flag\n"})
    clone.agent('cat "$(grep github.json)"')
    [issue] = json.loads(clone.fire("Look.", "--github")["answer"])["issues"]
    assert (issue["number"], issue["title"]) == (7, "Add a flag")


def test_a_tick_that_edits_gets_only_maintainers_text(user_machine, busy_repo):
    write(user_machine.root / "skills/tidy", {"SKILL.md": "Tidy $1.", "ref/a.md": "rules"})
    cron = {"prompt": "/tidy docs", "github": True, "edit": True, "allow": ["make"]}
    write_overdue_crons(user_machine.root, HOURLY | cron)
    file = user_machine.stage / "request"
    user_machine.loop("schedule", "tick", prelude=partial(use_pipeline, file))

    request = json.loads(file.read_text())
    assert (request["schedule_id"], request["title"]) == ("errors", "/tidy docs")
    assert "Tidy docs." in request["prompt"]
    assert (request["files"]["skill/ref/a.md"], request["allow"]) == ("rules", ["make"])
    text = request["files"]["github.json"]
    assert "evil" not in text
    for ours in ("Our issue", "Our body", "Our comment", "Our review", "Fix"):
        assert f'"{ours}"' in text
    seen = json.loads(text)
    assert sorted(by_number(seen["issues"])) == [1, 2, 3]
    [pull] = seen["pull_requests"]
    assert pull["checks"] == {"state": "failing", "failing_count": 1, "running_count": 0}
    assert (pull["number"], pull["review_state"]) == (5, "changes_requested")


@pytest.mark.parametrize("command", ["run", "schedule run", "schedule tick"])
def test_each_way_of_firing_hands_an_edit_to_the_pipeline(user_machine, command):
    write_overdue_crons(user_machine.root, HOURLY | {"edit": True})
    prelude = partial(use_pipeline, user_machine.stage / "request")
    user_machine.start(*command.split(), prelude=prelude)
    user_machine.until("errors: Opened #9.")
    [row] = json.loads(user_machine.loop("schedule", "list", "--json").stdout)
    assert (row["last_tick"]["result"], row["last_tick"]["tokens"]) == ("pr", 7)
    assert user_machine.calls == []


def test_an_edit_that_was_stopped_is_still_due(user_machine):
    write_overdue_crons(user_machine.root, HOURLY | {"edit": True})
    for result in ("stopped", "failed"):
        prelude = partial(use_pipeline, user_machine.stage / "request", result)
        user_machine.loop("schedule", "tick", prelude=prelude)
    assert user_machine.events("SCHEDULE") == ["errors failed: Opened #9."]


@pytest.mark.parametrize("command", [("every", "1h"), ("add", "tidy", "1h"), ("at", "1h")])
def test_the_flags_are_refused_stored_listed_and_taken_off(clone, command):
    arguments = [*command, "Tidy.", "--edit", "--github"]
    assert "needs test_command" in clone.refusal("schedule", *arguments)
    clone.configure(test_command="true")
    assert "has no origin" in clone.refusal("schedule", *arguments)
    assert clone.store.schedules() == []

    clone.configure(tracker="local")
    name = clone.register(*arguments)
    assert {"github": True, "edit": True}.items() <= clone.spec(name).items()
    assert "--github, --edit" in clone.schedule("list").out
    clone.schedule("edit", name, "--no-edit")
    [row] = json.loads(clone.schedule("list", "--json").out)
    assert (row["github"], row["edit"], row["sees"]) == (True, False, "files")


def test_the_crons_file_is_checked_for_the_flags(clone):
    for change, cause in [
        ({"edit": "true"}, "true or false"),
        ({"gihub": True}, "did you mean 'github'"),
        ({"sees": "all"}, '"files" or "commit"'),
        ({"edit": True, "name": "tidy up"}, "part of a branch"),
        ({"edit": True, "name": "a..b"}, "part of a branch"),
    ]:
        clone.write_crons(HOURLY | change)
        assert cause in clone.refusal("schedule", "list")

    clone.write_crons(HOURLY | {"edited": "by Kim", "github": "see our wiki"})
    assert "--github" not in clone.schedule("list").out
    clone.write_crons(HOURLY | {"edit": True})
    assert "needs test_command" in clone.tick("errors")["answer"]


@pytest.mark.real_agents
@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_real_cli_reads_a_users_skill_and_the_github_file(user_machine, tmp_path, cli):
    user_machine.add("The open issue")
    user_machine.configure(worktree_dir=str(tmp_path / "work"))
    config = load_config(Paths(user_machine.root))
    folder = open_schedules(config.paths, "config.json").folder(Schedule("x", "once", "", now()))
    notes = config.home / "schedules/meta/ticks" / folder.name / "notes"
    turns = [{"shell": f"cat {notes}/skill/rules.md {notes}/github.json"}, {"text": "Swept."}]
    usage = {"usage": {"input": 100, "output": 1}}
    script = [{"match": "Sweep with --dry-run", "turns": [turn | usage for turn in turns]}]
    with scripted_model(cli, script, tmp_path) as model:
        user_machine.env = model.environment | user_machine.fake_github.env
        user_machine.configure(agent=model.agent)
        files = {"SKILL.md": "Sweep with $ARGUMENTS.", "rules.md": "the rules"}
        write(f"{model.environment['HOME']}/.agents/skills/sweep", files)
        flags = ["--name", "x", "--github", "--allow", "cat"]
        user_machine.loop("schedule", "at", "1s", "/sweep --dry-run", *flags)
        user_machine.until(lambda: "No tick" not in user_machine.loop("schedule", "tick").stdout)
    [output] = model.tool_results()
    assert "the rules" in output
    assert "The open issue" in output
    assert user_machine.events("SCHEDULE") == ["x: Swept."]
