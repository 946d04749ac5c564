"""Tests the base again, after two failures in a row have cast doubt on it."""

from factory.issues.run.context import StepContext
from factory.issues.run.model import Record
from factory.issues.run.results import BaseResult
from factory.issues.run.step import StepDefinition
from factory.issues.run.suite import retest_base


def base(context: StepContext) -> Record:
    context.origin.fetch()  # only a failure of the true tip may hold the queue
    return context.record(BaseResult.PASS if retest_base(context) else BaseResult.FAIL)


STEP = StepDefinition(base, "testing the base again", chart_as="test")
