"""The report's first part is complete, and never advises a merge that it should not."""

import json
import random
import re
from datetime import timedelta

import pytest

from factory.cli.report import report as report_command
from factory.issues.run.model import Finding, Record
from factory.issues.run.results import (
    BlockResult,
    BuildResult,
    DeliverResult,
    HaltResult,
    Step,
    TestResult,
)
from factory.model.clock import iso, now
from factory.model.errors import UsageError
from factory.state.blocks import write_blocks
from factory.state.control import pause_reason
from factory.state.pulls import delete_pull_state
from factory.state.red_base import write_red_base
from factory.state.rehearsal import Clash, Rehearsal, write_rehearsal
from factory.ui.report import Report
from factory.ui.report_json import report_data
from factory.ui.report_pages import report_html, report_text
from tests.ui.sample_state import SampleState, assert_contains, assert_in_order, link

# The order in which a person should get to them.
KINDS = ["base", "question", "blocked", "ci", "clash", "conflict", "hand-over", "taken", "draft"]
KINDS += ["follow-up", "stacked", "merge"]


@pytest.fixture
def state(tmp_path):
    return SampleState(tmp_path / "app")


def report(state):
    return Report(state.paths, now() - timedelta(hours=12))


def needs(state):
    return [(item.kind, item.number) for item in report(state).action_items]


def rehearse(state, order, *clashes):
    numbers = {*order, *(number for clash in clashes for number in clash)}
    heads = {number: f"head-{number}" for number in numbers}
    found = tuple(Clash(clash, "tests", ("test_both",)) for clash in clashes)
    write_rehearsal(state.paths, Rehearsal("b" * 40, heads, tuple(order), found, at=iso(now())))


def end_pull(state, number, how):
    state.record(how, number)
    delete_pull_state(state.paths.issue_folder(number))


def hand_over(state, number, hours_ago):
    halt = Record(Step.HALT, 1, HaltResult.OK, "it gave up", cause="hand-over")
    block = Record(Step.BLOCK, 1, BlockResult.OK)
    state.run(number, halt, block, cause="ci", pull=100 + number, hours_ago=hours_ago)


def add_random_pull(state, chance, number, age, expected):
    """Returns the kinds of trouble that it has, and the names that must be shown."""
    parents = [other for other, kinds in expected.items() if "open" in kinds]
    parent = chance.choice(parents) if parents and chance.random() < 0.2 else None
    troubles = {kind for kind in KINDS[3:10] if kind != "clash" and chance.random() < 0.15}
    running = (f"slow-{number}",) if chance.random() < 0.3 else ()
    failing = (f"red-{number}",) if "ci" in troubles else ()
    has_feedback = "follow-up" in troubles and chance.random() < 0.5

    depends_on = (f"#{parent}",) if parent else ()
    state.deliver(number, draft="draft" in troubles, hours_ago=age, depends_on=depends_on)
    if "hand-over" in troubles:
        hand_over(state, number, age - 0.5)
    elif "follow-up" in troubles and not has_feedback:
        state.run(number, Record(Step.BUILD, 1, BuildResult.OK), cause="ci", hours_ago=age - 0.5)
    state.see_pull(
        number,
        failing_checks=failing,
        running_checks=running,
        checks_known=chance.random() < 0.8,
        conflicts="conflict" in troubles,
        taken="ann has it" if "taken" in troubles else "",
        has_feedback=has_feedback,
    )
    if "taken" in troubles:
        troubles.discard("hand-over")
    return {"open", *troubles}, [*failing, *running], parent


