"""`init` proposes to deny the repo's sensitive folders."""

import json
from collections.abc import Callable, Iterator

from factory.config.files import read_json_object
from factory.config.load import Config
from factory.config.settings import PROJECT_KEYS
from factory.gates.sensitive import deny_paths_with, deny_setting, exposed_folders
from factory.state.files import write_whole


def propose_denied_folders(
    config: Config, agrees: Callable[[str], bool], *, may_write: bool
) -> Iterator[str]:
    """Yields what was done, or the line to add. `may_write` is true if `init` wrote loop.json."""
    folders = exposed_folders(config)
    if not folders:
        return

    paths = config.paths
    place = "loop.json"
    if paths.project and "deny_paths" not in PROJECT_KEYS:
        place = f'the root\'s loop.json, under "projects": {{"{paths.project}": {{…}}}}'
        may_write = False
    elif config.settings.deny_paths:  # another file may set it, and would win
        place = "place of the present deny_paths"
        may_write = False

    listed = ", ".join(f"{folder}/" for folder in folders)
    if may_write and agrees(f"Keep agents from changing {listed}?"):
        file = paths.clone / "loop.json"
        patterns = deny_paths_with(config, folders)
        values = read_json_object(file) | {"deny_paths": patterns}
        write_whole(file, json.dumps(values, indent=2) + "\n")
        yield f"- deny_paths: {', '.join(patterns)}"
    else:
        setting = deny_setting(config, folders)
        yield f"WARN agents may change folders that look sensitive. Put this in {place}: {setting}"
