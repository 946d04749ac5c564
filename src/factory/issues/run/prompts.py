"""Gathers what every agent of an issue is told. The words are in `templates/prompts/`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from factory.engine.briefing import attach, steering
from factory.engine.guidance import repo_guidance
from factory.issues.run.context import StepContext
from factory.issues.run.decide import MOST_QUESTIONS
from factory.issues.run.model import Run
from factory.issues.run.refinements import completed
from factory.issues.run.results import PrepareResult, Step
from factory.issues.services import Services
from factory.issues.texts import render_prompt
from factory.model.screenshots import Screenshot
from factory.state.files import write_whole

_LONGEST_TEST_OUTPUT = 12_000
_MOST_IMAGES_NAMED = 20


def step_prompt(context: StepContext, **values: object) -> str:
    """Fills the template that has the step's name. The worktree must exist."""
    run = context.run
    base = run.start.base
    changed = context.store.change(base, run.snapshot).paths if run.snapshot != base else []
    notes = context.workspace.worktree.notes
    shared = shared_values(context.services, context.number, run, base, notes, changed)
    shared["lessons"] = context.services.lessons
    return render_prompt(context.action.step, round=context.round, **shared, **values)


def shared_values(
    services: Services, number: int, run: Run, base: str, notes: Path, changed: Sequence[str] = ()
) -> dict[str, object]:
    """The values of `frame.md`: the rules, the ticket, and what people have said about it.

    `notes` is a folder for files that the agent may open.
    """
    paths = services.config.paths
    steering_texts = steering(paths.root)
    whole = completed(run, number, run.draft, services.tracker.name)

    # The root's own AGENTS.md is among the steering texts already.
    has_own_agents_file = not paths.project and (paths.root / "AGENTS.md").is_file()
    guidance = repo_guidance(
        services.store,
        base,
        names=["CLAUDE.md"] if has_own_agents_file else ["AGENTS.md", "CLAUDE.md"],
        known=steering_texts,
        paths=[*whole.ticket.paths, *changed],
        notes=notes,
    )
    texts = [whole.ticket.body, *(comment.text for comment in run.comments)]
    tick = services.tick
    prepared = run.latest(PrepareResult.OK)
    return {
        "steering": steering_texts,
        "guidance": guidance,
        "lessons": (),  # a refiner gets none
        "number": number,
        "ticket": whole.ticket,
        "completed": whole,
        "run": run,
        "screenshots": [] if tick else _screenshots(services, number, texts, notes / "screenshots"),
        "tick_files": _written(tick.files, notes / "tick") if tick else [],
        "rejection": prepared.text if prepared else "",
        "questions_left": MOST_QUESTIONS - len(run.questions),
        "settings": services.config.settings,
        "denied": services.denied_patterns,
    }


def last_test_output(context: StepContext) -> str:
    """For a prompt. The file has all of it, while the journal has only an excerpt."""
    file = context.folder / "test-output.txt"
    if file.exists():
        output = file.read_text(encoding="utf-8", errors="replace")
    else:
        record = context.run.latest(Step.TEST)
        output = record.text if record else ""
    copy = context.workspace.worktree.notes / "test-output.txt"
    return attach(output.strip() or "(no output)", _LONGEST_TEST_OUTPUT, copy)


def _written(files: Mapping[str, str], folder: Path) -> list[Path]:
    for name, text in files.items():
        write_whole(folder / name, text)
    return [folder / name for name in files]


def _screenshots(
    services: Services, number: int, texts: Sequence[str], folder: Path
) -> list[Screenshot]:
    screenshots = services.tracker.screenshots(number, texts, folder)
    downloaded_first = sorted(screenshots, key=lambda shot: shot.path is None)
    named = downloaded_first[:_MOST_IMAGES_NAMED]

    # The query of an address may hold a signature, which must not reach the log.
    missing = [f"{shot.url.partition('?')[0]}: {shot.problem}" for shot in named if not shot.path]
    problems = "; ".join(missing)
    if services.events.is_new(f"screenshots {number}", problems) and problems:
        services.events.warn(f"the agents cannot see every image: {problems}", number)
    return named
