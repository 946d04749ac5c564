"""One queue on several machines, while nothing goes wrong."""

from datetime import UTC, datetime, timedelta

from tests.e2e.test_ladder import OUTAGE, outage_ends_on_request, ran, script_by_agent, use_agents
from tests.harness import BAD_BUILD, GOOD_BUILD, claude_result, ticket


def test_an_issue_is_worked_elsewhere_and_every_view_names_the_machine(fleet):
    head = fleet.head
    fake_github = fleet.fake_github
    fleet.machine("alpha").script("build", f"hold build; {GOOD_BUILD}")
    alpha = fleet.work("alpha")
    number = head.add()
    loop = fleet.coordinate("--drain")
    alpha.wait_until_held("build")
    head.until(lambda: head.row(number).get("step") == "build")
    assert "alpha" in head.loop("status").stdout
    alpha.release("build")
    assert loop.wait(60) == 0
    assert fake_github.pull_for(number) and "loop-ready" not in fake_github.find(number).labels
    assert (alpha.calls, head.calls) == (["1-plan-1", "1-build-1", "1-review-1"], [])
    assert (head.row(number)["state"], head.row(number)["machine"]) == ("pr", "alpha")
    assert "alpha" in head.loop("show", number).stdout
    assert "alpha" in head.loop("report").stdout
    assert (fleet.saved, alpha.checkouts, head.checkouts) == ([], [], [])


def test_an_issue_that_a_worker_reads_differently_is_handed_out_again_as_it_was_approved(fleet):
    number = fleet.head.add()
    fleet.fake_github.graph_titles[number] = "As approved"
    fleet.work("alpha")
    assert fleet.coordinate("--drain").wait(60) == 0
    assert "As approved" in fleet.fake_github.pull_for(number).title


def test_only_what_passed_the_gates_leaves_a_worker_and_its_history_holds_no_token_or_log(fleet):
    head = fleet.head
    fake_github = fleet.fake_github
    secret = "ghp_" + "Zx81" * 9
    fake_github.login = "worker"
    key = "a-made-up-temporal-key"
    token = fake_github.add_user("worker")
    alpha = fleet.machine("alpha", test_command="seq 300000; sh run-tests tests/*.sh")
    alpha.env |= {"TEMPORAL_API_KEY": key, "TEMPORAL_TLS": "false"}
    alpha.script("1-build-1", f"{BAD_BUILD}; seq 50000; echo {token} {secret} {key}; env")
    alpha.script("1-build-2", f"hold second; {GOOD_BUILD}; echo {secret} > config")
    fleet.work("alpha")
    head.add(body=ticket(extra=f"Sign in with {secret}."))
    loop = fleet.coordinate("--drain")
    alpha.wait_until_held("second")
    [ref] = fleet.saved
    assert (
        ref == f"refs/loop/1/{fake_github.git('rev-parse', ref)}"
        and fake_github.git("show", f"{ref}:src/1") == "wrong 1"
    )
    alpha.release("second")
    assert loop.wait(60) == 0

    assert "loop:blocked" in fake_github.find(1).labels and not fake_github.find(1).assignees
    assert (head.row(1)["state"], fleet.saved) == ("blocked", [])
    assert "secret" in (head.state / "lessons.md").read_text()
    assert secret not in _all_blobs(fake_github)
    history = fleet.history(1)
    assert b"A change" in history and len(history) < 200_000
    assert not [
        word
        for word in (secret, token, key, "TEMPORAL_", head.env["GH_TOKEN"])
        if word.encode() in history
    ]


def _all_blobs(fake_github):
    listed = (
        line.split()
        for line in fake_github.git("cat-file", "--batch-all-objects", "--batch-check").splitlines()
    )
    return "".join(
        fake_github.git("cat-file", "blob", name) for name, kind, _ in listed if kind == "blob"
    )


def test_max_workers_overlapping_paths_and_dependencies_apply_across_machines(fleet):
    head = fleet.machine("head", max_workers=2)
    fake_github = fleet.fake_github
    for name in ("alpha", "beta"):
        fleet.machine(name).script("build", f"hold all; {GOOD_BUILD}")
    workers = [fleet.work(name, slots=2) for name in ("alpha", "beta")]
    first, sharing = (head.add(body=ticket(paths=["src/shared"])) for _ in range(2))
    dependent = head.add(body=ticket(extra=f"Depends on #{first}"))
    second = head.add()
    third = head.add()
    loop = fleet.coordinate("--drain")
    head.until(
        lambda: [head.row(number).get("step") for number in (first, second)] == ["build", "build"]
    )
    assert [row["number"] for row in head.status["queue"]] == [sharing, dependent, third]
    assert sum(len(worker.events("TAKE")) for worker in workers) == 2
    for worker in workers:
        worker.release("all")
    assert loop.wait(90) == 0
    assert [number for number in fake_github.issues if fake_github.pull_for(number)] == [
        first,
        sharing,
        second,
        third,
    ]


def test_the_coordinators_budgets_apply_to_workers(fleet):
    head = fleet.machine("head", max_issue_tokens=150, max_daily_tokens=250)
    alpha = fleet.machine("alpha")
    alpha.report_tokens(100)
    fleet.work("alpha")
    head.add()
    head.add()
    fleet.coordinate()
    head.until("PAUSE max_daily_tokens 250")
    head.loop("stop")
    assert head.process.wait(60) == 0
    assert "max_issue_tokens 150" in head.comments(1)[0]
    assert alpha.calls == ["1-plan-1", "1-build-1", "2-plan-1"]
    assert (head.row(1)["tokens"], head.row(2)["state"]) == (200, "stopped")


