"""What all agents share: running one process per request, and judging how it ended."""

import hashlib
import pkgutil
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from factory.agents.budget import Budget
from factory.agents.options import last_value, words_of
from factory.agents.prices import priced
from factory.agents.protocol import Answer, Failed, Outage, Request, Result
from factory.agents.sign_in import SignIn
from factory.agents.stream import Stream, TextStream
from factory.config.agents import AGENT_KINDS, AgentSpec
from factory.config.load import Config
from factory.model.checks import Check
from factory.process.child import Child, Exit
from factory.process.launcher import Launcher
from factory.process.temp import temp_folder
from factory.text.plain import printable, tail

_TRY_LATER = 75  # EX_TEMPFAIL
_CANNOT_START = (126, 127)
_FULL_DISK_BYTES = 10_000_000  # a disk with less free space counts as full
_LONGEST_QUOTE = 1500
_QUERY_SECONDS = 15


class KnownAgent(ABC):
    """The base class of each kind in `AGENT_KINDS`."""

    name: str
    stream: ClassVar[type[Stream]] = TextStream  # reads its stdout
    sign_in: ClassVar[SignIn | None] = None
    reports_dollars: ClassVar[bool] = True  # if False, its tokens must be priced
    # Gitignore-style patterns for the files in a repo that it obeys. No builder may change them.
    protected_paths: ClassVar[tuple[str, ...]] = ()

    def __init__(self, spec: AgentSpec, config: Config, launcher: Launcher) -> None:
        self.spec = spec
        self.label = spec.label
        self.outage_key = outage_key(spec)
        self.config = config
        self.program = Program(self.name, config, launcher, self.stream, self.sign_in)

    @classmethod
    def chosen_model(cls, args: Sequence[str]) -> str:
        """Returns the model that these arguments or the CLI's configuration name, or ""."""
        return last_value(args, "--model")

    @property
    def readers_run_commands(self) -> bool:
        return False

    @abstractmethod
    def run(self, request: Request) -> Result:
        """See `Agent.run`."""

    @abstractmethod
    def checks(self, *, builds: bool) -> list[Check]:
        """See `Agent.checks`."""


def outage_key(spec: AgentSpec) -> str:
    """A digest, because the key is stored, and a command or its arguments may hold a secret."""
    settings = spec.model_dump_json(exclude={"name"}, exclude_defaults=True)
    return f"{spec.kind or 'command'}-{hashlib.sha256(settings.encode()).hexdigest()[:12]}"


def agent_class(kind: str) -> type[KnownAgent]:
    found: type[KnownAgent] = pkgutil.resolve_name(AGENT_KINDS[kind].class_path)
    return found


def agent_classes() -> list[type[KnownAgent]]:
    return [agent_class(kind) for kind in AGENT_KINDS]


