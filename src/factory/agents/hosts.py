"""The hosts of each CLI's model and sign-in, which a closed network leaves open to it."""

import json
import os
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from factory.agents.codex_model import read_toml
from factory.agents.options import last_value, option_values
from factory.agents.stream import Json, as_object, as_text
from factory.model.hosts import Host, host_of_url

_CLAUDE_MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_ANTHROPIC_API = "https://api.anthropic.com"
_CODEX_SYSTEM_FOLDER = Path("/etc/codex")
_CODEX_LOCAL_PORTS = {"ollama": 11434, "lmstudio": 1234}


def claude_hosts(folder: Path, *, has_stored_token: bool) -> list[Host]:
    """`folder` is the user's folder of claude, whose settings may hold variables."""
    variables = dict(os.environ)
    managed = [Path(each, "managed-settings.json") for each in _CLAUDE_MANAGED_FOLDERS]
    for file in (folder / "settings.json", *managed):
        with suppress(OSError, ValueError):
            settings = as_object(json.loads(file.read_bytes()))
            variables |= {
                name: str(value) for name, value in as_object(settings.get("env")).items()
            }

    urls = list(_claude_model_urls(variables))
    if has_stored_token:  # it refreshes the token at the first, and reads the account at the second
        urls += ["https://platform.claude.com", _ANTHROPIC_API]
    return _hosts(urls)


def _claude_model_urls(variables: dict[str, str]) -> Iterator[str]:
    def uses(provider: str) -> bool:
        switch = variables.get(f"CLAUDE_CODE_USE_{provider}", "")
        return switch.lower() in ("1", "true", "yes", "on")

    def base_url(provider: str, default: str) -> str:
        return variables.get(f"ANTHROPIC_{provider}BASE_URL") or default

    region = variables.get("AWS_REGION") or variables.get("AWS_DEFAULT_REGION") or "us-east-1"
    if uses("BEDROCK"):
        yield base_url("BEDROCK_", f"https://bedrock-runtime.{region}.amazonaws.com")
        for service in ("bedrock", "sts", "oidc", "portal.sso"):
            yield f"https://{service}.{region}.amazonaws.com"
    elif uses("VERTEX"):
        yield "https://oauth2.googleapis.com"
        regions = [value for name, value in variables.items() if name.startswith("VERTEX_REGION_")]
        for each in (variables.get("CLOUD_ML_REGION") or "us-east5", *regions):
            yield base_url("VERTEX_", _vertex_url(each))
    elif uses("FOUNDRY"):
        resource = variables.get("ANTHROPIC_FOUNDRY_RESOURCE", "")
        yield base_url("FOUNDRY_", f"https://{resource}.services.ai.azure.com")
        yield "https://login.microsoftonline.com"
    else:
        yield base_url("", _ANTHROPIC_API)

    # Any further provider's, such as ANTHROPIC_AWS_BASE_URL.
    for name, value in variables.items():
        if name.startswith("ANTHROPIC_") and name.endswith("_BASE_URL"):
            yield value


def _vertex_url(region: str) -> str:
    if region == "global":
        return "https://aiplatform.googleapis.com"
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com"
    return f"https://{region}-aiplatform.googleapis.com"


def codex_hosts(folder: Path, words: Sequence[str], *, has_stored_token: bool) -> list[Host]:
    """`folder` is the user's folder of codex, and `words` is its command line."""
    settings = _codex_settings(folder, words)
    name = as_text(settings.get("model_provider")) or "openai"
    if "--oss" in words:
        name = last_value(words, "--local-provider") or as_text(settings.get("oss_provider"))
        name = name or "ollama"
    provider = as_object(as_object(settings.get("model_providers")).get(name))

    if name in _CODEX_LOCAL_PORTS:
        default = f"http://localhost:{_CODEX_LOCAL_PORTS[name]}"
        return _hosts([as_text(provider.get("base_url")) or default])
    urls = [as_text(provider.get("base_url"))]
    if name == "openai":
        urls = [as_text(settings.get("openai_base_url")), os.environ.get("OPENAI_BASE_URL", "")]
    if not (provider.get("base_url") or settings.get("openai_base_url")):
        urls.append("https://api.openai.com")
    if has_stored_token or os.environ.get("CODEX_ACCESS_TOKEN"):
        urls.append("https://auth.openai.com")
        urls.append(as_text(settings.get("chatgpt_base_url")) or "https://chatgpt.com")
    return _hosts(urls)


def _codex_settings(folder: Path, words: Sequence[str]) -> Json:
    """Merges codex's settings in its own order: system, user, profile, command line, managed."""
    settings = _merged(
        read_toml(_CODEX_SYSTEM_FOLDER / "config.toml"), read_toml(folder / "config.toml")
    )
    profile = last_value(words, "--profile", "-p") or as_text(settings.get("profile"))
    settings = _merged(settings, as_object(as_object(settings.get("profiles")).get(profile)))
    settings = _merged(settings, read_toml(folder / f"{profile}.config.toml"))

    for override in option_values(words, "--config", "-c"):
        key, _, value = override.partition("=")
        for literal in (value, json.dumps(value)):  # what is not TOML is a string
            with suppress(tomllib.TOMLDecodeError):
                settings = _merged(settings, tomllib.loads(f"{key}={literal}"))
                break
    return _merged(settings, read_toml(_CODEX_SYSTEM_FOLDER / "managed_config.toml"))


def _merged(base: Json, changes: Json) -> Json:
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict):
            value = _merged(as_object(base.get(key)), value)
        merged[key] = value
    return merged


def _hosts(urls: Iterable[str]) -> list[Host]:
    return list(dict.fromkeys(filter(None, map(host_of_url, urls))))
