"""Renders the report as text or as a web page."""

import re
import textwrap

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from factory.text.plain import count, excerpt, one_line, printable
from factory.text.templates import render
from factory.ui.charts import spend_chart, timeline
from factory.ui.formatting import format_duration, format_time, format_tokens, on_machine
from factory.ui.report import Report, needs_of_all

_WIDTH = 79
_CODE_SPAN = re.compile(r"`([^`]+)`")
_SHARED = {
    "held_heading": "Pull requests that are not ready",
    "format_duration": format_duration,
    "format_time": format_time,
    "format_tokens": format_tokens,
    "on_machine": on_machine,
}

# The text comes from agents, so no rule is enabled that could make a link, an image or raw HTML.
_SAFE_RULES = ["backticks", "emphasis", "escape", "fence", "list", "newline"]
_MARKDOWN = MarkdownIt("zero").enable(_SAFE_RULES)


def report_text(report: Report) -> str:
    return _text("report", report=report, needs=needs_of_all([report]), names_projects=False)


def every_report_text(reports: list[Report]) -> str:
    """One list of what needs the user, and then the rest of each project's report."""
    parts = [_text("needs", needs=needs_of_all(reports), names_projects=True)]
    parts += [_text("report", report=report, needs=None) for report in reports]
    return f"\n{'─' * _WIDTH}\n".join(parts)


def report_html(report: Report) -> str:
    return _html([report], report.headline, names_projects=False)


def every_report_html(reports: list[Report]) -> str:
    return _html(reports, headline_of_all(reports), names_projects=True)


def headline_of_all(reports: list[Report]) -> str:
    things = count(len(needs_of_all(reports)), "thing")
    return f"{things} for you, in {count(len(reports), 'project')}"


def _text(template: str, **values: object) -> str:
    return printable(render(__package__, template, wrapped=_wrapped, **values, **_SHARED))


def _wrapped(text: str, indent: int) -> str:
    """A command in backticks stays on one line, so that it can be copied."""
    glued = _CODE_SPAN.sub(lambda span: span[0].replace(" ", "\0"), text)
    lines = textwrap.wrap(glued, _WIDTH - indent, break_long_words=False, break_on_hyphens=False)
    return f"\n{' ' * indent}".join(lines).replace("\0", " ")


def _html(reports: list[Report], headline: str, *, names_projects: bool) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "counted": count,
        "line": one_line,
        "markdown": _markdown_to_html,
        "code_spans": _code_spans_to_html,
    }
    page = templates.get_template("report.html").render(
        reports=reports,
        headline=headline,
        needs=needs_of_all(reports),
        names_projects=names_projects,
        timeline_of=timeline,
        spend_chart_of=spend_chart,
        **_SHARED,
    )
    return printable(page)


def _markdown_to_html(markdown: str) -> Markup:
    return Markup(_MARKDOWN.render(excerpt(printable(markdown), 6000)))


def _code_spans_to_html(text: str) -> Markup:
    """Nothing else counts as Markdown, or a name such as `__init__.py` would lose its marks."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(text))))
