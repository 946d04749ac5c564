"""What a person has done to one of the loop's pull requests stands."""

from dataclasses import replace

import pytest

from factory.model.errors import TemporaryError
from factory.model.issues import PullText
from factory.text.markers import marked

PULL = 2
BODY = """**Not proven:** no test fails without it.

Closes #1

## What changed

> Adds a flag.
>
> - [ ] Docs

```
 new.txt | 1 +
```

## Acceptance criteria

1. It works
   - Reviewer: **met**

## Evidence

- **Tests pass:** the loop ran `make` on OLD, in a clean checkout.

<details><summary>The end of the test output</summary>

```
OLD passed
```

</details>

---
Written by loop-factory, not by a person · OLD"""
TEXT = PullText("loop/issue-1", "main", "A title", BODY)
NEWER = replace(TEXT, body=BODY.replace("OLD", "NEW").partition("\n\n")[2])


@pytest.fixture(autouse=True)
def branches(fake_github):
    fake_github.add_issue("A title")
    for branch in (TEXT.head, "release", "loop/issue-7"):
        fake_github.commit(branch, {branch: "text"})


@pytest.fixture
def pull(fake_github, tracker):
    return fake_github.pulls[tracker.ensure_pull(1, TEXT).number]


@pytest.fixture(params=["this release", "the first release"])
def any_pull(request, fake_github, pull):
    if request.param == "the first release":
        pull.body = f"{BODY}\n\n{marked('', 'pull', issue='1', draft='false')}".strip()
    return pull


def around_the_loops_part(tracker, fake_github):
    """Updates the description, and returns the text above and below the loop's part."""
    tracker.ensure_pull(1, NEWER)
    body = fake_github.pulls[PULL].body
    fake_github.log.clear()
    tracker.ensure_pull(1, NEWER)
    assert not fake_github.log.writes
    assert body.count("<!-- loop-factory") == 1
    above, rest = body.split(NEWER.body)
    return above.strip(), rest.partition("-->")[2].strip()


def test_an_untouched_description_is_replaced_whole(fake_github, tracker, any_pull):
    assert around_the_loops_part(tracker, fake_github) == ("", "")


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_notes_above_and_below_stay(fake_github, tracker, any_pull, line_end):
    above = "Closes #8\n\n## Evidence\n\nTried on staging.\n\n---".replace("\n", line_end)
    below = "Closes #9\n\n```\nmy log\n```".replace("\n", line_end)
    body = any_pull.body.replace("\n", line_end)
    fake_github.edit(PULL, body=f"{above}{line_end}{body}{below}")
    assert around_the_loops_part(tracker, fake_github) == (above, below)


@pytest.mark.parametrize("before", ["## What", "```\n new", "## Evidence", "<details", "<!--"])
def test_a_note_inside_the_loops_part_moves_below_it(fake_github, tracker, any_pull, before):
    note = "## Careful\n\n- Deploy on Monday\n\n> Ops said so\n\n```\nmake deploy\n```"
    fake_github.edit(PULL, body=any_pull.body.replace(before, f"{note}\n\n{before}"))
    above, below = around_the_loops_part(tracker, fake_github)
    assert above == ""
    assert below.endswith(note)
    assert "OLD" not in below


def test_an_edited_line_and_a_tick_are_kept(fake_github, tracker, pull):
    fake_github.edit(PULL, body=pull.body.replace("a flag", "--fast").replace("[ ]", "[x]"))
    for text in (NEWER, TEXT):
        tracker.ensure_pull(1, text)
        assert pull.body.startswith(text.body.replace("[ ]", "[x]"))
        assert pull.body.endswith("\n\n> Adds --fast.")


def test_a_description_without_the_marker_is_all_a_persons(fake_github, tracker, pull):
    fake_github.edit(PULL, body="My own words.\n\nCloses #1")
    assert around_the_loops_part(tracker, fake_github) == ("My own words.\n\nCloses #1", "")


@pytest.mark.parametrize("length", [60_000, 65_500])
def test_the_loops_part_gives_way_to_a_long_note(fake_github, tracker, pull, length):
    note = "x" * length
    fake_github.edit(PULL, body=note)
    tracker.ensure_pull(1, replace(TEXT, body="".join(f"Line {n}\n" for n in range(2000))))
    assert pull.body.startswith(note)
    assert ("Cut short" in pull.body) == (length == 60_000)


def test_a_persons_title_and_base_stay(fake_github, tracker, any_pull):
    fake_github.edit(PULL, title="Mine")
    fake_github.retarget(PULL, "release")
    for text in (NEWER, replace(TEXT, title="Mine", base="release"), TEXT):
        tracker.ensure_pull(1, text)
        tracker.ensure_pull_base(PULL, "main")
        assert (any_pull.title, any_pull.base) == ("Mine", "release")


