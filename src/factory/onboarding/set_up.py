"""`init`: takes a repo from nothing to a first run. What is there already stays as it is."""

import json
import os
import shlex
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from factory.config.files import ISSUE_TEMPLATE, shipped
from factory.config.load import Config
from factory.config.paths import Paths
from factory.config.settings import NEXT_LABEL
from factory.engine.briefing import (
    PLAIN_STEERING_FOLDER,
    STEERING_FILES,
    STEERING_FOLDER,
    own_steering,
)
from factory.model.errors import PermanentError, TemporaryError, UsageError
from factory.model.issues import (
    FIX_BASE_LABEL,
    HANDS_OFF_LABEL,
    PAUSE_LABEL,
    QUESTION_LABEL,
    SPLIT_LABEL,
    TYPE_LABELS,
)
from factory.onboarding.denying import propose_denied_folders
from factory.onboarding.detect import Toolchain, detect_toolchains, priority_labels
from factory.state.files import append_line, make_state_folder, write_whole
from factory.suites.proposal import Proposal
from factory.suites.runners import propose, settings_to_add
from factory.trackers import open_tracker
from factory.trackers.protocol import Tracker
from factory.workspace.git import Git

_SKILL_FOLDERS = (".claude/skills", ".agents/skills")  # Claude Code's, Codex's
_TRACKER_ERRORS = (UsageError, PermanentError, TemporaryError)
# Off by default, so that an upgrade never starts to pay for a new kind of agent run.
_TURNED_ON = {"readiness": "assisted", "learn": True}
_CAPS = {"max_issue_usd": 10, "max_daily_usd": 50}


def set_up(config: Config, agrees: Callable[[str], bool]) -> Iterator[str]:
    """Yields a line for each thing done. `agrees` asks the user a yes-or-no question."""
    paths = config.paths
    had_settings = os.path.lexists(paths.clone / "loop.json")
    yield from _write_settings(config)
    yield from propose_denied_folders(config, agrees, may_write=not had_settings)

    yield _copy_issue_template(config)
    yield from _copy_steering(paths.root)
    for folder in _SKILL_FOLDERS:
        yield _copy_folder("skills", paths.root, folder)

    make_state_folder(paths)
    yield _ignore(paths.root)

    try:
        yield from _create_labels(config, agrees)
    except _TRACKER_ERRORS as error:
        command = f"loop init{paths.project_flag}"
        yield f"WARN the labels are not set up: {error}; then run `{command}` again"

    yield from _files_to_commit(paths)
    yield (
        f"Next: `loop doctor --tests{paths.project_flag}` tries the set-up, "
        f"and `loop start{paths.project_flag}` starts the loop."
    )


def _write_settings(config: Config) -> Iterator[str]:
    file = config.paths.clone / "loop.json"
    name = file.relative_to(config.paths.root)
    toolchains = detect_toolchains(config.paths.clone)
    likeliest = toolchains[0] if toolchains else None
    if os.path.lexists(file):
        yield f"Kept {name}"
        if not config.settings.test_command:
            example = f", such as {likeliest.test}" if likeliest else ""
            yield f"WARN {name} has no test_command: add one{example}"
            return
        proposal = propose(config.paths.clone, config.settings.test_command)
        if additions := settings_to_add(proposal, config.settings):
            yield f"For per-test results and quicker proofs, put this in {name}: {additions}"
        if not config.settings.test_report:
            yield from _report_warning(proposal)
        return

    default_branch = _default_branch(config)
    values = _first_settings(config, likeliest, default_branch)
    write_whole(file, json.dumps(values, indent=2) + "\n")
    yield f"Wrote {name}, going by {likeliest.source}" if likeliest else f"Wrote {name}"
    for key, value in values.items():
        yield f"- {key}: {_shown(value)}"

    if config.paths.project:
        entry = json.dumps({config.paths.project: _TURNED_ON | _CAPS})
        yield (
            "A project may not set everything. "
            f'Add this to "projects" in the root\'s loop.json: {entry}'
        )
    else:
        per_issue, per_day = _CAPS.values()
        yield f"Spending is capped at ${per_issue} an issue and ${per_day} a day: change that there"
    if not likeliest:
        yield (
            "WARN cannot tell how the tests are run: "
            f'add "test_command" to {name}, and "setup_command" if need be'
        )
    else:
        yield from _report_warning(propose(config.paths.clone, likeliest.test))
    for other in toolchains[1:]:
        yield f"WARN {other.source} suggests {other.test} too: add it to test_command?"
    if not default_branch:
        yield f"WARN cannot tell origin's default branch, so base is {values['base']}: check it"


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value)


def _report_warning(proposal: Proposal) -> Iterator[str]:
    if proposal.missing:
        yield f"WARN for per-test results, {proposal.missing}; then run `loop init` again"


def _first_settings(
    config: Config, toolchain: Toolchain | None, default_branch: str | None
) -> dict[str, object]:
    values: dict[str, object] = {}
    if toolchain:
        values |= propose(config.paths.clone, toolchain.test).settings
        if toolchain.setup:
            values["setup_command"] = toolchain.setup

    base = default_branch or Git(config.paths.clone).maybe("branch", "--show-current")
    values["base"] = base or config.settings.base

    if priorities := _repo_priority_labels(config):
        labels = [*config.settings.priority_labels, *priorities]
        values["priority_labels"] = list(dict.fromkeys(labels))
    if not config.paths.project:
        values |= _TURNED_ON | _CAPS
    return values


