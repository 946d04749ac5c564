"""The coordinator learns, and its lessons travel to the workers."""

from tests.harness import say

LESSON = "Name each flag after what it turns on."


def test_a_lesson_waits_for_the_coordinators_agent_and_then_reaches_a_worker(fleet):
    head, fake_github = fleet.head, fleet.fake_github
    head.configure(learn=True, rehearse=False, agent={"command": ["no-such-agent"]})
    head.script("learn", say(f"LESSON: {LESSON}"))
    head.add()
    worker = fleet.work("only")
    fleet.drain()
    fake_github.commit("loop/issue-1", {"src/flag": "with_cache\n"})
    fake_github.merge(2)
    fleet.drain()
    assert "no new lesson is drawn until the coordinator can run" in head.log

    head.configure(agent={"command": head.command})
    fleet.drain()
    assert head.calls == ["1-learn-1"]
    assert "+with_cache" in head.prompt("1-learn-1")
    assert "grep -q" not in head.prompt("1-learn-1")

    number = head.add()
    fleet.drain()
    for step in ("plan", "build", "review"):
        assert LESSON in worker.prompt(f"{number}-{step}-1")
    assert "command  2        2/2 100%   1/2 50%" in head.loop("stats").stdout
