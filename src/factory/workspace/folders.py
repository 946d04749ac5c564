"""Removes folders that agents and tests have had their way with."""

import os
import shutil
import stat
from pathlib import Path


def remove_folder(folder: Path) -> None:
    if not os.path.lexists(folder):
        return
    if not stat.S_ISDIR(folder.lstat().st_mode):  # rmtree would wait for ever on a pipe
        folder.unlink()
        return
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # tools such as Go leave read-only folders
        folder.chmod(stat.S_IRWXU)
        for parent, folders, files in os.walk(folder):
            for path in (Path(parent, name) for name in folders + files):
                if not path.is_symlink() and (path.is_dir() or os.name == "nt"):
                    path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder)