def _connected_tracker(config: Config) -> Tracker:
    tracker = open_tracker(config)
    # A local tracker would refuse while `tickets/` is missing, which is normal before `init`.
    if tracker.is_hosted:
        tracker.connect()
    return tracker


def _repo_priority_labels(config: Config) -> list[str]:
    with suppress(*_TRACKER_ERRORS):  # the step that creates labels reports these
        return priority_labels(_connected_tracker(config).all_labels())
    return []


def _default_branch(config: Config) -> str | None:
    if head := Git(config.paths.clone).maybe("symbolic-ref", "refs/remotes/origin/HEAD"):
        return head.removeprefix("refs/remotes/origin/")
    with suppress(*_TRACKER_ERRORS):
        return _connected_tracker(config).default_branch()
    return None


def _copy_issue_template(config: Config) -> str:
    target = config.paths.clone / ISSUE_TEMPLATE
    name = target.relative_to(config.paths.root)
    copied = _copy_if_missing(shipped(ISSUE_TEMPLATE), target)
    return f"Wrote {name}" if copied else f"Kept {name}"


def _steering_folder(root: Path) -> str:
    """A repo whose steering is all in the plain folder keeps it together there."""
    in_use = {file.parent.name for file in own_steering(root).values()}
    return PLAIN_STEERING_FOLDER if in_use == {PLAIN_STEERING_FOLDER} else STEERING_FOLDER


def _copy_steering(root: Path) -> Iterator[str]:
    folder = _steering_folder(root)
    own = own_steering(root)
    copied = []
    for name in sorted(STEERING_FILES):
        if name not in own and _copy_if_missing(shipped("steering") / name, root / folder / name):
            copied.append(name)
    yield f"Wrote {folder}: {', '.join(copied)}" if copied else f"Kept {folder}"

    is_python = any((root / name).exists() for name in ("pyproject.toml", "setup.py"))
    if folder == PLAIN_STEERING_FOLDER and is_python and not (root / "src").is_dir():
        yield (
            f"WARN setuptools may take {folder}/ for a package, and refuse to build: "
            f"move the loop's files from there to {STEERING_FOLDER}/"
        )


def _files_to_commit(paths: Paths) -> Iterator[str]:
    """Yields, for each repo, the command that adds those of `init`'s files that git lacks."""
    names = {paths.clone: ["loop.json", ISSUE_TEMPLATE]}
    names.setdefault(paths.root, []).extend([_steering_folder(paths.root), *_SKILL_FOLDERS])

    for repo, candidates in names.items():
        if untracked := [name for name in candidates if _has_untracked_files(repo, name)]:
            where = [] if repo == paths.root else ["-C", str(repo.relative_to(paths.root))]
            yield f"Commit these: {shlex.join(['git', *where, 'add', *untracked])}"


def _has_untracked_files(repo: Path, path: str) -> bool:
    return bool(Git(repo).maybe("ls-files", "--others", "--exclude-standard", "--", path))


def _copy_folder(shipped_folder: str, root: Path, folder: str) -> str:
    copied = []
    for entry in sorted(shipped(shipped_folder).glob("[!.]*")):
        if _copy_if_missing(entry, root / folder / entry.name):
            copied.append(entry.name)
    return f"Wrote {folder}: {', '.join(copied)}" if copied else f"Kept {folder}"


def _copy_if_missing(source: Path, target: Path) -> bool:
    """Returns True if it made the copy."""
    if os.path.lexists(target):
        return False
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target)
    else:
        shutil.copyfile(source, target)
    return True


def _ignore(root: Path) -> str:
    """Makes git ignore the loop's files, without changing the project's .gitignore."""
    git = Git(root)
    file = root / git("rev-parse", "--git-path", "info/exclude")
    listed = file.read_bytes().splitlines() if file.exists() else []
    for pattern in ("/.loop/", "/loop.local.json"):
        if pattern.encode() not in listed:
            append_line(file, pattern)
    return "Git ignores .loop/ and loop.local.json in this clone"


def _create_labels(config: Config, agrees: Callable[[str], bool]) -> Iterator[str]:
    purposes = dict.fromkeys(TYPE_LABELS, "") | {
        config.settings.ready_label: "The loop may work this issue",
        config.settings.blocked_label: "The loop could not finish this issue: see its comment",
        PAUSE_LABEL: "On any open issue, pauses the loop",
        FIX_BASE_LABEL: "May run while the base's tests fail",
        NEXT_LABEL: "The loop starts this issue before the others",
        QUESTION_LABEL: "The loop has asked a question: answer it in a comment",
        SPLIT_LABEL: "The loop has split this issue, and builds only its parts",
        HANDS_OFF_LABEL: "A person has taken this over, and the loop leaves it alone",
    }
    tracker = _connected_tracker(config)
    missing = tracker.missing_labels(list(purposes))
    if not missing:
        if tracker.is_hosted:
            yield f"Kept the labels of {tracker.name}"
    elif agrees(f"Create the labels {', '.join(missing)} on {tracker.name}?"):
        for name in missing:
            tracker.create_label(name, purposes[name])
            yield f"Created the label {name}"
    else:
        command = f"loop init --yes{config.paths.project_flag}"
        yield f"WARN no label was created: `{command}` creates {', '.join(missing)}"
