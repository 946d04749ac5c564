"""Has the planner's agent draw lessons from one ended pull request."""

from dataclasses import replace
from functools import partial

from factory.agents.protocol import Answer, Failed, Request
from factory.engine.agent_runs import AgentRun, log_to, run_agent
from factory.engine.worker import Worker
from factory.issues.lessons.book import LessonSource, add_lessons, read_book
from factory.issues.lessons.cleaning import LONGEST_LESSON, read_lessons
from factory.issues.lessons.material import Material, delete_material, save_material
from factory.issues.services import Services
from factory.issues.texts import render_prompt
from factory.model.clock import now
from factory.text.plain import one_line
from factory.workspace.checkout import Checkout

_MOST_FAILURES = 3
_MOST_OUTAGES = 10


def learn(services: Services, material: Material, worker: Worker) -> None:
    """One try, which is safe to repeat. The material stays for as long as another is due."""
    paths = services.config.paths
    # The base's files, without `setup_command`: nothing of the repo's is run.
    checkout = Checkout(services.store, services.origin, "learning", "base")
    is_done = material.pull in read_book(paths).studied_pulls
    try:
        if not is_done:
            base = services.store.tip(services.config.settings.base)
            worker.with_retries(lambda: checkout.create(base or services.origin.fetch()))
            run = run_agent(worker, services.agents.planner, _request(services, material, checkout))
            is_done = worker.with_retries(partial(_save_result, services, material, run))
    finally:
        checkout.remove()
    if is_done:
        delete_material(paths, material)


def _request(services: Services, material: Material, checkout: Checkout) -> Request:
    return Request(
        "learn",
        render_prompt("learn", material=material, longest=LONGEST_LESSON),
        checkout.path,
        log_to(services.config.paths.issue_folder(material.issue) / "agent.log"),
        issue=material.issue,
        max_usd=services.config.settings.max_issue_usd or None,
    )


def _save_result(services: Services, material: Material, run: AgentRun) -> bool:
    """Returns False if another try is due."""
    result = run.result
    if isinstance(result, Answer):
        _save_lessons(services, material, read_lessons(result.text))
        return True
    if run.halted:
        return False

    if isinstance(result, Failed) or run.only_this_job:
        material = replace(material, failures=material.failures + 1)
    else:
        material = replace(material, outages=material.outages + 1)
    is_capped = isinstance(result, Failed) and (result.reached_cap or result.over_budget)
    if not is_capped and material.failures < _MOST_FAILURES and material.outages < _MOST_OUTAGES:
        save_material(services.config.paths, material)
        return False

    warning = f"the learner gave up on pull request {material.pull}: {one_line(result.reason, 300)}"
    services.events.warn(warning, material.issue)
    _save_lessons(services, material, [])
    return True


def _save_lessons(services: Services, material: Material, texts: list[str]) -> None:
    events = services.events
    source = LessonSource(material.issue, material.pull, material.url, now().replace(microsecond=0))
    new = add_lessons(services.config.paths, texts, source, events.warn)
    for lesson in new:
        events.emit("LEARN", f"lesson {lesson.id}: {lesson.text}", material.issue)
    if not new:
        events.emit("LEARN", f"no new lesson from pull request {material.pull}", material.issue)
