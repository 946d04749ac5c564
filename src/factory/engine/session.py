"""A running loop, whatever its jobs are: it holds the lock, handles signals and runs the pool."""

import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from factory.agents.roles import make_fallback
from factory.config.load import Config
from factory.engine.jobs import Source
from factory.engine.pool import Pool
from factory.engine.refusal_log import log_refusal
from factory.engine.run_control import RunControl, TimeWindow
from factory.model.checks import Check
from factory.model.clock import iso, now
from factory.model.errors import GaveUp, UsageError
from factory.model.issues import Remote
from factory.process.launcher import Launcher
from factory.state.control import Stop
from factory.state.events import Event, Events
from factory.state.lock import hold_lock
from factory.state.rows import LoopFields
from factory.state.status import StatusWriter
from factory.text.plain import count
from factory.workspace.origin import Origin
from factory.workspace.store import Store


@dataclass(frozen=True)
class Session:
    config: Config
    launcher: Launcher
    events: Events
    control: RunControl
    at_end: ExitStack
    tmux: str | None = None  # the name of the tmux session that it runs in

    def open_store(self, remote: Remote) -> tuple[Store, Origin]:
        store = Store(self.config, self.launcher.tag, self.events.warn)
        store.open()
        self.control.on_store_damage = store.rebuild

        def close() -> None:
            if not self.control.halted():  # after `stop --now`, the next loop clears up
                store.close()

        self.at_end.callback(close)
        return store, Origin(store, remote, self.config.settings.base)

    def work(
        self, sources: Sequence[Source], what: str, *, drain: bool, schedules: Source | None = None
    ) -> None:
        """Runs the pool, between the lines START and END. `what` describes the work in the log.

        The `schedules` get a pool of their own, so that they never wait for a busy worker.
        """
        self.control.drains = drain
        is_sidecar = bool(self.config.paths.sidecar)
        pool = self._pool(sources, for_schedules=is_sidecar)
        self._log_start(f"{what} with {count(pool.size, 'worker')}")

        scheduler = threading.Thread(
            target=self._run_schedules, args=(schedules, pool, drain), daemon=True
        )
        scheduler.start()
        reason = "the loop failed"
        try:
            reason = pool.run(drain=drain)
            if self.control.gave_up:
                raise GaveUp(reason)
        except BaseException as error:
            self.control.stop_by_signal = Stop.NOW
            is_expected = isinstance(error, UsageError | GaveUp)
            self.events.emit("ERROR", str(error) if is_expected else repr(error))
            raise
        finally:
            scheduler.join()
            self.events.emit("END", reason, loop={"running": False, "paused": None})

    def _pool(self, sources: Sequence[Source], *, for_schedules: bool) -> Pool:
        settings = self.config.settings
        return Pool(sources, settings, self.control, self.events, for_schedules=for_schedules)

    def _log_start(self, what: str) -> None:
        window = self.control.window
        until = iso(window.until) if window.until else None
        text = f"{what}, as pid {os.getpid()}"
        if self.tmux:
            text += f", in tmux session {self.tmux}"
        fields = LoopFields(
            running=True,
            pid=os.getpid(),
            started=iso(now()),
            tmux=self.tmux,
            until=until,
            hours=window.hours.text if window.hours else None,
        )
        self.events.emit("START", text, loop=fields)
        if until:
            self.events.emit("UNTIL", f"{until} (--for {window.length})")

    def _run_schedules(self, source: Source | None, main_pool: Pool, drain: bool) -> None:
        if source is None:
            return
        main_pool.has_tried_a_poll.wait()  # that poll may find the label that pauses everything
        try:
            self._pool([source], for_schedules=True).run(drain=drain)
        except Exception as error:
            text = f"no more ticks fire until the next start: {error!r}"
            self.events.emit("ERROR", text, notify=True)


@contextmanager
def open_session(
    config: Config,
    launcher: Launcher,
    command: str,
    window: TimeWindow,
    checks: Sequence[Check] = (),
    listeners: Sequence[Callable[[Event], None]] = (),
    tmux: str | None = None,
) -> Iterator[Session]:
    """Takes the lock and clears up after a loop that died. A failed check refuses before that."""
    for check in checks:
        if check.level == "FAIL":
            raise UsageError(str(check))

    with hold_lock(config.paths, command) as holder:
        events = Events(config.paths)
        events.listeners += listeners
        if not config.paths.sidecar:  # only the loop itself writes the status
            events.listeners.insert(0, StatusWriter(config.paths, events))
        control = RunControl(config, holder, events, window, make_fallback(config, launcher))
        launcher.on_refusal = partial(log_refusal, events)

        with _handling_signals(control), ExitStack() as at_end:
            if strays := launcher.end_orphans():
                events.warn(f"a loop that died left processes behind: ended {strays}")
            for warning in dict.fromkeys(str(check) for check in checks if check.level == "WARN"):
                events.warn(warning)
            try:
                yield Session(config, launcher, events, control, at_end, tmux)
            finally:
                launcher.end_own()


@contextmanager
def _handling_signals(control: RunControl) -> Iterator[None]:
    """The first Ctrl-C acts as `stop`. A second one, SIGTERM and SIGHUP act as `stop --now`."""

    def handle(number: int, _: object) -> None:
        is_first_ctrl_c = number == signal.SIGINT and not control.stop_by_signal
        control.stop_by_signal = Stop.AT_NEXT_STEP if is_first_ctrl_c else Stop.NOW

    numbers = [signal.SIGINT, signal.SIGTERM]
    # Under `nohup`, SIGHUP is ignored, and must stay so.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.append(signal.SIGHUP)

    earlier_handlers = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)
