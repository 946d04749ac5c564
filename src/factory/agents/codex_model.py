"""Which model codex uses. Its event stream does not say."""

import json
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from factory.agents.options import last_value, option_values
from factory.agents.program import Program
from factory.agents.stream import Json, as_count, as_object, as_objects, as_text


def chosen_model(args: Sequence[str], folder: Path) -> str:
    """Returns the model that `args` or the configuration in `folder` names, or ""."""
    overrides = {}
    for setting in option_values(args, "-c", "--config"):
        key, _, value = setting.partition("=")
        overrides[key.strip()] = value.strip().strip("\"'")
    if model := last_value(args, "-m", "--model") or overrides.get("model"):
        return model

    config = read_toml(folder / "config.toml")
    layers = [config]
    profile = last_value(args, "-p", "--profile") or overrides.get("profile")
    if profile := profile or as_text(config.get("profile")):
        in_config = as_object(as_object(config.get("profiles")).get(profile))
        layers = [read_toml(folder / f"{profile}.config.toml"), in_config, config]
    return next(filter(None, (as_text(layer.get("model")) for layer in layers)), "")


def default_model(program: Program) -> str:
    """Returns the first model in the catalog of the installed codex, or ""."""
    lines: list[str] = []  # the catalog is too long for `Exit.output`
    command = ["codex", "debug", "models", "--bundled"]
    program.query(command, sandboxed=True, on_stdout=lines.append)

    with suppress(ValueError):
        models = as_objects(as_object(json.loads("\n".join(lines))).get("models"))
        listed = [model for model in models if model.get("visibility") == "list"]
        first = min(listed, key=lambda model: as_count(model.get("priority")) or 0)
        return as_text(first.get("slug"))
    return ""


def read_toml(path: Path) -> Json:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}
