"""Finds the skill or command that a prompt such as `/name args` calls, and expands it.

The loop does this itself, since it runs the agent CLIs with their own skills switched off.
"""

import difflib
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from factory.config.files import read_text, shipped
from factory.config.load import Config
from factory.model.errors import UsageError
from factory.process.access import hidden_paths
from factory.schedules.schedule import Schedule, with_canary, without_canary
from factory.text.templates import render
from factory.workspace.git import Git

# `/name args` or `/group:name args`, but not `/var/log/x`.
_CALL = re.compile(r"/(?P<name>\w[\w.:-]*)(?:\s+(?P<arguments>.*))?", re.DOTALL)
_FRONT_MATTER = re.compile(r"---[ \t]*\n(?P<fields>.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_STATED_NAME = re.compile(r"""(?m)^name:[ \t]*["']?([\w.:-]+)["']?[ \t]*$""")
_PLACEHOLDER = re.compile(
    r"\$ARGUMENTS\[(?P<index>[0-9]{1,3})\]"
    r"|\$(?P<position>[0-9]{1,3})(?!\w|[.,][0-9])"  # `$1`, but not the price `$1.50`
    r"|(?P<folder>\$\{CLAUDE_SKILL_DIR\})"
    r"|\$ARGUMENTS\b"
)
_FOLDERS_IN_A_REPO = """
    .claude/skills .claude/commands .agents/skills .codex/skills .codex/prompts skills
"""
_SKILL_FILE = "SKILL.md"
_MOST_FILES = 500
_MOST_BYTES = 20 * 1024 * 1024


@dataclass(frozen=True)
class SkillCall:
    """A skill or a command, with the arguments that a prompt gives it."""

    name: str
    arguments: str
    body: str
    files: dict[str, Path]  # the skill's other files, by their path in its folder

    def texts(self) -> dict[str, str]:
        """Returns those of the other files that are text."""
        texts = {}
        for name, path in self.files.items():
            with suppress(UsageError):
                texts[name] = read_text(path)
        return texts


@dataclass(frozen=True)
class _Found:
    name: str
    file: Path
    repo: Path | None  # None for the user's own, and the shipped ones


def skill_call(config: Config, schedule: Schedule) -> SkillCall | None:
    """Returns None for an ordinary prompt. Raises UsageError if the skill is unknown or unfit."""
    if not schedule.expands_skills:
        return None
    return find_call(config, schedule.prompt)


def find_call(config: Config, prompt: str) -> SkillCall | None:
    """As `skill_call`, for a prompt that is yet to be stored."""
    called = _CALL.fullmatch(without_canary(prompt))
    if not called:
        return None
    name = called["name"]

    known = list(_known(config))
    found = next((each for each in known if each.name == name), None)
    if found is None:
        if "." in name or os.path.lexists(f"/{name}"):  # a path, as in `/tmp is full`
            return None
        raise UsageError(_unknown(name, [each.name for each in known]))

    hidden = hidden_paths(config) if found.repo else []
    if found.repo and not _is_open(found.file, found.repo, hidden):
        raise UsageError(
            f"{found.file} is a link out of the clone, or to a file that the sandbox hides: "
            "copy it into the clone, or link to it from ~/.claude/skills"
        )
    text = read_text(found.file)
    front_matter = _FRONT_MATTER.match(text)
    body = text[front_matter.end() if front_matter else 0 :].strip()
    if not body:
        raise UsageError(f"{found.file} has no instructions: say there what the agent should do")
    return SkillCall(name, called["arguments"] or "", body, _other_files(found, hidden))


def expanded_prompt(schedule: Schedule, call: SkillCall | None, folder: str) -> str:
    """Returns the task as an agent gets it. `folder` is where it finds the skill's files."""
    if call is None:
        return schedule.prompt
    body = _filled(call, folder)
    prompt = render("factory.schedules", "skill", call=call, folder=folder, body=body).strip()
    return with_canary(prompt) if schedule.has_canary else prompt


def _filled(call: SkillCall, folder: str) -> str:
    """A placeholder without an argument stays, since it may be part of a script."""
    try:
        words = shlex.split(call.arguments)
    except ValueError:  # an apostrophe in plain words
        words = call.arguments.split()
    # codex counts from $1, and claude from $0.
    positions = [found["position"] for found in _PLACEHOLDER.finditer(call.body)]
    first = 0 if "0" in positions else 1

    def value(found: re.Match[str]) -> str:
        if found["folder"]:
            return folder
        if found["index"]:
            index = int(found["index"])
        elif found["position"]:
            index = int(found["position"]) - first
        else:
            return call.arguments
        return words[index] if 0 <= index < len(words) else found[0]

    return _PLACEHOLDER.sub(value, call.body)


def _known(config: Config) -> Iterator[_Found]:
    """Yields every name that can be called. The first of a name counts."""
    for folder, repo in _folders(config):
        finder = _skills_in if folder.name == "skills" else _commands_in
        with suppress(OSError):
            yield from (_Found(name, file, repo) for name, file in finder(folder))


def _folders(config: Config) -> Iterator[tuple[Path, Path | None]]:
    for repo in dict.fromkeys([config.paths.clone, config.paths.root]):
        yield from ((repo / name, repo) for name in _FOLDERS_IN_A_REPO.split())

    home = Path.home()
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or home / ".claude")
    codex = Path(os.environ.get("CODEX_HOME") or home / ".codex")
    own = [claude / "skills", claude / "commands", home / ".agents/skills"]
    own += [codex / "skills", codex / "prompts", shipped("skills")]
    yield from ((folder, None) for folder in own)


def _skills_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """A skill goes by its folder's name, and by the name that it states."""
    files = [entry / _SKILL_FILE for entry in sorted(folder.iterdir())]
    files = [file for file in files if os.path.isfile(file)]  # noqa: PTH113 (it never raises)
    yield from ((file.parent.name, file) for file in files)
    for file in files:
        with suppress(UsageError):
            front_matter = _FRONT_MATTER.match(read_text(file))
            if front_matter and (stated := _STATED_NAME.search(front_matter["fields"] or "")):
                yield stated[1], file


def _commands_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """`web/lint.md` goes by `web:lint` and `lint`, and codex's `prompts/x.md` by `prompts:x`."""
    files = [file for file in folder.rglob("*.md") if file.is_file()]
    for file in sorted(files, key=lambda file: (len(file.parts), file)):
        yield ":".join(file.relative_to(folder).with_suffix("").parts), file
        yield file.stem, file
        if folder.name == "prompts":
            yield f"prompts:{file.stem}", file


def _unknown(name: str, known: list[str]) -> str:
    similar = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
    hint = f"did you mean /{similar[0]}? Else " if similar else ""
    return (
        f"there is no skill or command /{name} in the clone or your own folders: {hint}"
        f"write .claude/skills/{name}/{_SKILL_FILE}, or start the prompt with another word"
    )


def _is_open(file: Path, folder: Path, hidden: list[Path]) -> bool:
    """True if `file` really is in `folder`, and the sandbox would show it."""
    real = Path(os.path.realpath(file))
    return real.is_relative_to(folder.resolve()) and not any(map(real.is_relative_to, hidden))


def _other_files(found: _Found, hidden: list[Path]) -> dict[str, Path]:
    if found.file.name != _SKILL_FILE:
        return {}
    folder = found.file.parent.resolve()
    if found.repo and not folder.is_relative_to(found.repo.resolve()):
        return {}

    files = {}
    size = 0
    for name in _names_in(folder, is_in_repo=found.repo is not None):
        file = folder / name
        is_hidden = any(part.startswith(".") for part in Path(name).parts)  # such as .env
        if name == _SKILL_FILE or is_hidden or not _is_open(file, folder, hidden):
            continue
        if file.is_file() and not file.resolve().name.startswith("."):
            files[name] = file
            size += file.stat().st_size
        if len(files) > _MOST_FILES or size > _MOST_BYTES:
            raise UsageError(
                f"{folder} has over {_MOST_FILES} files or {_MOST_BYTES >> 20} MB: "
                "move out what the skill does not need"
            )
    return files


def _names_in(folder: Path, *, is_in_repo: bool) -> list[str]:
    """Leaves out what git ignores, unless it ignores the whole skill."""
    if is_in_repo:
        listed = Git(folder).paths("ls-files", "--cached", "--others", "--exclude-standard")
        if _SKILL_FILE in listed:
            return listed

    names = []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        names += [Path(parent, name).relative_to(folder).as_posix() for name in files]
    return sorted(names)
