"""`loop status`: reads the status of one project, or of all of them."""

from factory.config.paths import Paths
from factory.schedules.views import schedule_status
from factory.state.spend import Spend
from factory.state.status import Status, read_status


def project_status(paths: Paths) -> Status:
    """Returns the status of the project's loop, together with its schedules."""
    spent = {"cost_usd_24h": round(Spend(paths).usd_in_last_24_hours(), 6) or None}
    return read_status(paths) | schedule_status(paths) | spent


def every_project_status(root: Paths) -> dict[Paths, Status]:
    """Returns the status of the root, then that of each clone under projects/."""
    return {paths: project_status(paths) for paths in [root, *root.projects()]}
