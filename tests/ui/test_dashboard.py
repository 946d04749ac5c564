"""The dashboard, the screen of a running loop, and `status --all`."""

import io
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import replace
from datetime import timedelta

import pytest
from rich.cells import cell_len
from rich.console import Console

from factory.cli.status import status
from factory.cli.stop import stop
from factory.config.load import Config
from factory.config.settings import Settings
from factory.model.clock import iso, now
from factory.model.errors import UsageError
from factory.state.lock import hold_lock
from factory.state.spend import Spend
from factory.ui.dashboard import Dashboard, latest_action
from tests.harness import GOOD_BUILD, LOOP, ticket, wait_for
from tests.ui.sample_state import HOSTILE, SampleState, assert_contains, link


def test_a_full_dashboard_fits_80_columns_and_keeps_text_as_text(tmp_path):
    state = SampleState(tmp_path / "app")
    update = state.update
    soon = now() + timedelta(hours=2)
    update(
        running=True, pid=os.getpid(), started=iso(now() - timedelta(minutes=75)), until=iso(soon)
    )
    update(paused={"reason": "usage limit", "until": iso(soon)})
    update(
        queue=[
            {"number": n, "title": "Later", "waiting_on": ["#1"], "note": "waits on #1"}
            for n in range(9, 99)
        ]
    )
    update(1, state="working", title=HOSTILE * 9, step="build", round=2, worker=2, tokens=48_211)
    update(
        2,
        state="working",
        title="Two",
        step="test",
        round=1,
        worker=1,
        since=iso(now() - timedelta(minutes=61)),
    )
    update(3, state="pr", title="Three", pr=link(3))
    state.paths.issue_folder(1).mkdir()
    (state.paths.issue_folder(1) / "agent.log").write_text(f"> Edit {HOSTILE}\n  its output\n")
    Spend(state.paths).add(1_200_000)
    console = Console(file=io.StringIO(), width=80)

    with hold_lock(state.paths, "run"):
        console.print(
            Dashboard(Config(state.paths, Settings(max_workers=3, max_daily_tokens=5_000_000)))
        )

    lines = console.file.getvalue().splitlines()
    assert max(map(cell_len, lines)) <= 80
    assert len(lines) <= 24
    assert "\x1b" not in "".join(lines)
    text = " ".join(" ".join(lines).split())
    assert_contains(
        text,
        "running for 1h 15m, takes work until",
        f"{soon:%H:%M}: usage limit",
        "1.2M of 5.0M tokens",
        "2 of 3 busy",
        "1 #2 Two test round 1/5 1h 01m └ running the tests 2 #1 [bold red]x[/]",
        "build round 2/5 48.2k tokens",
        "└ Edit [bold red]x[/] <script>",
        "Queue 5 of 90 #9 Later queued waits on #1",
        "#3 Three pr pull/103",
    )


def drawn(state, **settings):
    console = Console(file=io.StringIO(), width=80)
    console.print(Dashboard(Config(state.paths, Settings(**settings))))
    return " ".join(console.file.getvalue().split())


def test_the_dashboard_and_the_status_name_a_fleets_machines(tmp_path, monkeypatch, capsys):
    state = SampleState(tmp_path / "app")
    update = state.update
    update(
        running=True, pid=os.getpid(), started=iso(now()), fleet={"workers": ["attic", "cellar"]}
    )
    update(1, state="working", title="One", step="build", round=1, worker=1, machine="attic")
    update(2, state="working", title="Two", worker=2, note="waits for a fleet worker")
    update(3, state="pr", title="Three", pr=link(3), machine="cellar")
    state.paths.issue_folder(1).mkdir()
    (state.paths.issue_folder(1) / "agent.log").write_text("An earlier run's output.\n")
    monkeypatch.chdir(state.paths.root)

    with hold_lock(state.paths, "run"):
        dashboard = drawn(state, max_workers=2)
        status()

    assert_contains(
        dashboard,
        "1 of 2 busy, 1 waiting",
        "└ on attic: its agent.log is there",
        "└ waits for a fleet worker",
        "pr on cellar: pull/103",
        "fleet: attic, cellar",
    )
    assert capsys.readouterr().out.splitlines()[1:] == [
        "fleet: attic, cellar",
        "#1 working on attic: One: build, round 1",
        "#2 working: Two: waits for a fleet worker",
        f"#3 pr on cellar: Three: {link(3)}",
    ]

    with hold_lock(state.paths, "fleet worker"):
        assert "└ on attic: An earlier run's output." in drawn(state)
        stop()
    assert capsys.readouterr().out.splitlines()[1:] == [
        "#1 finishes its build step on attic first; `loop stop --now` does not wait."
    ]


@pytest.mark.parametrize(
    "command", ["status", "status --json --project projects/web", "stop", "--help"]
)
def test_the_quick_commands_import_nothing_heavy(tmp_path, command):
    SampleState(tmp_path)
    SampleState(tmp_path, "web")
    python, *loop = LOOP
    call = [python, "-X", "importtime", *loop, *command.split()]
    timings = subprocess.run(call, cwd=tmp_path, check=True, capture_output=True, text=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in timings.splitlines()}
    assert "typer" in imported
    assert not imported & {
        "rich",
        "git",
        "github",
        "jinja2",
        "libtmux",
        "markdown_it",
    }


