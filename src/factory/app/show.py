"""`loop show`: finds what the loop has recorded about a number."""

from factory.config.paths import Paths
from factory.model.errors import UsageError
from factory.state.status import Status, read_status
from factory.text.plain import one_line
from factory.ui.known_issues import read_summary
from factory.ui.show import show_text
from factory.ui.status_text import review_line


def describe(paths: Paths, number: int) -> str:
    """Returns the text for an issue, a pull request of the loop's, or one that it reviewed."""
    status = read_status(paths)
    summary = read_summary(paths, number) or read_summary(paths, _issue_of_pull(status, number))
    if summary:
        return show_text(summary, paths)

    for review in status["reviews"]:
        if review["number"] == number:
            return one_line(review_line(review)) + "\n"

    raise UsageError(
        f"the loop has no record of #{number} here: "
        f"`loop status{paths.project_flag}` lists the issues it knows"
    )


def _issue_of_pull(status: Status, number: int) -> int:
    """Returns the issue for which the loop opened that pull request, or else `number` itself."""
    for row in status["issues"]:
        if str(row["pr"]).endswith(f"/pull/{number}"):
            return int(row["number"])
    return number
