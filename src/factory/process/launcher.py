"""The one way in which an agent or a project's command is started."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from factory.config.load import Config
from factory.model.checks import Check
from factory.model.hosts import parse_host
from factory.process import tree
from factory.process.access import opened_by_user, rules_for
from factory.process.bubblewrap import bubblewrap_arguments
from factory.process.caches import prepare_caches
from factory.process.child import Child, Exit
from factory.process.environment import environment
from factory.process.macos import user_temp_folders
from factory.process.namespaces import namespace_fix
from factory.process.network.policy import NetworkPolicy, Refusal
from factory.process.network.probe import probe_network
from factory.process.network.variables import with_proxy
from factory.process.seatbelt import Openings, seatbelt_arguments, seatbelt_variables
from factory.process.self_test import NotStartedError, self_test
from factory.process.temp import clear_temp_folders, temp_folder, temp_variables
from factory.process.watch import watch

if TYPE_CHECKING:
    from factory.process.network.closed import ClosedNetwork

_MACOS = sys.platform == "darwin"
_SANDBOX = "sandbox-exec" if _MACOS else "bwrap"
_NOT_STARTED = 127  # what a shell returns for a missing program
_MOST_STARTS = 3


@dataclass(frozen=True)
class SandboxTrial:
    """What came of trying the sandbox on this machine."""

    problem: str = ""  # why it does not start, if it does not
    fix: str = ""
    failed_checks: Sequence[Check] = ()  # those of the self-test, if it does start


class Launcher:
    """Runs children, and tags each with a variable by which its descendants can be found."""

    def __init__(self, config: Config) -> None:
        # It gets each refusal of the closed network, and the number of the child's issue.
        self.on_refusal: Callable[[Refusal, int | None], None] = lambda refusal, issue: None
        self._config = config
        self._lock = threading.Lock()

    def run(self, child: Child) -> Exit:
        """Runs the child to its end.

        If the sandbox does not work here, it runs without one, unless `network_allow` is set.
        """
        problem = child.sandboxed and self.sandbox_problem()
        if problem and self.closes_network:
            return _not_started(child, f"network_allow needs the sandbox, but {problem}")
        return self._run(child, child.sandboxed and not problem)

    @property
    def closes_network(self) -> bool:
        return self._config.settings.network_allow is not None

    def network_trial(self) -> Check:
        """Runs the self-test of the closed network. The sandbox must work."""
        return probe_network(
            lambda child, policy: self._run_closed(child, policy, lambda _: None), self._tag_name
        )

    @property
    def tag(self) -> Mapping[str, str]:
        """Variables by which the next loop finds a process, should this loop die."""
        return {self._tag_name: "loop"}

    def end_orphans(self) -> int:
        """Ends the processes that a dead loop of this project left, and returns their number.

        It also deletes that loop's temp folders.
        """

        def is_stray(variables: dict[str, str]) -> bool:
            return any(map(self._is_dead_loops_tag, variables))

        ended = tree.end(lambda: tree.find(is_stray))
        clear_temp_folders(self._is_dead_loops_tag)
        return ended

    def end_own(self) -> None:
        """Ends every process that this loop started, such as a git that hangs on the network."""
        tree.end(lambda: tree.find(lambda variables: self._tag_name in variables))

    def sandbox_problem(self) -> str | None:
        """Returns why the sandbox does not start here, and the fix, or None if it does."""
        trial = self.sandbox_trial()
        return f"{trial.problem}: {trial.fix}" if trial.problem else None

    def sandbox_trial(self) -> SandboxTrial:
        """Runs the self-test in the sandbox, the first time that it is asked."""
        with self._lock:
            return self._sandbox_trial

    @cached_property
    def _tag_prefix(self) -> str:
        state_folder = os.fsencode(self._config.paths.state.resolve())
        return f"LOOP_TAG_{hashlib.sha256(state_folder).hexdigest()[:12]}_"

    @cached_property
    def _tag_name(self) -> str:
        """It names the project and this process, so a nested loop's tag replaces no other."""
        return f"{self._tag_prefix}{tree.identity(os.getpid())}"

    def _is_dead_loops_tag(self, name: str) -> bool:
        if not name.startswith(self._tag_prefix):
            return False
        if name in os.environ:  # this loop inherited the tag, so its own children have it too
            return False
        owner = name.removeprefix(self._tag_prefix)
        pid = owner.partition("_")[0]
        return pid.isdecimal() and tree.identity(int(pid)) != owner

    @cached_property
    def _sandbox_trial(self) -> SandboxTrial:
        program = shutil.which(_SANDBOX)
        if not program:
            fix = "add /usr/bin" if _MACOS else "install the package bubblewrap"
            return SandboxTrial(f"{_SANDBOX} is not on PATH", fix)

        try:
            checks = self_test(lambda child: self._run(child, child.sandboxed), self._tag_name)
        except NotStartedError as error:
            if _MACOS:
                fix = "run the loop outside other sandboxes"
            else:
                fix = namespace_fix(program, str(error))
            return SandboxTrial(f"{_SANDBOX} does not work here ({error})", fix)
        return SandboxTrial(failed_checks=checks)

    @cached_property
    def _macos_temp_folders(self) -> list[Path]:
        return user_temp_folders()

    def _run(self, child: Child, sandboxed: bool) -> Exit:
        if not (sandboxed and self.closes_network):
            return self._run_once(child, sandboxed)

        listed = [parse_host(entry) for entry in self._config.settings.network_allow or ()]
        number = child.variables.get("LOOP_ISSUE")
        issue = int(number) if number else None
        policy = NetworkPolicy(listed, child.hosts)
        return self._run_closed(child, policy, lambda refusal: self.on_refusal(refusal, issue))

    def _run_closed(
        self, child: Child, policy: NetworkPolicy, on_refusal: Callable[[Refusal], None]
    ) -> Exit:
        from factory.process.network.closed import ClosedNetwork  # slow to import

        # bubblewrap fails if a socket that it is to hide has just gone. Nothing has run by then.
        for _ in range(_MOST_STARTS):
            with closing(ClosedNetwork(policy, on_refusal)) as network:
                ended = self._run_once(child, True, network)
            if network.was_reached or ended.code != 1:
                break
        return network.explained(ended)

    def _run_once(
        self, child: Child, sandboxed: bool, network: "ClosedNetwork | None" = None
    ) -> Exit:
        with temp_folder(self._tag_name) as (temp, empty_file):
            try:
                process = self._start(child, sandboxed, network, temp, empty_file)
            except (OSError, ValueError) as error:
                return _not_started(child, str(error))

            return watch(process, child, lambda: self._end_tree(process, sandboxed, temp))

    def _end_tree(self, process: subprocess.Popen[bytes], sandboxed: bool, temp: Path) -> None:
        def is_from_this_run(variables: dict[str, str]) -> bool:
            return variables.get(self._tag_name) == temp.name

        bubblewrap = process.pid if sandboxed and not _MACOS else None
        if bubblewrap and process.returncode is not None:
            # The session holds the first process of the pid namespace, which dies last.
            tree.end(lambda: tree.in_session(process.pid), wrapper=bubblewrap)
        else:
            tree.end(lambda: tree.find(is_from_this_run, process.pid), wrapper=bubblewrap)

    def _start(
        self,
        child: Child,
        sandboxed: bool,
        network: "ClosedNetwork | None",
        temp: Path,
        empty_file: Path,
    ) -> subprocess.Popen[bytes]:
        # A shell reports a missing program in the same way inside the sandbox and outside.
        if isinstance(child.command, str):
            command = ["/bin/sh", "-c", child.command]
        else:
            command = ["/bin/sh", "-c", 'exec "$@"', "sh", *child.command]

        redirections: dict[str, str] = {}
        if sandboxed:
            wrapper, redirections = self._prepare_sandbox(child, network, temp, empty_file)
            command = [*wrapper, *command]

        variables = environment(self._config, child, redirections)
        variables[self._tag_name] = temp.name
        variables |= temp_variables(temp)
        if network:
            variables = with_proxy(variables, network.proxy_port)

        # Unlike a pipe, a file never blocks the writer, and ends by itself.
        with tempfile.TemporaryFile(dir=temp) as stdin:
            stdin.write(child.stdin.encode(errors="replace"))
            stdin.seek(0)
            return subprocess.Popen(
                command,
                cwd=child.cwd,
                env=variables,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # it gets no Ctrl-C, and cannot use the terminal
            )

    def _prepare_sandbox(
        self, child: Child, network: "ClosedNetwork | None", temp: Path, empty_file: Path
    ) -> tuple[list[str], dict[str, str]]:
        """Returns the sandbox's command, and the variables that send tools to its open paths."""
        program = shutil.which(_SANDBOX) or _SANDBOX
        caches = prepare_caches(self._config.home / "caches", child.cwd)
        cwd = child.cwd.resolve()
        if _MACOS:
            child = replace(child, writable=[*child.writable, *self._macos_temp_folders])
            rules = rules_for(self._config, child, temp)
            openings = None
            if network:
                openings = Openings(network.on_macos(), [cwd, temp, *opened_by_user(self._config)])
            arguments = seatbelt_arguments(rules, openings)
            return [program, *arguments], caches | seatbelt_variables(rules)

        rules = rules_for(self._config, child, temp)
        if not network:
            return [program, *bubblewrap_arguments(rules, cwd, empty_file)], caches

        rules, prefix = network.on_linux(rules, opened_by_user(self._config), temp)
        arguments = ["--unshare-net", *bubblewrap_arguments(rules, cwd, empty_file), *prefix]
        return [program, *arguments], caches


def _not_started(child: Child, cause: str) -> Exit:
    message = f"cannot start the command: {cause}"
    if child.on_stderr:
        child.on_stderr(message)
    return Exit(_NOT_STARTED, message + "\n")
