"""The user's own command as an agent."""

from pathlib import Path

from factory.agents.budget import caps_that_cannot_hold, check_price
from factory.agents.executable import why_it_cannot_start
from factory.agents.options import last_value, words_of
from factory.agents.program import Program, agent_class, outage_key
from factory.agents.protocol import Request, Result
from factory.config.agents import CLI_NAMES, AgentSpec
from factory.config.load import Config
from factory.model.checks import Check
from factory.process.environment import environment
from factory.process.launcher import Launcher
from factory.text.plain import one_line


class CommandAgent:
    """Runs any command. If `format` names a CLI, it gets that CLI's stream reader and sign-in."""

    def __init__(self, spec: AgentSpec, config: Config, launcher: Launcher) -> None:
        command = spec.command
        assert command  # a spec has either a kind or a command
        line = command if isinstance(command, str) else " ".join(command)
        self.name = one_line(line, 60)
        self.label = spec.label
        self.outage_key = outage_key(spec)
        self._command = command
        self._format = spec.format
        if spec.format == "text":
            self._program = Program(self.name, config, launcher)
        else:
            cli = agent_class(spec.format)
            self._program = Program(self.name, config, launcher, cli.stream, cli.sign_in)

    @property
    def readers_run_commands(self) -> bool:
        return self._program.sandboxed

    def run(self, request: Request) -> Result:
        child = self._program.child(self._command, request.cwd)
        return self._program.run(child, request, model=self._model())

    def checks(self, *, builds: bool) -> list[Check]:
        subject = f"agent {self.name}"
        if problem := self._start_problem():
            return [Check("FAIL", subject, problem, "install it, or correct the command")]

        settings = self._program.config.settings
        if self._format == "text":
            message = "reports no tokens, so budgets do not count it"
            if consequence := caps_that_cannot_hold(settings):
                message += f": {consequence}"
            fix = f'if it prints the events of {" or ".join(CLI_NAMES)}, set its "format"'
            return [Check("WARN", subject, message, fix)]
        if not agent_class(self._format).reports_dollars:
            fix = "name the model in the command, with --model"
            if warning := check_price(settings, subject, self._model, fix):
                return [warning]
        return [Check("OK", subject, f"read as {self._format}")]

    def _model(self) -> str:
        """Returns the model that the command or its CLI's configuration names, or ""."""
        words = words_of(self._command)
        if self._format == "text":
            return last_value(words, "--model")

        cli = agent_class(self._format)
        programs = [Path(word).name for word in words]
        if cli.name in programs:
            return cli.chosen_model(words[programs.index(cli.name) + 1 :])
        # A wrapper's short options are its own, as in `python -m agent`.
        return last_value(words, "--model") or cli.chosen_model([])

    def _start_problem(self) -> str | None:
        config = self._program.config
        child = self._program.child(self._command, config.paths.clone)
        search_path = environment(config, child, {})["PATH"]
        return why_it_cannot_start(self._command, search_path, config.paths.clone)
