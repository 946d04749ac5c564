"""`show` and `report`."""

import html
import os
import re
import shutil
import zlib
from datetime import timedelta

import pytest
import time_machine

from factory.issues.run.model import Record
from factory.issues.run.results import (
    BuildResult,
    CommitResult,
    DeliverResult,
    Interruption,
    PlanResult,
    PrepareResult,
    Step,
    TestResult,
)
from factory.model.clock import now
from factory.state.events import archive_history
from factory.state.files import append_line
from factory.state.red_base import write_red_base
from factory.ui.charts import spend_chart, timeline
from factory.ui.known_issues import read_summary
from factory.ui.report import Report
from factory.ui.report_pages import every_report_html, report_html, report_text
from factory.ui.show import show_text
from scripts.pictures import chromium
from tests.ui.sample_state import (
    HOSTILE,
    SPENT,
    SampleState,
    assert_contains,
    assert_in_order,
    link,
)

PHONE = """<title></title><iframe width=360 srcdoc="{page}" onload="
const root = this.contentDocument.documentElement;
document.title = root.scrollWidth + ' of ' + root.clientWidth"></iframe>"""


@pytest.fixture
def state(tmp_path):
    return SampleState(tmp_path / "app")


def report(state, hours=12):
    return Report(state.paths, now() - timedelta(hours=hours))


def shown(state, number):
    return show_text(read_summary(state.paths, number), state.paths)


def test_show_describes_a_pull_request(state):
    state.deliver(1)

    assert_in_order(
        shown(state, 1),
        "#1 Change 1",
        link(1),
        "1 round in 6m",
        "first point",
        "second point",
        "It works.",
        "met: test_it",
        "The database.",
        "90,000 tokens, about $0.75: an estimate at API prices",
    )


def test_show_describes_a_block_without_an_earlier_runs_evidence(state):
    state.deliver(1, hours_ago=2)
    state.block(1)
    state.block(2)

    text = shown(state, 1)
    assert_in_order(
        text,
        "Blocked: the tests still fail",
        "Make the ticket smaller",
        "`loop retry 1`",
        "`loop takeover 1`",
        "run 2",
        "FAILED test_it",
    )
    assert text.count("noise") < 20  # only the end of the output
    assert "review passed" not in text
    assert "unreported, which does not mean free" in shown(state, 2)


def test_a_follow_up_that_pushed_nothing_leaves_the_evidence_as_it_was(state):
    state.deliver(1, hours_ago=2)
    state.run(
        1,
        Record(Step.COMMIT, 1, CommitResult.OK),
        Record(Step.TEST, 1, TestResult.FAIL),
        cause="ci",
    )

    assert_in_order(
        shown(state, 1),
        "A pull request: its follow-up (ci) is not finished",
        link(1),
        "run 2 (ci)",
        "test fail",
        "tests pass",
    )


def test_show_lists_each_rounds_steps_without_the_routine_ones(state):
    state.block(1)

    assert "  round 1: build, test fail, block\n" in shown(state, 1)


def test_show_names_every_other_state(state):
    state.run(1, Record(Step.PREPARE, 1, PrepareResult.OK))
    state.run(2)
    state.update(2, state="working", step="prepare", round=1)
    state.update(3, state="skipped", title="Vague", note="it has no criteria")
    state.update(
        queue=[{"number": 4, "title": "Later", "waiting_on": ["#1"], "note": "waits on #1"}]
    )
    for number, end in ((5, "merged"), (6, "closed")):
        state.deliver(number)
        state.record(end, number=number)

    assert [shown(state, number).splitlines()[1] for number in range(1, 7)] == [
        "Stopped",
        "Being worked: prepare, round 1",
        "Skipped: it has no criteria",
        "Queued: waits on #1",
        "Merged",
        "Closed without a merge",
    ]
    assert read_summary(state.paths, 7) is None


def test_the_merge_order_puts_foundations_first_then_small_changes_then_drafts(state):
    state.deliver(1, ("e.py",), draft=True)
    state.deliver(2, ("a.py", "b.py"))
    state.deliver(3, ("c.py",), depends_on=("#4", "#99"))
    state.deliver(4, ("a.py", "x.py", "y.py"), stacked_on=5)
    state.deliver(5, ("m.py", "n.py", "o.py", "p.py"), depends_on=("#3",))  # a cycle loses nothing

    merges = report(state).plan.pulls

    assert [merge.issue.number for merge in merges] == [5, 4, 3, 2, 1]
    assert merges[2].after == [4]
    assert merges[3].shared_files == {"a.py": 4}


