"""The registry of agent kinds, and how loop.json names an agent."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from factory.config.values import AnyCase, StrictModel, Text, lower_keys, lower_text


@dataclass(frozen=True)
class AgentKind:
    """What the settings and the sandbox must know of an agent without importing its class."""

    class_path: str  # a subclass of `factory.agents.program.KnownAgent`, as "module:Class"
    # What the sandbox hides from all other programs: "~/path", or "$VARIABLE" that holds a path.
    sign_in_paths: tuple[str, ...] = ()
    # False for a bare model, which cannot build, needs "model", and is no "format".
    is_cli: bool = True


AGENT_KINDS = {
    "claude": AgentKind(
        "factory.agents.claude:ClaudeAgent", ("~/.claude", "~/.claude.json", "$CLAUDE_CONFIG_DIR")
    ),
    "codex": AgentKind("factory.agents.codex:CodexAgent", ("~/.codex", "$CODEX_HOME")),
    "ollama": AgentKind(
        "factory.agents.ollama:OllamaAgent", ("~/.ollama/id_ed25519",), is_cli=False
    ),
}
CLI_NAMES = tuple(name for name, kind in AGENT_KINDS.items() if kind.is_cli)

if TYPE_CHECKING:  # mypy accepts no computed Literal
    _KindName = str
    _FormatName = str
else:
    _KindName = Literal[tuple(AGENT_KINDS)]
    _FormatName = Literal[("text", *CLI_NAMES)]


def _to_agent_fields(value: Any) -> Any:
    """Expands the short forms, which are `kind`, `kind:model` and a command line."""
    if isinstance(value, AgentSpec):
        return value
    if isinstance(value, str):
        return _expand_text(value)
    if not isinstance(value, dict):
        names = ", ".join(f'"{name}"' for name in CLI_NAMES)
        raise ValueError(f'give {names}, a command line, or an object with "kind" or "command"')

    fields = lower_keys(value)
    command = fields.get("command")
    if command is not None and not _names_a_program(command):
        raise ValueError(
            '"command" names no program: give a line, or a list such as ["my-agent", "--fast"]'
        )
    return fields


def _expand_text(text: str) -> dict[str, str]:
    kind, colon, model = text.partition(":")  # a model's name may hold further colons
    if lower_text(kind) not in AGENT_KINDS:
        return {"command": text}
    if not colon:
        return {"kind": kind}

    name = lower_text(kind)
    if len(model.split()) != 1:
        example = f'{{"kind": "{name}", "model": "<name>", "args": [...]}}'
        raise ValueError(f'{text!r} does not name one model: write "{name}:<name>", or {example}')
    return {"kind": kind, "model": model}


def _names_a_program(command: object) -> bool:
    program = command[0] if isinstance(command, list) and command else command
    return isinstance(program, str) and bool(program.strip())


class AgentSpec(StrictModel):
    """A known CLI (`kind`), or any program (`command`: a shell line, or a list of arguments)."""

    kind: Annotated[_KindName | None, AnyCase] = Field(
        default=None, description="A known agent. ollama only plans and reviews."
    )
    model: Text | None = Field(default=None, description="The model that this kind of agent uses.")
    args: list[str] = Field(default=[], description="Further arguments for this kind of agent.")
    allow: list[Text] = Field(
        default=[], description="Further commands or tools that the agent may use."
    )
    command: Text | Annotated[list[str], Field(min_length=1)] | None = Field(
        default=None,
        description="A shell line, or a program and its arguments. It gets the prompt on stdin.",
    )
    format: Annotated[_FormatName, AnyCase] = Field(
        default="text", description="How to read the command's stdout."
    )
    name: SkipJsonSchema[str] = ""  # its key in `agents`, if it has one

    @property
    def label(self) -> str:
        """What the log, the pull request and `loop stats` call it."""
        if self.name:
            return self.name
        if self.kind:
            return f"{self.kind}:{self.model}" if self.model else self.kind
        return "command"

    @property
    def is_bare_model(self) -> bool:
        """True if it has no tools, and so can plan and review but not build."""
        return self.kind is not None and not AGENT_KINDS[self.kind].is_cli

    @model_validator(mode="after")
    def _check_fields_agree(self) -> Self:
        if (self.kind is None) == (self.command is None):
            raise ValueError('give either "kind" or "command"')
        if any("\0" in word for word in (*self.args, *(self.command or ()))):
            raise ValueError("it holds a NUL character: remove it")
        if self.command and (self.model or self.args or self.allow):
            raise ValueError(
                '"model", "args" and "allow" go with "kind": put them in the command itself'
            )
        if self.kind and self.format != "text":
            raise ValueError('"format" goes with "command": remove it')
        if self.is_bare_model and not self.model:
            example = f'{{"kind": "{self.kind}", "model": "<name>"}}'
            raise ValueError(f"{self.kind} needs a model: write {example}")
        return self


AgentValue = Annotated[AgentSpec, BeforeValidator(_to_agent_fields)]


def _check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,38}", name):  # with `loop:agent:`, a label's 50 characters
        raise ValueError(f"{name!r} cannot be a name: use up to 39 letters, digits, - and _")
    return name


AgentName = Annotated[str, AfterValidator(_check_name)]

_KEYS_WITH_AN_AGENT = ("agent", "reader_agent", "review_agent", "fallback_agent")


def with_names_resolved(settings: dict[str, Any]) -> dict[str, Any]:
    """Replaces each name from `agents` by its value. Names are compared in any letter case."""
    agents = settings.get("agents")
    if not isinstance(agents, dict):
        return settings
    names = {name.lower(): name for name in agents}
    if len(names) < len(agents):
        raise ValueError("agents: two names differ only in their letter case: rename one")

    def resolved(value: Any, seen: tuple[str, ...] = ()) -> Any:
        name = names.get(lower_text(value)) if isinstance(value, str) else None
        if name is None or name in seen:  # `"claude": "claude"` means the kind
            return value
        target = resolved(agents[name], (*seen, name))
        fields = _expand_text(target) if isinstance(target, str) else target
        return fields | {"name": name} if isinstance(fields, dict) else fields

    changes = {key: resolved(settings[key]) for key in _KEYS_WITH_AN_AGENT if key in settings}
    changes["agents"] = {name: resolved(name) for name in agents}
    if isinstance(settings.get("escalate_to"), list):
        changes["escalate_to"] = [resolved(value) for value in settings["escalate_to"]]
    return settings | changes
