"""The kinds of value that settings take, each with its own check and error message."""

import re
from pathlib import Path
from typing import Annotated, Any

from pathspec import GitIgnoreSpec
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
)

from factory.model.hosts import parse_host
from factory.model.hours import parse_hours


def lower_keys(values: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): value for key, value in values.items()}


def lower_text(value: Any) -> Any:
    """Strips text and puts it in lower case. Any other value is left for pydantic to refuse."""
    return value.strip().lower() if isinstance(value, str) else value


def _check_hours(text: str) -> str:
    return parse_hours(text).text


def _check_host(text: str) -> str:
    return str(parse_host(text))


def _check_pattern(text: str) -> str:
    """Returns a .gitignore pattern, with a leading `./` changed to `/`."""
    if re.search(r"\\\w", text):
        raise ValueError(f"{text} has a backslash: write / between folders")

    is_several = re.search(r", |\n|\{.*,.*\}", text)  # as in `a, b`, two lines, or `*.{key,pem}`
    if is_several or text.startswith("#"):
        raise ValueError(
            f"{text!r} would match nothing: "
            "give each pattern its own entry, with no braces or comment"
        )

    text = re.sub(r"^(!?)\./", r"\1/", text)  # git would let `./docs` match nothing
    try:
        GitIgnoreSpec.from_lines([text])
    except ValueError:
        raise ValueError(
            f"{text!r} is not a pattern: write one as in .gitignore, such as /docs/ or *.pem"
        ) from None
    return text


def _check_glob(text: str) -> str:
    if "\\" in text:
        raise ValueError(f"{text} has a backslash: write / between folders")
    if text.startswith(("/", "~", "$")) or ".." in text.split("/"):
        raise ValueError(f"{text!r} is not in the checkout: give a path such as reports/*.xml")
    return text.removeprefix("./")


def _check_location(text: str) -> str:
    if re.match(r"\$|%\w+%", text):  # $HOME or %USERPROFILE%
        raise ValueError(
            f"{text!r} starts with a variable, and none is expanded: "
            "write the path out, or ~/ for home"
        )
    try:
        Path(text).expanduser()
    except RuntimeError:
        raise ValueError(
            f"{text!r} names the home of a user who does not exist: write ~/ for your own"
        ) from None
    return text


def _check_label(text: str) -> str:
    if re.search(r"[\x00-\x1f]", text):
        raise ValueError(f"{text!r} has a control character, which a label may not: remove it")
    return text


def _check_login(text: str) -> str:
    """Returns it without the `@` of a mention."""
    name = text.removeprefix("@")
    if not re.fullmatch(r"[\w.-]+(/[\w.-]+|\[bot\])?", name, re.IGNORECASE):
        raise ValueError(f"{text!r} is no login: give each its own entry, as octocat or org/team")
    return name


def _check_project_names(projects: dict[str, Any]) -> dict[str, Any]:
    for name in projects:
        if "/" in name:
            folder = Path(name).name
            raise ValueError(f"{name!r} is a path: give only the folder's name, {folder!r}")
    return projects


def _check_branch(name: str) -> str:
    if name.startswith("-") or ".." in name or any(char in name for char in " \t\n~^:?*[\\"):
        raise ValueError(f"{name!r} is not a branch name: give one such as main")
    return name


AnyCase = BeforeValidator(lower_text)
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(ge=1)]
Seconds = Annotated[float, Field(gt=0, le=10_000_000)]
Dollars = Annotated[float, Field(ge=0, le=1_000_000_000)]
Megabytes = Annotated[float, Field(gt=0, le=1_000_000)]
Pattern = Annotated[Text, AfterValidator(_check_pattern)]
Glob = Annotated[Text, AfterValidator(_check_glob)]
Location = Annotated[Text, AfterValidator(_check_location)]
Label = Annotated[Text, AfterValidator(_check_label)]
Login = Annotated[Text, AfterValidator(_check_login)]
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Branch = Annotated[Text, AfterValidator(_check_branch)]
HostText = Annotated[Text, AfterValidator(_check_host)]
HoursText = Annotated[str, AfterValidator(_check_hours)]
ProjectEntries = Annotated[dict[str, dict[str, Any]], AfterValidator(_check_project_names)]


class StrictModel(BaseModel):
    """A frozen model that refuses unknown keys, and never converts a value to another type."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False)