def add_random_history(state, chance):
    """Returns, by issue, what it needs, and the checks that must be named."""
    expected, names, parents, blocks = {}, {}, {}, {}
    for number in range(1, 11):
        age = chance.choice([2, 2, 500])
        fate = chance.choice(["pr"] * 6 + ["merged", "closed", "blocked", "blocked", "asked"])
        if fate == "pr":
            pull = add_random_pull(state, chance, number, age, expected)
            expected[number], names[number], parents[number] = pull
        elif fate == "asked":
            state.update(number, state="asked", title="Unclear", note="Which one?")
            expected[number] = {"question"}
        elif fate == "blocked":
            state.block(number, hours_ago=age)
            state.update(number, state="blocked")
            since = chance.choice(["", "", "RETRY", "TAKEOVER", "closed", "blocked again"])
            if since != "closed":
                blocks[number] = f"https://github.com/team/app/issues/{number}"
            if since in ("RETRY", "TAKEOVER", "blocked again"):
                state.record(since if since.isupper() else "RETRY", number, by="command")
            if since == "blocked again":
                state.record("BLOCKED", number)
            if since in ("", "blocked again"):
                expected[number] = {"blocked"}
        else:
            state.deliver(number, hours_ago=age)
            end_pull(state, number, fate)
    write_blocks(state.paths, blocks)

    pulls = list(parents)
    clash = tuple(sorted(chance.sample(pulls, min(len(pulls), chance.choice([0, 1, 2, 3])))))
    rehearse(state, [n for n in pulls if n not in clash[-1:]], *filter(None, [clash]))
    for number in pulls:
        if number in clash:
            expected[number].add("clash")
        if parents[number] and expected[parents[number]] != {"open"}:
            expected[number].add("stacked")
    if chance.random() < 0.3:
        write_red_base(state.paths, "main", "c" * 40, "FAILED test_base")
        expected[None] = {"base"}
    return expected, names


@pytest.mark.parametrize("seed", range(25))
def test_any_history_is_reported_completely_and_no_bad_merge_is_advised(state, seed):
    expected, names = add_random_history(state, random.Random(seed))

    found = report(state)
    items = report_data(found)["needs_you"]

    gravest = {n: next((k for k in KINDS if k in kinds), "merge") for n, kinds in expected.items()}
    assert {item["number"]: item["kind"] for item in items} == gravest
    assert [item["kind"] for item in items] == sorted(gravest.values(), key=KINDS.index)
    for item in items:
        assert item["link"]
        assert_contains(item["text"], *names.get(item["number"], []))
        assert ("merge" in item["text"].lower()) == (item["kind"] == "merge")
    ready = {str(number) for number, kind in gravest.items() if kind == "merge"}
    for page in (report_text(found), report_html(found)):
        assert set(re.findall(r"Merge the work on #(\d+)", page)) == ready
        assert page.count("Merge") == len(ready)
        assert_contains(page, *(item["title"] for item in items))
        assert_contains(page, *(item["link"] for item in items))


def test_an_order_counts_as_tested_only_while_it_is_the_one_that_was(state):
    for number in (1, 2, 3):
        state.deliver(number)
        state.see_pull(number)
    rehearse(state, [2, 1])
    assert "that was tested as far as #1 (on bbbbbbb)" in report(state).plan.heading

    state.see_pull(1, draft=True)
    assert "as far as #2, together with 1 other" in report(state).plan.heading
    state.see_pull(1)
    state.see_pull(2, failing_checks=("lint",))
    assert "not tested" in report(state).plan.heading
    state.see_pull(2, head="moved")
    assert "not tested" in report(state).plan.heading
    end_pull(state, 2, "merged")
    assert "not tested" in report(state).plan.heading


@pytest.mark.parametrize(("fate", "kind"), [("closed", "merge"), ("merged", "clash")])
def test_a_clash_ends_with_a_member_that_is_closed_but_not_with_one_that_is_merged(
    state, fate, kind
):
    for number in (1, 2):
        state.deliver(number)
        state.see_pull(number)
    rehearse(state, [1], (1, 2))
    end_pull(state, 1, fate)

    assert needs(state) == [(kind, 2)]


def test_a_new_commit_ends_a_clash_only_once_it_is_rehearsed(state):
    for number in (1, 2):
        state.deliver(number)
        state.see_pull(number)
    rehearse(state, [1], (1, 2))
    state.see_pull(2, head="moved")

    assert needs(state) == [("clash", 1), ("clash", 2)]
    assert "There is a new commit since" in report(state).action_items[0].text
    write_rehearsal(state.paths, Rehearsal("b" * 40, {1: "head-1", 2: "moved"}, (1, 2)))
    assert needs(state) == [("merge", 1), ("merge", 2)]