def test_the_report_leads_with_what_needs_the_user_and_changes_nothing(state):
    state.deliver(1)
    state.deliver(2, draft=True)
    state.block(3, "lockfile")
    state.block(4)
    state.block(5)
    state.deliver(6)
    state.record("merged", number=6)
    state.spend("pull 9", "pr-review", SPENT)
    archive_history(state.paths)
    state.record("missed", id="deps", answer="the machine slept")
    state.record("tick", id="deps", result="answer", answer="Two are old.")
    state.update(
        running=True,
        pid=1,
        queue=[{"number": 7, "title": "Later", "waiting_on": ["#1"], "note": "waits on #1"}],
    )
    append_line(state.paths.state / "history.jsonl", '{"event": "USA')
    state.paths.issue_folder(8).mkdir()
    (state.paths.issue_folder(8) / "run.json").write_text("{torn")
    before = {path: path.stat().st_mtime_ns for path in state.paths.root.rglob("*")}

    assert_in_order(
        report_text(report(state)),
        "2 pull requests to read, 1 merged, 3 blocked",
        "The loop died",
        "Unblock #4 (rounds)",
        "`loop retry 4`",
        "`loop takeover 4`",
        "Unblock #5 (rounds)",
        "Unblock #3 (lockfile)",
        "Judge the draft for #2",
        "not proven: no test was added",
        link(2),
        "Merge the work on #1\n",
        "Waiting for it: #7",
        link(1),
        "a merge order that was not tested",
        "Pull requests that are not ready",
        "#1 also changes a.py",
        "rounds (2)",
        "#6 merged",
        "#7 queued",
        "the machine slept",
        "Two are old.",
        "300,000 tokens, about $2.50, in 13 agent runs",
        "pr-review: 30,000 tokens",
        "3 runs reported no tokens",
    )
    assert {path: path.stat().st_mtime_ns for path in state.paths.root.rglob("*")} == before


def test_quiet_ticks_hide_no_answer_and_a_failing_schedule_needs_the_user(state):
    state.record("tick", id="errors", result="answer", answer="The disk is full.")
    for number in range(20):
        state.record("tick", id="errors", result="nothing", answer="NOTHING")
        state.record("tick", id="deploy", result="failed", answer=f"exit {number}.")

    for page in (report_text(report(state)), report_html(report(state))):
        assert_in_order(
            page,
            "The schedule deploy fails",
            "exit 19.",
            "21 ticks, 20 with nothing to tell",
            "The disk is full.",
            "20 ticks, 15 earlier left out",
            "exit 15.",
        )
        assert "NOTHING" not in page
        assert "exit 14." not in page


def test_a_pull_request_closed_during_a_follow_up_stays_closed_until_a_new_run(state):
    state.deliver(1, hours_ago=2)
    with time_machine.travel(now() - timedelta(minutes=90)):
        state.record("closed", number=1)
    state.run(1, Record(Step.BUILD, 1, BuildResult.OK), cause="comment")
    assert read_summary(state.paths, 1).state == "closed"

    state.block(1, hours_ago=0.5)
    assert read_summary(state.paths, 1).state == "blocked"


def test_a_fleets_machines_are_named_and_a_lost_build_is_no_round(state):
    state.run(
        1,
        Record(Step.PLAN, 1, PlanResult.OK, usage=SPENT, machine="attic"),
        Record(Step.BUILD, 1, BuildResult.OK, usage=SPENT, machine="attic"),
        Record(Step.TEST, 1, TestResult.FAIL, machine="attic"),
        Record(Step.BUILD, 2, Interruption.EDITS_LOST, machine="cellar"),
    )
    state.update(1, state="working", step=None, note="waits for a fleet worker")
    state.run(
        2,
        Record(Step.BUILD, 1, BuildResult.OK, machine="cellar"),
        Record(Step.DELIVER, 1, DeliverResult.OK, link(2), machine="shed"),
    )
    state.update(3, state="working", title="Three", step="build", round=1, machine="shed")

    assert_in_order(
        shown(state, 1),
        "Being worked: waits for a fleet worker",
        "1 round in",
        "round 1 on attic: plan, build, test fail",
        "round 2 on cellar: edits left on another machine",
        "its agent.log is on attic\n",
    )
    assert "Being worked on shed: build, round 1" in shown(state, 3)
    for page in (report_text(report(state)), report_html(report(state))):
        assert_contains(
            page,
            "on cellar, shed",
            "waits for a fleet worker",
            "build, round 1, on shed",
            "n attic: 60,000 tokens",
        )
    lanes = {name: [bar.kind for bar in bars] for name, bars, _ in timeline(report(state)).lanes}
    assert lanes == {
        "attic 2": ["plan", "build", "test"],
        "cellar 1": ["build"],
        "cellar 2": ["other"],
        "shed 1": ["other"],
    }


