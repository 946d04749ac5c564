"""`loop design`"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from factory.cli.options import Json, Project
from factory.cli.output import warn
from factory.model.errors import UsageError
from factory.text.masking import mask


def design(
    description: Annotated[
        list[str] | None, Argument(help="A loop in plain words, or a pattern's name.")
    ] = None,
    pattern: Annotated[
        str | None, Option("--pattern", metavar="NAME", help="A known loop, such as ci-sweep.")
    ] = None,
    file: Annotated[
        Path | None, Option("--file", metavar="FILE", help="A description of a loop.")
    ] = None,
    audit: Annotated[
        bool, Option("--audit", help="Every loop in projects, schedules, LOOP.md and workflows.")
    ] = False,
    checklist: Annotated[
        bool, Option("--checklist", help="Print every item with its evidence.")
    ] = False,
    as_json: Json = False,
    project: Project = None,
) -> int:
    """Score a loop before it runs unattended. By default, this repo's queue."""
    from factory.app.design import designs_to_score
    from factory.audit.design.score import score, score_lines

    choices = [bool(description), pattern is not None, file is not None, audit]
    if choices.count(True) > 1:
        raise UsageError(
            "a description, --pattern, --file and --audit each say what to score: give one"
        )

    words = " ".join(description) if description else None
    designs = designs_to_score(project, words, pattern, file, audit=audit, warn=warn)
    scores = [score(each) for each in designs]

    if as_json:
        weakest = min(scores, key=lambda each: (not each.blockers, each.score))
        document = asdict(weakest)
        if audit:
            document["loops"] = [asdict(each) for each in scores]
        print(mask(json.dumps(document)))
    else:
        sections = ["\n".join(score_lines(each, checklist=checklist)) for each in scores]
        print("\n\n".join(sections))
    return 1 if any(each.blockers for each in scores) else 0