def test_what_holds_the_queue_from_outside_the_loop_needs_a_person(state):
    write_blocks(state.paths, {7: "https://github.com/team/app/issues/7"})
    waits = {1: "#7", 2: "#1", 3: "#9"}
    rows = [
        {"number": number, "kind": "waiting", "waiting_on": [ref]} for number, ref in waits.items()
    ]
    state.update(queue=rows)

    assert needs(state) == [("blocked", 7), ("waiting", 3)]
    state.record("RETRY", 7, by="command")
    assert ("blocked", 7) not in needs(state)


def test_the_advice_on_a_pull_request_is_one_that_can_work(state):
    for number in (1, 2):
        state.deliver(number)
    state.see_pull(1, failing_checks=("lint",), gets_follow_ups=False)
    state.see_pull(2, changes_requested_by=("maintainer",))

    failing, answered = (item.text for item in report(state).action_items)
    assert "`/loop" not in failing and "loop takeover 1" in failing
    assert "request for changes still stands, by maintainer" in answered


def test_a_takeover_and_a_hand_back_count_before_any_poll_has_seen_them(state):
    state.deliver(1, hours_ago=2)
    hand_over(state, 1, hours_ago=1)
    state.see_pull(1)
    assert needs(state) == [("hand-over", 1)]

    state.record("TAKEOVER", 1, by="command")
    assert needs(state) == [("taken", 1)]
    state.record("RETRY", 1, by="command")
    assert needs(state) == [("merge", 1)]


@pytest.mark.parametrize(
    ("reason", "hours_left", "error", "shown"),
    [
        ("#4 has the loop:pause label", None, "", "#4 has the loop:pause label"),
        ("usage limit", 2, "", "usage limit; until"),
        ("usage limit", -2, "", ""),
        ("the agent is not signed in", -2, "", "not signed in"),
        ("the disk is full", None, "it gave up after a long pause: the disk is full", "gave up"),
        (None, None, "", ""),  # a `loop pause` that was resumed since
    ],
)
def test_a_pause_outlasts_the_loop_while_it_may_hold(state, reason, hours_left, error, shown):
    until = hours_left and iso(now() + timedelta(hours=hours_left))
    state.update(paused={"reason": reason or pause_reason(state.paths), "until": until})
    if error:
        state.events.emit("ERROR", error)
    state.events.emit("END", error or "stopped", loop={"running": False, "paused": None})

    items = report(state).action_items
    assert [item.kind for item in items] == (["paused"] if shown else [])
    assert all(shown in item.text for item in items)


def test_a_flaky_tests_name_outlasts_a_follow_up_and_the_merge(state):
    flaky = Record(Step.TEST, 1, TestResult.PASS, findings=(Finding("flaky", "test_coin"),))
    state.run(1, flaky, Record(Step.DELIVER, 1, DeliverResult.OK, link(1)), hours_ago=2)
    state.deliver(1, cause="comment")
    end_pull(state, 1, "merged")

    found = report(state)
    assert report_data(found)["flaky_tests"] == [{"name": "test_coin", "on": ["#1"]}]
    assert "test_coin" in report_text(found)
    assert "test_coin" in report_html(found)


def test_one_page_covers_every_project(state, monkeypatch, capsys, tmp_path):
    web = SampleState(state.paths.root, "web")
    state.deliver(1)
    web.block(1)
    monkeypatch.chdir(state.paths.root)
    page = tmp_path / "all.html"

    report_command(every=True, as_json=True, html=page)
    data = json.loads(capsys.readouterr().out)
    report_command(every=True)

    found = [(item["project"], item["kind"], item["number"]) for item in data["needs_you"]]
    assert found == [("web", "blocked", 1), (None, "merge", 1)]
    assert [project["project"] for project in data["projects"]] == [None, "web"]
    for text in (capsys.readouterr().out, page.read_text()):
        assert text.count("Needs you") == 1
        assert_in_order(text, "Unblock #1", "loop retry 1 --project projects/web", "Merge the")
        assert_in_order(text, "1 pull request to read", "1 blocked")
    with pytest.raises(UsageError, match="leave out"):
        report_command(every=True, project="projects/web")
    with pytest.raises(UsageError, match="cannot be written"):
        report_command(html=tmp_path / "missing" / "all.html")
