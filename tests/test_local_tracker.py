import json
from unittest.mock import Mock

import pytest

from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import Settings
from factory.model.errors import UsageError
from factory.model.issues import PullText, Ref
from factory.state.files import VERSION
from factory.trackers.local import LocalTracker, folder
from factory.workspace.git import Git


class Clone:
    def __init__(self, root):
        self.root = root
        self.git = Git(
            root,
            config={
                "user.name": "maintainer",
                "user.email": "m@example.com",
                "commit.gpgsign": "no",
            },
        )
        self.git("init", "-b", "main")
        (root / "tickets").mkdir()
        self.commit("a.txt", "one\ntwo\n")
        self.write("1-first.md")

    def write(self, name, front="labels: [bug, loop-ready]", body="Text"):
        (self.root / "tickets" / name).write_text(f"---\n{front}\n---\n{body}\n")

    def commit(self, name, text):
        (self.root / name).write_text(text)
        self.git("add", name)
        self.git("commit", "-m", f"Change {name}")

    def tracker(self):
        tracker = LocalTracker(Config(Paths(self.root), Settings(tracker="local")))
        tracker.refresh()
        return tracker

    def deliver(self, tracker):
        self.git("switch", "-c", "loop/issue-1")
        self.commit("a.txt", "one\ntwo\nthree\n")
        self.commit("b.txt", "new\n")
        self.git("switch", "main")
        pull = tracker.ensure_pull(1, PullText("loop/issue-1", "main", "A title", "A body"))
        tracker.ensure_no_label(1, "loop-ready")
        return pull


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


def queued(tracker):
    return [issue.number for issue in tracker.queue().issues]


def block(tracker):
    tracker.ensure_label(1, "loop:blocked")
    tracker.ensure_no_label(1, "loop-ready")


def test_a_ticket_without_a_number_gets_a_warning(clone):
    for name in ("add-a-flag.md", "README.md", "TEMPLATE.md"):
        clone.write(name)
    [warning] = clone.tracker().warnings
    assert "tickets/add-a-flag.md is not read" in warning


def test_reading_finds_the_queue_and_writes_nothing(clone):
    clone.write("10-late.md")
    clone.write("02-early.md")
    clone.write("3-closed.md", "labels: loop-ready\nstate: closed")
    clone.write("4-pause.md", "labels: loop-pause-all")
    clone.write("README.md")
    before = sorted(clone.root.rglob("*"))
    tracker = clone.tracker()
    assert (queued(tracker), tracker.queue().paused_by) == ([1, 2, 10], 4)
    states = [tracker.dependency(ref).state for ref in (Ref(1), Ref(3), Ref(9), Ref(1, "a/b"))]
    assert states == ["open", "met", "missing", "missing"]
    assert (tracker.read(9), tracker.read(2).title) == (None, "early")
    assert [check.level for check in tracker.checks()] == ["OK"]
    assert sorted(clone.root.rglob("*")) == before


@pytest.mark.parametrize("way", ["edit", "release"])
def test_a_block_lasts_until_an_edit_or_a_release(clone, way):
    tracker = clone.tracker()
    trigger = tracker.approval(1).trigger
    block(tracker)
    assert queued(tracker) == []
    clone.write("1-first.md")
    tracker = clone.tracker()
    assert tracker.read(1).labels == {"bug", "loop:blocked"}
    assert tracker.approval(1).trigger == trigger

    if way == "edit":
        clone.write("1-first.md", body="Clearer")
    else:
        tracker.unblock(1)
    tracker.refresh()
    assert [issue.labels for issue in tracker.queue().issues] == [{"bug", "loop-ready"}]
    assert tracker.approval(1).trigger != trigger
    block(tracker)
    assert queued(clone.tracker()) == []


