"""A real loop's work is visible while it runs, and what holds it is reported after it has ended."""

import json
import re
import shlex


def needs(user_machine):
    return json.loads(user_machine.loop("report", "--json", "--since", "1m").stdout)["needs_you"]


def kinds(user_machine):
    return [(item["kind"], item["number"]) for item in needs(user_machine)]


def waits_in(condition):
    """A command that waits while the shell condition holds."""
    return f"while {condition}; do sleep 0.05; done"


def test_the_set_up_the_bases_tests_and_a_rehearsal_are_shown(user_machine, tmp_path):
    gates = {name: tmp_path / name for name in ("setup", "base", "rehearsal")}
    shut = {name: f"[ ! -e {shlex.quote(str(gate))} ]" for name, gate in gates.items()}
    tests = json.loads((user_machine.root / "loop.json").read_text())["test_command"]
    in_rehearsal = f'[ -z "$LOOP_ISSUE" ] && {shut["rehearsal"]}'
    user_machine.configure(
        max_workers=1,
        rehearse=True,
        sandbox_commands=False,
        setup_command=waits_in(shut["setup"]),
        test_command=f"{waits_in(shut['base'])}; {waits_in(in_rehearsal)}; {tests}",
    )
    user_machine.add("First")
    user_machine.add("Second")
    loop = user_machine.start("run", "--drain")

    def activities():
        return [row.get("activity", "") for row in user_machine.status.get("workers", [])]

    for gate, activity in [
        ("setup", r"Testing the base, at \w+: Running setup_command"),
        ("base", r"Testing the base, at \w+"),
        ("rehearsal", "Rehearsing 2 pull requests"),
    ]:
        user_machine.until(lambda: any(re.fullmatch(activity, each) for each in activities()))  # noqa: B023
        watch = user_machine.loop("watch").stdout
        assert "1 of 1 busy" in watch
        for view in (watch, user_machine.loop("status").stdout):
            assert re.search(activity, view)
            assert (view.count("#1 "), view.count("#2 ")) == (1, 1)
        gates[gate].touch()

    assert loop.wait(60) == 0
    assert re.search(r"BUSY worker 1: Testing the base, at \w+\n", user_machine.log)
    assert "BUSY worker 1: Running setup_command" in user_machine.log
    assert user_machine.status["workers"] == user_machine.status["queue"] == []


def test_a_red_base_is_reported_first_until_it_passes(user_machine, fake_github):
    fake_github.commit("main", {"tests/test_red.sh": "echo the roof is on fire; exit 1\n"})
    user_machine.add("Held")
    user_machine.add("Vague", "Make it nicer.")
    user_machine.drain()

    assert kinds(user_machine) == [("base", None), ("skipped", 2)]
    assert "FAILED tests/test_red.sh" in needs(user_machine)[0]["text"]
    assert needs(user_machine)[1]["link"].endswith("/issues/2")
    assert user_machine.loop("status").stdout.count("#1 ") == 1

    fake_github.commit("main", {"tests/test_red.sh": "true\n"})
    user_machine.drain()
    assert kinds(user_machine) == [("skipped", 2), ("merge", 1)]


def test_a_red_base_is_forgotten_once_it_has_moved_and_holds_nothing(user_machine, fake_github):
    fake_github.commit("main", {"tests/test_red.sh": "false\n"})
    user_machine.add("Held")
    user_machine.drain()
    fake_github.close(1)
    user_machine.drain()
    assert kinds(user_machine) == [("base", None)]

    fake_github.commit("main", {"tests/test_red.sh": "true\n"})
    user_machine.drain()
    assert kinds(user_machine) == []


def test_a_block_needs_the_user_until_it_is_closed_or_retried(user_machine, fake_github):
    user_machine.configure(max_rounds=1, max_open_prs=1)
    for number in (1, 2):
        user_machine.add("Hopeless")
        user_machine.script(
            f"{number}-build", f"echo wrong > src/{number}; echo false > tests/test_x.sh"
        )
    user_machine.add("Fine")
    user_machine.add("One too many")
    user_machine.drain()
    assert kinds(user_machine) == [("blocked", 1), ("blocked", 2), ("full", None), ("merge", 3)]
    assert needs(user_machine)[0]["link"].endswith("/issues/1")

    fake_github.close(1)
    user_machine.drain()
    user_machine.loop("retry", 2)
    assert kinds(user_machine) == [("full", None), ("merge", 3)]