def test_pause_and_stop_reach_the_worker_and_the_issue_goes_on_where_its_worktree_is(fleet):
    head = fleet.head
    alpha = fleet.machine("alpha")
    alpha.script("plan", "hold plan; echo A plan.")
    alpha.script("build", f"echo begun > src/loose; [ $CALL = 1 ] && hold build; {GOOD_BUILD}")
    fleet.work("alpha")
    head.add()
    loop = fleet.coordinate()
    alpha.wait_until_held("plan")
    head.loop("pause")
    head.until(lambda: b'"paused":true' in fleet.history(1))
    alpha.release("plan")
    head.until(lambda: head.row(1)["step"] == "build")
    assert alpha.calls == ["1-plan-1"]
    head.loop("resume")
    alpha.wait_until_held("build")
    head.loop("stop", "--now")
    assert loop.wait(60) == 0
    assert (head.row(1)["state"], alpha.process.poll()) == ("stopped", None)

    beta = fleet.work("beta")
    fleet.drain()
    assert (alpha.calls, beta.calls) == (["1-plan-1", "1-build-1", "1-build-1", "1-review-1"], [])
    assert "src/loose" in head.changed(1)


def test_a_closed_issue_stops_on_its_worker(fleet):
    head = fleet.head
    alpha = fleet.machine("alpha")
    alpha.script("plan", "hold plan; echo A plan.")
    fleet.work("alpha")
    head.add()
    loop = fleet.coordinate("--drain")
    alpha.wait_until_held("plan")
    fleet.fake_github.close(1)
    head.until(lambda: b"the issue was closed" in fleet.history(1))
    alpha.release("plan")
    assert loop.wait(60) == 0
    assert (alpha.calls, head.row(1)["state"], fleet.fake_github.pulls) == (
        ["1-plan-1"],
        "stopped",
        {},
    )


def test_a_usage_limit_pauses_only_the_worker_that_met_it(fleet):
    head = fleet.machine("head", max_workers=2)
    alpha = fleet.machine("alpha")
    alpha.script("build", "exit 75")
    fleet.work("alpha", prelude=None)
    head.add()
    loop = fleet.coordinate("--drain")
    alpha.until(" PAUSE ")
    head.add()
    beta = fleet.work("beta")
    assert loop.wait(90) == 0
    assert len(fleet.fake_github.pulls) == 2 and not head.events("PAUSE")
    assert sorted(beta.calls) == ["1-build-1", "1-review-1", "2-build-1", "2-plan-1", "2-review-1"]


def test_a_follow_up_runs_on_a_machine_that_has_never_seen_the_issue(fleet):
    head = fleet.head
    fake_github = fleet.fake_github
    alpha = fleet.work("alpha")
    head.add()
    fleet.drain()
    alpha.loop("stop")
    assert alpha.process.wait(60) == 0
    fleet.machine("beta").script("build", "echo more >> src/1; echo Added a line.")
    beta = fleet.work("beta")
    pull = fake_github.pull_for(1)
    fake_github.comment(pull.number, "/loop add a line")
    fleet.drain()
    fleet.drain()
    assert beta.calls == ["1-build-1", "1-review-1"]
    assert fake_github.git("show", "loop/issue-1:src/1") == "done\nmore"
    assert "Added a line." in head.comments(pull.number)[-1]


def test_a_failing_base_on_a_worker_pauses_the_queue_and_names_the_worker(fleet):
    head = fleet.head
    alpha = fleet.machine("alpha", test_command="echo no compiler; false")
    fleet.work("alpha")
    head.add()
    fleet.drain()
    assert (
        "no compiler [on alpha]" in head.log
        and "the tests fail on the base" in head.events("END")[0]
    )
    assert alpha.calls == []


def test_outside_the_hours_nothing_is_handed_out(fleet):
    alpha = fleet.work("alpha")
    day = f"{datetime.now(UTC) + timedelta(days=3):%a}"
    fleet.head.add()
    fleet.head.loop("run", "--fleet", "--drain", "--hours", f"{day} 09:00-10:00")
    assert fleet.head.events("HOURS") and not alpha.events("TAKE")


def test_a_worker_climbs_the_ladder_and_falls_back_under_the_coordinators_dollars(fleet):
    head = fleet.machine("head", max_rounds=1, max_daily_usd=0.75, rehearse=False)
    alpha = fleet.machine("alpha")
    use_agents(alpha, "cheap", "strong", "spare", escalate_to=["strong"], fallback_agent="spare")
    script_by_agent(alpha, "build", cheap=BAD_BUILD, strong=OUTAGE, spare=GOOD_BUILD)
    alpha.script("review", claude_result("VERDICT: PASS", cost=0.25))
    fleet.work("alpha", prelude=outage_ends_on_request)
    head.add()
    head.add()
    fleet.coordinate()

    head.until("PR #1")
    head.until("PAUSE max_daily_usd 0.75")

    assert ran(alpha) == ["cheap", "strong", "spare"]
    assert "built by `spare`, after `cheap` failed" in head.fake_github.pull_for(1).body
    assert head.row(1)["cost_usd"] == 0.76