@dataclass(frozen=True)
class Program:
    """Runs an agent's process with its sign-in, and reads the output with its stream reader."""

    name: str
    config: Config
    launcher: Launcher
    stream: type[Stream] = TextStream
    sign_in: SignIn | None = None

    @property
    def sandboxed(self) -> bool:
        """True if the sandbox is switched on for agents, and works on this machine."""
        return self.config.settings.sandbox_agents and self.launcher.sandbox_problem() is None

    def child(self, command: str | Sequence[str], cwd: Path) -> Child:
        settings = self.config.settings
        return Child(command, cwd, settings.agent_timeout, settings.sandbox_agents)

    def run(
        self,
        child: Child,
        request: Request,
        fault: Callable[[Stream], str | None] = lambda _: None,
        *,
        model: str = "",
    ) -> Result:
        """Runs `child` with the request's prompt on stdin.

        Once `fault` returns a reason, the child is killed and the result is an outage.
        `model` is the one that is taken to run, unless the stream names another.
        """
        stream = self.stream(request.log)
        stream.model = model
        budget = Budget(request.max_usd, stream)
        notes = [request.notes] if request.notes else []
        child = replace(
            child,
            stdin=request.prompt + self._network_note(child),
            variables={**_loop_variables(request), **child.variables},
            readable=[*child.readable, *notes],
            on_stdout=stream.feed,
            on_stderr=request.log,
            answered=lambda: stream.ended,
            halted=lambda: request.halted() or bool(fault(stream)) or budget.must_stop(),
        )
        ended = self._launch(child)

        result = self._result(stream, ended, request.cwd)
        was_cut_off = budget.is_spent and (budget.stopped_the_run or stream.reached_cap)
        if reason := fault(stream):
            result = Outage(f"{self.name}: {reason}")
        elif was_cut_off and isinstance(result, Failed):
            reason = f"{self.name} spent the ${request.max_usd:.2f} left of max_issue_usd"
            result = Failed(reason, over_budget=True)
        return replace(result, usage=priced(stream.usage, stream.model), model=stream.model)

    def query(
        self,
        command: Sequence[str],
        variables: Mapping[str, str] | None = None,
        *,
        sandboxed: bool,
        readable: Sequence[Path] = (),
        on_stdout: Callable[[str], None] | None = None,
    ) -> Exit:
        """Runs a short command of the CLI that calls no model, such as its sign-in status."""
        sandboxed = sandboxed and self.sandboxed
        with self.private_folder() as folder:
            child = Child(command, folder, _QUERY_SECONDS, sandboxed, variables=variables or {})
            return self._launch(replace(child, readable=readable, on_stdout=on_stdout))

    def signed_out_check(self, fix: str, *, works_outside_sandbox: bool) -> Check:
        if works_outside_sandbox:
            fix = (
                "add the folder that holds its sign-in to sandbox_paths, "
                "or set sandbox_agents to false"
            )
            return Check("FAIL", self.name, "is signed in, but not inside the sandbox", fix)
        fix += "; any other variable that it needs goes in pass_env"
        return Check("FAIL", self.name, "is not signed in", fix)

    @contextmanager
    def private_folder(self) -> Iterator[Path]:
        """A folder that no other child sees, and that the next loop clears if this one dies."""
        with temp_folder(*self.launcher.tag) as (folder, _):
            yield folder

    def _network_note(self, child: Child) -> str:
        """Tells the agent in advance, since curl and git show only the status of a refusal."""
        listed = self.config.settings.network_allow
        if listed is None or not child.sandboxed:
            return ""
        return (
            "\n\nThe network is closed by `network_allow` in loop.json. Hosts that your commands "
            f"may reach: {', '.join(listed) or 'none'}. The proxy answers 403 for any other, and "
            "without the proxy nothing connects or resolves. Servers that you start on localhost "
            "work. Only the user can allow a host: if you need one, name it in your answer.\n"
        )

    def _launch(self, child: Child) -> Exit:
        if not self.sign_in:
            return self.launcher.run(child)

        child = replace(child, sign_in=self.sign_in.variables())
        if not (child.sandboxed and self.sandboxed):
            return self.launcher.run(child)

        if self.launcher.closes_network:
            child = replace(child, hosts=self.sign_in.hosts(words_of(child.command)))
        with self.private_folder() as home, self.sign_in.shared_with(child, home) as signed_in:
            return self.launcher.run(signed_in)

    def _result(self, stream: Stream, ended: Exit, cwd: Path) -> Result:
        usage = stream.usage
        if stream.outage and not ended.halted:
            return replace(stream.outage, reason=f"{self.name}: {stream.outage.reason}")

        answer = stream.answer(ended.code)
        if answer is not None and ended.code != _TRY_LATER:
            return Answer(answer, usage)
        if ended.halted:
            return Failed(f"{self.name} was stopped", usage)

        if stream.reached_cap:
            return Failed(f"{self.name} {stream.error}", usage, reached_cap=True)

        quote = _quote_last_output(stream, ended)
        if ended.timed_out and not stream.ended:
            limit = self.config.settings.agent_timeout
            reason = f"{self.name} ran over agent_timeout ({limit:g} s){quote}"
            return Failed(reason, usage, timed_out=True)
        if ended.code == _TRY_LATER:
            return Outage(f"{self.name} asked to be tried later (exit 75){quote}", usage)
        if ended.code in _CANNOT_START:
            return Outage(f"{self.name} could not be started (exit {ended.code}){quote}", usage)
        if cwd.is_dir() and shutil.disk_usage(cwd).free < _FULL_DISK_BYTES:
            return Outage(f"the disk that holds {cwd} is full", usage)
        if ended.code:
            return Failed(f"{self.name} exited with {ended.code}{quote}", usage)
        return Failed(f"{self.name} gave no answer{quote}", usage)


def _quote_last_output(stream: Stream, ended: Exit) -> str:
    """Returns a colon and the end of the agent's output, or an empty string if there was none."""
    parts = [stream.last_message]
    if stream.error != stream.last_message:
        parts.append(stream.error)
    text = "\n".join(filter(None, parts)) or ended.output
    if not text.strip():
        return ""
    return f": {tail(printable(text).strip(), _LONGEST_QUOTE)}"


def _loop_variables(request: Request) -> dict[str, str]:
    values = {
        "LOOP_STEP": request.step,
        "LOOP_ISSUE": request.issue,
        "LOOP_ROUND": request.round,
        "LOOP_WORKER": request.worker,
    }
    return {name: str(value) for name, value in values.items() if value is not None}