def test_a_base_that_the_loop_moved_is_still_the_loops(fake_github, tracker, pull):
    tracker.ensure_pull_base(PULL, "loop/issue-7")
    tracker.ensure_pull(1, replace(TEXT, base="release"))
    assert pull.base == "release"


@pytest.mark.parametrize("merged", [True, False])
def test_only_githubs_retargeting_leaves_the_base_the_loops(fake_github, tracker, merged):
    tracker.ensure_pull(1, replace(TEXT, base="loop/issue-7"))
    parent = fake_github.add_pull("loop/issue-7", "release", by="operator")
    if merged:
        fake_github.merge(parent)
    fake_github.retarget(PULL, "release")
    tracker.ensure_pull_base(PULL, "main")
    assert fake_github.pulls[PULL].base == ("main" if merged else "release")


@pytest.mark.parametrize("opened_as_draft", [True, False])
def test_a_pull_request_that_a_person_marked_ready_stays_ready(
    fake_github, tracker, opened_as_draft
):
    tracker.ensure_pull(1, replace(TEXT, draft=opened_as_draft))
    fake_github.set_draft(PULL, True)
    tracker.ensure_pull(1, TEXT)
    assert tracker.own_pulls()[1].draft
    fake_github.set_draft(PULL, False)
    for draft in (True, False, True):
        tracker.ensure_pull(1, replace(TEXT, draft=draft))
        assert not fake_github.pulls[PULL].draft


def test_refused_labels_and_reviewers_do_not_stop_the_others(fake_github, tracker):
    fake_github.teams.add("core")
    reviewers = ("stranger", "operator", "acme/core", "maintainer")
    text = replace(TEXT, labels=("x" * 51, "bot"), reviewers=reviewers)
    label, reviewer = tracker.ensure_pull(1, text).warnings
    pull = fake_github.pulls[PULL]
    assert "x" * 51 in label
    assert "stranger" in reviewer
    assert (pull.labels, pull.reviewers) == ({"bot"}, {"acme/core", "maintainer"})

    fake_github.log.clear()
    assert tracker.ensure_pull(1, replace(text, labels=("later",))).warnings == ()
    assert not fake_github.log.writes


@pytest.mark.parametrize("write", ["POST .*/pulls$", "/labels", "/requested_reviewers", "PATCH"])
@pytest.mark.parametrize("fault", ["lost", "drop"])
def test_after_a_crash_each_label_and_reviewer_is_added_once(fake_github, tracker, write, fault):
    fake_github.teams.add("core")
    text = replace(TEXT, labels=("bot",), reviewers=("maintainer", "acme/core"))
    fake_github.faults.inject(fault, write)
    with pytest.raises(TemporaryError):
        tracker.ensure_pull(1, text)

    removed = []
    for _ in range(2):
        for pull in fake_github.pulls.values():
            removed += [*pull.labels, *pull.reviewers]
            pull.labels.clear()
            pull.reviewers.clear()
        tracker.ensure_pull(1, text)
    pull = fake_github.pulls[PULL]
    assert sorted(removed) == ["acme/core", "bot", "maintainer"]
    assert not pull.labels | pull.reviewers


def test_a_person_takes_it_and_hands_it_back(fake_github, tracker, pull):
    fake_github.label(PULL, "bug")
    fake_github.assign(PULL, "operator", by="maintainer")
    assert tracker.follow_pull(PULL).taken == ""
    for act, name, reason in (
        (fake_github.label, "Loop:Hands-Off", "it has the label loop:hands-off"),
        (fake_github.label, "loop:blocked", "it has the label loop:blocked"),
        (fake_github.assign, "maintainer", "it is assigned to maintainer"),
        (fake_github.assign, "operator", "it is assigned to operator"),  # they share the login
    ):
        act(PULL, name)
        fake_github.tick()
        tracker.refresh()
        assert tracker.own_pulls()[1].taken == reason
        tracker.hand_back(PULL)
        assert (tracker.own_pulls()[1].taken, pull.labels, pull.assignees) == ("", {"bug"}, set())


def test_only_a_maintainers_label_chooses_an_agent(fake_github, tracker):
    fake_github.label(1, "loop:agent:again", "loop:agent:Big", "loop:agent:gone", "loop:agent:form")
    fake_github.unlabel(1, "loop:agent:again", "loop:agent:gone", "loop:agent:form")
    fake_github.label(1, "loop:agent:form", by="stranger")
    fake_github.label(1, "loop:agent:again", "bug")
    assert tracker.approval(1).agent_labels == ("big", "again")
