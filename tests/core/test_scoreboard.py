"""How runs count on the scoreboard."""

from dataclasses import replace
from datetime import timedelta

import pytest

from factory.config.paths import Paths
from factory.issues.outcomes.scoreboard import read_scoreboard
from factory.issues.run.journal import Journal
from factory.issues.run.model import Record, Run, RunRules
from factory.issues.run.results import Step, parse_result
from factory.model.clock import iso, now
from factory.model.usage import Usage
from factory.state.events import Events
from factory.state.pull_ends import PullEnd, save_pull_end
from factory.ui.stats import scoreboard_headline, stats_lines

NOW = now().replace(microsecond=0)


def did(step, agent="", usd=None, result="ok", round=1, **fields):
    usage = Usage(output=10, cost_usd=usd) if usd else Usage()
    record = Record(Step(step), round, parse_result(Step(step), result), usage=usage, agent=agent)
    return replace(record, **{"at": iso(NOW), **fields})


def delivery(pull, **fields):
    return did("deliver", text=f"https://example.org/a/b/pull/{pull}", **fields)


def run(*records, **fields):
    plain = Run("id", "", "Title", "", ("bug",), RunRules(2, 0, "required", False))
    return replace(plain, records=records, **fields)


def merged(pull):
    return PullEnd(pull, "merged", iso(NOW), "", False, False)


@pytest.fixture
def paths(tmp_path):
    return Paths(tmp_path)


def save(paths, number, *runs, end=None):
    Journal(paths, number, pytest.fail).replace_all(list(runs))
    if end:
        save_pull_end(paths.issue_folder(number), end)


def board(paths):
    return read_scoreboard(paths, NOW - timedelta(days=30))


def figures(scores, *names):
    return {score.name: tuple(getattr(score, name) for name in names) for score in scores}


def test_a_ladder_charges_each_builder_its_own_attempt_and_the_deliverer_the_follow_ups(paths):
    failed = run(
        did("plan", "reader", 1), did("build", "cheap", 2), did("build", "cheap", 2, round=2)
    )
    second = run(
        did("plan", "reader", is_reused=True),
        did("escalate", "cheap", cause="rounds"),
        did("build", "strong", 10),
        did("review", "reader", 1, "pass"),
        delivery(7),
        approved_at=iso(NOW - timedelta(hours=2)),
        spent_before=failed.usage,
    )
    follow_up = run(did("build", "cheap", 3), delivery(7), cause="ci", pull=7)
    save(paths, 1, failed, second, follow_up, end=merged(7))
    save(paths, 2, run(did("build", "strong", 6), did("halt", cause="secret"), labels=("chore",)))

    found = board(paths)
    names = ("tickets", "delivered", "merged", "blocked", "rounds", "cost_usd", "usd_per_merge")
    assert figures([*found.builders, *found.types, found.total], *names) == {
        "cheap": (1, 0, 0, 0, 2, 5, None),
        "strong": (2, 1, 1, 1, 2, 20, 20),
        "bug": (1, 1, 1, 0, 3, 19, 19),
        "chore": (1, 0, 0, 1, 1, 6, None),
        "all": (2, 1, 1, 1, 4, 25, 25),
    }
    assert figures(found.builders, "escalated_by_cause", "blocked_by_cause", "merged_share") == {
        "cheap": ({"rounds": 1}, {}, None),
        "strong": ({}, {"secret": 1}, 1),
    }
    assert (found.total.median_seconds_to_merge, found.total.unreported_runs) == (7200, 0)
    assert scoreboard_headline(paths) == (
        "Last 30 days: 2 tickets, 1 delivered, 1 merged (1 untouched), 1 blocked, $25.00 per merge."
    )


def test_an_outage_is_a_try_only_if_the_builder_had_begun(paths):
    save(paths, 1, run(did("build", "own", None, "outage"), did("build", "spare", 1), delivery(5)))
    save(paths, 2, run(did("build", "own", 2, "outage"), did("build", "spare", 1), delivery(6)))

    assert figures(board(paths).builders, "tickets", "delivered", "cost_usd") == {
        "own": (1, 0, 2),
        "spare": (2, 2, 2),
    }


def test_a_retried_ticket_counts_once_with_all_its_cost(paths):
    blocked = run(did("build", "a", 1), did("halt", cause="rounds"))
    rejected = run(did("build", "a", 1), delivery(4))
    save(paths, 1, blocked, rejected, end=PullEnd(4, "closed"))
    names = ("tickets", "delivered", "merged", "closed", "blocked", "cost_usd")
    assert figures(board(paths).builders, *names) == {"a": (1, 1, 0, 1, 0, 2)}

    save(paths, 1, blocked, rejected, run(did("build", "a", 1), delivery(5)), end=merged(5))
    assert figures(board(paths).builders, *names) == {"a": (1, 1, 1, 0, 0, 3)}


def test_estimates_and_unreported_costs_are_marked(paths):
    estimated = did("build", "priced", usage=Usage(output=1, cost_usd=2, is_estimate=True))
    save(paths, 1, run(estimated, did("review", "mute", None, "pass"), delivery(5)), end=merged(5))
    save(paths, 2, run(did("build", "mute")))

    rows = {line.split()[0]: line for line in stats_lines(board(paths), "30d") if line}
    assert rows["priced"].count("~$2.00+") == 2
    assert "$" not in rows["mute"] and "0/0" not in rows["mute"]


def test_an_earlier_releases_merge_is_read_from_the_history(paths):
    save(paths, 1, run(did("build", usd=1), delivery(5)))
    Events(paths).emit("merged", "", 1, details={"pull": 5})

    names = ("merged", "merged_unknown", "untouched_share")
    assert figures(board(paths).builders, *names) == {"(not recorded)": (1, 1, None)}


def test_an_old_ticket_counts_only_if_it_ended_in_the_period(paths):
    long_ago = iso(NOW - timedelta(days=40))
    save(paths, 1, run(did("build", "a", 1, at=long_ago), delivery(5, at=long_ago)))
    assert scoreboard_headline(paths) == ""

    save_pull_end(paths.issue_folder(1), merged(5))
    assert board(paths).total.usd_per_merge == 1
