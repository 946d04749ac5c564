"""Makes docs/pictures/ from a real demo run.

It needs Chromium. Run it as `.venv/bin/python scripts/pictures.py`.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from rich.console import Console

from factory.config.load import load_config
from factory.config.paths import Paths
from factory.ui.dashboard import Dashboard

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"
LOOP = [sys.executable, "-P", "-m", "factory"]
_WORTH_SHOWING = ("2 of 2 busy", "round 2/", "replaying", "an edit", "Queue", "Ended", "issue-")
# `@font-face { ... }`
_WEB_FONT = re.compile(r"\s*@font-face \{.*?\}", re.DOTALL)
_CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--hide-scrollbars",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)


def busiest_frame(repo: Path) -> Console:
    """Runs the demo, and returns the frame of `loop watch` that shows most.

    The demo gets a terminal, since only there does it go at a person's pace.
    """
    reader, terminal = os.openpty()
    demo = subprocess.Popen(
        [*LOOP, "demo", "--dir", repo], stdout=terminal, env=os.environ | {"TERM": "xterm"}
    )
    os.close(terminal)
    threading.Thread(target=_drain, args=(reader,), daemon=True).start()

    frames = []
    while demo.poll() is None:
        if (repo / ".loop/status.json").exists():
            frames.append(Console(file=io.StringIO(), record=True, width=80))
            frames[-1].print(Dashboard(load_config(Paths(repo))))
        time.sleep(0.1)
    if demo.returncode:
        sys.exit("the demo failed")
    return max(frames, key=_how_much_it_shows)


def _how_much_it_shows(frame: Console) -> int:
    text = frame.export_text(clear=False)
    return sum(text.count(phrase) for phrase in _WORTH_SHOWING)


def _drain(terminal: int) -> None:
    with suppress(OSError):
        while os.read(terminal, 65536):
            pass


def chromium(page: Path, *flags: str, dark: bool = False) -> str:
    """Loads a page in a headless Chromium that keeps off the network, and returns its output."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [
            "chromium",
            *_CHROMIUM_FLAGS,
            *flags,
            f"--user-data-dir={profile}",
            f"--blink-settings=preferredColorScheme={0 if dark else 1}",
        ]
        if os.geteuid() == 0:
            command.append("--no-sandbox")  # Chromium will not start as root without it
        command.append(page.as_uri())
        done = subprocess.run(command, check=True, capture_output=True, text=True, timeout=90)
        return done.stdout


def main() -> None:
    if not shutil.which("chromium"):
        sys.exit("chromium is not on PATH: install it")
    with tempfile.TemporaryDirectory() as scratch:
        repo = Path(scratch, "tally")
        svg = busiest_frame(repo).export_svg(title="loop watch")
        # Without the web fonts, the picture loads nothing.
        (PICTURES / "floor.svg").write_text(_WEB_FONT.sub("", svg), encoding="utf-8")

        page = Path(scratch, "report.html")
        subprocess.run([*LOOP, "report", "--html", page], cwd=repo, check=True)
        chromium(page, f"--screenshot={PICTURES / 'report.png'}", "--window-size=980,1900")


if __name__ == "__main__":
    main()
