"""What a project already tells pytest about JUnit XML."""

import configparser
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from factory.suites.junit import read_document

_INI_FILES = ("pytest.ini", ".pytest.ini", "tox.ini", "setup.cfg")
_TOML_FILES = ("pyproject.toml", "pytest.toml", ".pytest.toml")
_REPORT_OPTION = re.compile(r"""--junit-?xml[= ]+(?:"([^"]+)"|'([^']+)'|([^\s;&|)"']+))""")
_DECIDES = re.compile(r"--junit-?xml|no:junitxml")


def configured_options(checkout: Path) -> str:
    """The `addopts` of the configuration files at the top of the checkout."""
    return " ".join(_addopts(checkout))


def decides_on_report(options: str) -> bool:
    """True if the options name a report, or turn reports off."""
    return bool(_DECIDES.search(options))


def own_reports(checkout: Path, command: str, options: str) -> list[Path]:
    """The paths given to `--junitxml` in the options, the command, its script or the Makefile."""
    scripts = [word for word in command.split() if word.endswith(".sh")]
    if re.search(r"\bmake\b", command):
        scripts.append("Makefile")
    texts = [options, command, *(_text(checkout / name) for name in scripts)]
    names = ("".join(groups) for text in texts for groups in _REPORT_OPTION.findall(text))
    return [checkout / name for name in names if "\0" not in name]


def _addopts(checkout: Path) -> Iterator[str]:
    # pytest will say what is wrong with a broken file.
    for name in _INI_FILES:
        parser = configparser.ConfigParser(interpolation=None)
        with suppress(configparser.Error):
            parser.read_string(_text(checkout / name))
            for section in ("pytest", "tool:pytest"):
                yield parser.get(section, "addopts", fallback="")
    for name in _TOML_FILES:
        with suppress(ValueError, AttributeError, TypeError, RecursionError):
            document = tomllib.loads(_text(checkout / name))
            table = document.get("tool", document).get("pytest", {})
            value = table.get("ini_options", table).get("addopts", "")
            yield value if isinstance(value, str) else " ".join(value)


def _text(path: Path) -> str:
    return read_document(path).decode(errors="replace")
