"""The user's own command as an agent."""

from collections.abc import Sequence

from factory.agents.executable import why_it_cannot_start
from factory.agents.program import Program, agent_class
from factory.agents.protocol import Request, Result
from factory.config.agents import CLI_NAMES
from factory.config.load import Config
from factory.model.checks import Check
from factory.process.environment import environment
from factory.process.launcher import Launcher
from factory.text.plain import one_line


class CommandAgent:
    """Runs any command. If `format` names a CLI, it gets that CLI's stream reader and sign-in."""

    def __init__(
        self, command: str | Sequence[str], format: str, config: Config, launcher: Launcher
    ) -> None:
        line = command if isinstance(command, str) else " ".join(command)
        self.name = one_line(line, 60)
        self._command = command
        self._format = format
        if format == "text":
            self._program = Program(self.name, config, launcher)
        else:
            cli = agent_class(format)
            self._program = Program(self.name, config, launcher, cli.stream, cli.sign_in)

    @property
    def readers_run_commands(self) -> bool:
        return self._program.sandboxed

    def run(self, request: Request) -> Result:
        child = self._program.child(self._command, request.cwd)
        return self._program.run(child, request)

    def checks(self, *, builds: bool) -> list[Check]:
        subject = f"agent {self.name}"
        if problem := self._start_problem():
            return [Check("FAIL", subject, problem, "install it, or correct the command")]
        if self._format == "text":
            fix = f'if it prints the events of {" or ".join(CLI_NAMES)}, set its "format"'
            return [Check("WARN", subject, "reports no tokens, so budgets do not count it", fix)]
        return [Check("OK", subject, f"read as {self._format}")]

    def _start_problem(self) -> str | None:
        config = self._program.config
        child = self._program.child(self._command, config.paths.clone)
        search_path = environment(config, child, {})["PATH"]
        return why_it_cannot_start(self._command, search_path, config.paths.clone)