def test_since_leaves_out_older_work_and_says_so(state):
    assert "No issue was finished" in report_html(report(state))
    state.deliver(1, hours_ago=30)

    text = report_text(report(state))
    assert link(1) not in text
    assert "1 older issue" in text
    assert link(1) in report_text(report(state, hours=48))


def test_the_charts_are_to_scale(state):
    state.deliver(1)
    state.block(2)
    state.spend("pull 9", "pr-review", SPENT)

    blocked, delivered = [lane.bars for lane in timeline(report(state)).lanes]
    assert [bar.start for bar in delivered] == pytest.approx([n / 6 for n in range(6)], abs=0.02)
    assert [(bar.kind, bar.is_setback) for bar in blocked[1:3]] == [
        ("other", False),
        ("test", True),
    ]
    lanes = [
        (job, sum(bar.width for bar in bars), total)
        for job, bars, total in spend_chart(report(state)).lanes
    ]
    assert lanes == [("#1", pytest.approx(1), "90.0k"), ("pull 9", pytest.approx(1 / 3), "30.0k")]


def add_hostile_text(state):
    state.deliver(
        1,
        (HOSTILE,),
        title=HOSTILE,
        review=f"{HOSTILE}\n\n![x](http://localhost/x) [y](javascript:y)",
    )
    state.block(2, output=HOSTILE, title=HOSTILE)
    state.record("tick", id=HOSTILE, result="answer", answer=HOSTILE)


def test_outside_text_stays_text_on_a_terminal(state):
    add_hostile_text(state)

    for text in (shown(state, 1), shown(state, 2), report_text(report(state))):
        assert "[bold red]x[/] <script>" in text
        assert "\x1b" not in text


@pytest.mark.skipif(
    not shutil.which("chromium") and not os.environ.get("CI"), reason="needs chromium"
)
@pytest.mark.parametrize("dark", [False, True])
def test_the_web_page_loads_nothing_and_follows_the_colour_scheme(state, tmp_path, dark):
    add_hostile_text(state)
    page = tmp_path / "report.html"
    picture = tmp_path / "report.png"
    page.write_text(report_html(report(state)), encoding="utf-8")

    dom = chromium(page, "--dump-dom", f"--screenshot={picture}", dark=dark)

    assert dom.count("<svg") == 2
    assert "&lt;script&gt;document.title" in dom
    assert not re.search(r"<(script|img|link|iframe)|url\(|@import", dom)
    links = set(re.findall(r'href="([^"]*)"', dom))
    assert links == {link(1), "https://github.com/team/app/issues/2"}
    compressed_pixels = picture.read_bytes().partition(b"IDAT")[2]
    _png_filter, red_of_first_pixel = zlib.decompressobj().decompress(compressed_pixels, 2)
    assert (red_of_first_pixel < 128) == dark


@pytest.mark.skipif(
    not shutil.which("chromium") and not os.environ.get("CI"), reason="needs chromium"
)
def test_the_web_page_fits_a_phone(state, tmp_path):
    add_hostile_text(state)
    state.deliver(3, ("long/" * 40,), title="W" * 200)
    state.see_pull(3, failing_checks=("check" * 40,))
    write_red_base(state.paths, "main", "a" * 40, "=" * 300)
    # Chromium's window cannot be as narrow as a phone, but a frame can.
    page = tmp_path / "phone.html"
    framed = PHONE.format(page=html.escape(every_report_html([report(state)])))
    page.write_text(framed, encoding="utf-8")

    assert "<title>360 of 360</title>" in chromium(page, "--dump-dom")
