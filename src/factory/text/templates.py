"""Fills a package's Markdown templates. Each value from outside goes through a filter here."""

import re
from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from factory.text.markdown import code, fenced, inert
from factory.text.plain import count, excerpt, one_line, tail

# The start of `Proven:` or `written by loop-factory`, which only the loop itself may write.
_RESERVED_PHRASE = re.compile(r"(?i)\b(prove|written by loop)(?=n:|n \(not|-factory)")


def render(package: str, name: str, /, **values: object) -> str:
    """Fills the template `templates/<name>.md` of the package."""
    return _templates(package).get_template(f"{name}.md").render(values).strip() + "\n"


@cache
def _templates(package: str) -> Environment:
    templates = Environment(
        loader=PackageLoader(package),
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "code": code,
        "fenced": fenced,
        "inert": inert,
        "excerpt": excerpt,
        "tail": tail,
        "line": one_line,
        "counted": count,
        "spans": code_list,
        "quoted": _quoted,
        "agent_text": _agent_text,
        "cell": _table_cell,
    }
    return templates


def _quoted(markdown: str) -> str:
    """Returns an agent's text as a block quote, so that it cannot pass for the loop's evidence."""
    return "\n".join(f"> {line}".rstrip() for line in _agent_text(markdown).split("\n"))


def _agent_text(markdown: str) -> str:
    """Returns an agent's text inert, and so that a search for a reserved phrase misses it."""
    return _RESERVED_PHRASE.sub("\\1\u200b", inert(markdown))


def _table_cell(markdown: str) -> str:
    """In a table, a bar ends the cell even inside a code span."""
    return markdown.replace("\\|", "|").replace("|", "\\|")


def code_list(paths: Sequence[str], most: int = 15) -> str:
    listed = ", ".join(map(code, paths[:most]))
    if len(paths) > most:
        return f"{listed} and {len(paths) - most} more"
    return listed
