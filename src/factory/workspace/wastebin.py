"""Deletes finished checkouts in the background, so that no worker waits for a `node_modules` to go."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from factory.workspace.folders import remove_folder


class Wastebin:
    def __init__(self, folder: Path) -> None:
        self._folder, self._cleaners = folder, ThreadPoolExecutor()

    def take(self, folder: Path) -> None:
        """Its path is free at once."""
        try:
            self._folder.mkdir(exist_ok=True)
            self._cleaners.submit(remove_folder, folder.rename(self._folder / secrets.token_hex(6)))
        except OSError:  # it is gone, read-only or on another disk
            remove_folder(folder)

    def close(self) -> None:
        """Also deletes what a dead loop left."""
        self._cleaners.shutdown()
        remove_folder(self._folder)
