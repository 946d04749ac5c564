"""What the loop has noticed about a change, for the reviewer and for the person who merges."""

from dataclasses import dataclass

from factory.gates.test_files import TestFiles, changed_test_settings
from factory.issues.run.context import StepContext
from factory.issues.run.model import Record, latest_in
from factory.issues.run.results import PROVEN, OldTestsResult, ProofResult, Step, TestListResult
from factory.tickets.paths import uncovered_files


@dataclass(frozen=True)
class Cautions:
    """What a run found that a person may have to look at, such as files outside the In paths."""

    proof: Record | None
    old_tests: Record | None
    test_list: Record | None
    mutants: Record | None
    test_settings: str  # a diff of the test runner's settings
    out_of_scope: list[str]  # changed files outside the ticket's In paths
    is_proof_required: bool

    @property
    def is_proven(self) -> bool:
        return self.proof is not None and self.proof.result in PROVEN

    @property
    def is_not_proven(self) -> bool:
        wanted = (ProofResult.MISSING, ProofResult.INCONCLUSIVE)
        return self.proof is not None and self.proof.result in wanted

    @property
    def lacks_required_proof(self) -> bool:
        is_missing = self.proof is not None and self.proof.result is ProofResult.MISSING
        return is_missing and self.is_proof_required

    @property
    def may_hide_tests(self) -> bool:
        """True if the test settings changed, and no report shows that every test still runs."""
        return bool(self.test_settings) and not self.has_report and self.is_proof_required

    @property
    def has_report(self) -> bool:
        return self.test_list is not None and self.test_list.result is not TestListResult.NO_REPORT

    @property
    def breaks_old_tests(self) -> bool:
        return self.old_tests is not None and self.old_tests.result is OldTestsResult.FAIL

    @property
    def could_not_try_old_tests(self) -> bool:
        return self.old_tests is not None and self.old_tests.result is OldTestsResult.INCONCLUSIVE


def cautions_for(context: StepContext) -> Cautions:
    change = context.change
    files = TestFiles(context.settings.test_paths)
    diffs = []
    for path in filter(files.holds_test_settings, change.paths):
        before = context.store.read(change.old, path)
        after = context.store.read(change.new, path)
        diffs.append(changed_test_settings(path, before, after))

    return Cautions(
        proof=latest_in(context.runs, Step.PROOF),
        old_tests=latest_in(context.runs, Step.OLD_TESTS),
        test_list=latest_in(context.runs, Step.TEST_LIST),
        mutants=latest_in(context.runs, Step.MUTANTS),
        test_settings="\n".join(filter(None, diffs)),
        out_of_scope=uncovered_files(context.completed.ticket.paths, change.paths),
        is_proof_required=context.run.rules.requires_proof,
    )
