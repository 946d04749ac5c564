"""What to put in loop.json so that a project's tests give per-test results."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Proposal:
    """Every command works as the project is today, and also without `LOOP_TEST_REPORT`."""

    test_command: str
    test_files_command: str | None = None
    test_report: str | None = None
    missing: str = ""  # what the user must do before a report can come

    @property
    def settings(self) -> dict[str, str]:
        values = {
            "test_command": self.test_command,
            "test_files_command": self.test_files_command,
            "test_report": self.test_report,
        }
        return {key: value for key, value in values.items() if value}