def test_a_delivered_ticket_is_not_queued_by_an_edit(clone):
    tracker = clone.tracker()
    trigger = tracker.approval(1).trigger
    pull = clone.deliver(tracker)
    text = clone.root / ".loop/issue-1/pull-request.md"
    assert pull.url == text.as_uri()
    assert "A body" in text.read_text()
    clone.write("1-first.md", body="Clearer")
    tracker.refresh()
    assert (queued(tracker), tracker.approval(1).trigger) == ([], trigger)
    tracker.unblock(1)
    assert queued(tracker) == [1]


@pytest.mark.parametrize("how", ["merge", "squash", "rebase"])
def test_a_merge_is_seen_after_the_branch_is_gone(clone, how):
    tracker = clone.tracker()
    clone.deliver(tracker)
    clone.commit("a.txt", "zero\none\ntwo\n")
    tracker.refresh()
    assert tracker.dependency(Ref(1)).state == "open"
    if how == "squash":
        clone.git("merge", "--squash", "loop/issue-1")
        clone.git("commit", "-m", "In other words")
    elif how == "merge":
        clone.git("merge", "--no-edit", "loop/issue-1")
    else:
        clone.git("cherry-pick", "^main", "loop/issue-1")
    clone.git("branch", "-D", "loop/issue-1")
    clone.commit("a.txt", "rewritten\n")
    tracker.refresh()
    assert tracker.dependency(Ref(1)).state == "met"
    assert not clone.tracker().read(1).open


def test_neither_an_empty_branch_nor_a_deleted_one_is_merged(clone):
    clone.write("2-second.md")
    clone.git("branch", "loop/issue-2")
    clone.deliver(clone.tracker())
    clone.git("branch", "-D", "loop/issue-1")
    assert [clone.tracker().read(number).open for number in (1, 2)] == [True, True]


def test_a_comment_is_replaced_in_place(clone):
    tracker = clone.tracker()
    for body in ("first", "second"):
        tracker.ensure_comment(1, "blocked", body)
    assert [path.read_text() for path in clone.root.glob(".loop/issue-1/comment-*")] == ["second\n"]
    assert ".loop" not in clone.git("status", "--short")


def test_bad_files_do_not_stop_the_queue(clone):
    clone.write("2-bad.md", "labels: [")
    clone.write("3-a.md")
    clone.write("3-b.md")
    tracker = clone.tracker()
    assert (queued(tracker), len(tracker.warnings)) == ([1], 2)
    assert [check.level for check in tracker.checks()] == ["OK", "WARN", "WARN"]
    assert tracker.dependency(Ref(2)).state == "open"
    for number, words in ((2, "YAML"), (3, "share the number")):
        with pytest.raises(UsageError, match=words):
            tracker.read(number)
    clone.write("2-bad.md")
    tracker.refresh()
    assert (queued(tracker), len(tracker.warnings)) == ([1, 2], 1)


def test_only_changed_files_are_read_again(clone, monkeypatch):
    tracker = clone.tracker()
    read = Mock(wraps=folder.read_ticket_file)
    monkeypatch.setattr(folder, "read_ticket_file", read)
    clone.write("2-second.md")
    tracker.refresh()
    tracker.refresh()
    read.assert_called_once_with(clone.root / "tickets/2-second.md", 2)


def block_under_version(clone, version):
    block(clone.tracker())
    path = clone.root / ".loop/issue-1/tracker.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": version}))


def test_state_of_an_older_version_is_read(clone):
    block_under_version(clone, VERSION - 1)
    assert clone.tracker().read(1).has("loop:blocked")


def test_state_of_a_later_version_is_refused(clone):
    block_under_version(clone, VERSION + 1)
    with pytest.raises(UsageError, match="later release"):
        clone.tracker().read(1)


def test_damaged_state_counts_as_none(clone):
    block(clone.tracker())
    (clone.root / ".loop/issue-1/tracker.json").write_text("{broken")
    assert queued(clone.tracker()) == [1]


def test_a_tickets_labels_choose_its_agent(clone):
    clone.write("1-first.md", 'labels: [bug, "loop:agent:Big"]')
    assert clone.tracker().approval(1).agent_labels == ("big",)