def test_schedules_are_shown_with_what_keeps_them_from_firing(tmp_path, monkeypatch, capsys):
    state = SampleState(tmp_path / "app")
    crons = [{"name": name, "interval": name, "prompt": "Look."} for name in ("9h", "often", "1h")]
    (state.paths.root / "config.json").write_text(json.dumps({"crons": crons}))
    os.utime(state.paths.root / "config.json", (0, now().timestamp() - 2 * 3600))
    monkeypatch.chdir(state.paths.root)

    status()
    assert "Schedules 1h Look. active due 9h Look. active next" in drawn(state)
    for text in (drawn(state), capsys.readouterr().out):
        assert "the interval 'often'" in text
        assert "nothing is running to fire it" in text

    with hold_lock(replace(state.paths, sidecar="1"), "schedule run"):
        status()
        assert "not running, but for the schedules" in drawn(state)
        assert "to fire it" not in drawn(state)
    assert capsys.readouterr().out.startswith(
        f"Not running; pid {os.getpid()} fires the schedules\n"
    )


def test_an_earlier_runs_last_line_is_not_the_latest_action(tmp_path):
    log = tmp_path / "agent.log"
    assert latest_action(log) == ""
    log.write_text("Done.\n\n=== 2026-01-01T00:00:00+00:00 review, round 1 (claude)\n")
    assert latest_action(log) == ""


def test_status_all_covers_every_project(tmp_path, monkeypatch, capsys):
    root = tmp_path / "factory"
    SampleState(root)
    SampleState(root, "web").update(7, state="blocked", title="Seven", note="why")
    (root / "projects/notes").mkdir()
    monkeypatch.chdir(root)

    status(every=True)
    assert (
        capsys.readouterr().out
        == "factory\n  Not running\nprojects/web\n  Not running\n  #7 blocked: Seven: why\n"
    )
    status(as_json=True, every=True)
    found = json.loads(capsys.readouterr().out)["projects"]
    assert [(row["project"], len(row["issues"])) for row in found] == [(None, 0), ("web", 1)]
    with pytest.raises(UsageError):
        status(every=True, project="projects/web")


@pytest.mark.parametrize("open_output", [os.pipe, os.openpty])
def test_a_closed_output_does_not_disturb_the_loop(user_machine, fake_github, open_output):
    number = user_machine.add()
    user_machine.script("build", f"hold build; {GOOD_BUILD}")
    ours, theirs = open_output()
    options = {
        "cwd": user_machine.root,
        "env": user_machine.env | {"TERM": "xterm"},
        "stdin": subprocess.DEVNULL,
    }
    with subprocess.Popen(
        [*LOOP, "run", "--once"], stdout=theirs, stderr=subprocess.PIPE, **options
    ) as loop:
        try:
            os.close(theirs)
            user_machine.wait_until_held("build")
            seen = b""
            wanted = b"1 of 1 busy" if open_output is os.openpty else b" BUILD #"
            while wanted not in seen:
                seen += os.read(ours, 65536)
            os.close(ours)
        finally:
            user_machine.release("build")
        assert loop.stderr.read() == b""
        assert loop.wait() == 0
    assert fake_github.pull_for(number)
    assert (b"\x1b" in seen) == (open_output is os.openpty)


@pytest.mark.skipif(not shutil.which("tmux") and not os.environ.get("CI"), reason="needs tmux")
def test_watch_follows_a_loop_in_tmux_and_prints_once_in_a_pipe(user_machine):
    first = user_machine.add("The first")
    user_machine.add("The second", body=ticket(extra=f"Depends on #{first}"))
    user_machine.script("build", f"echo reading the code >&2; hold build; {GOOD_BUILD}")
    user_machine.start("run", "--drain")
    user_machine.wait_until_held("build")
    assert "└ reading the code" in user_machine.loop("watch").stdout

    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # a socket's path must be short

        def tmux(*args):
            command = ["tmux", "-S", f"{folder}/socket", "-f", os.devnull, *args]
            return subprocess.run(
                command, cwd=user_machine.root, env=user_machine.env, capture_output=True, text=True
            ).stdout

        def pane_text():
            return tmux("capture-pane", "-p")

        def wait_until_shown(*parts):
            def is_shown():
                text = pane_text()
                return all(part in text for part in parts)

            wait_for(is_shown, pane_text)

        script = f"trap : INT; {shlex.join(LOOP)} watch; echo ended with $?; read line"
        tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)
        try:
            wait_until_shown("The first", "build", "reading the code", f"waits on #{first}")
            user_machine.release("build")
            wait_until_shown("not running", "pull/")
            tmux("send-keys", "C-c")
            wait_until_shown("ended with 0")
        finally:
            tmux("kill-server")


def test_an_issue_that_is_back_in_the_queue_is_listed_only_there(tmp_path, monkeypatch, capsys):
    state = SampleState(tmp_path / "app")
    states = {1: "stopped", 2: "skipped", 3: "pr", 4: "blocked"}
    for number, earlier in states.items():
        state.update(number, state=earlier, title="Again")
    state.update(
        queue=[{"number": n, "title": "Again", "note": "", "kind": "queued"} for n in states]
    )
    monkeypatch.chdir(state.paths.root)

    status()

    assert "Ended" not in drawn(state)
    assert capsys.readouterr().out.splitlines()[1:] == [f"#{n} queued: Again" for n in states]
