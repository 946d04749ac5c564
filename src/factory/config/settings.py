"""The keys of loop.json. loop.schema.json and the table in docs/settings.md are made from them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from factory.config.agents import AgentName, AgentSpec, AgentValue, with_names_resolved
from factory.config.trackers import TrackerName
from factory.config.values import (
    AnyCase,
    Branch,
    Count,
    Dollars,
    Glob,
    HostText,
    HoursText,
    Label,
    Location,
    Login,
    Megabytes,
    Pattern,
    Positive,
    ProjectEntries,
    Seconds,
    StrictModel,
    Text,
    VariableName,
)

NEXT_LABEL = "loop:next"


def setting(
    default: object,
    description: str,
    *,
    per_project: bool = False,
    doc: str = "",
    key: str | None = None,
) -> Any:
    """Declares a key. `doc` is the page under docs/ that says more.

    A project's own loop.json may set it only if it is `per_project`.
    """
    extra: dict[str, Any] = {"per_project": per_project, "doc": doc}
    return Field(default, description=description, alias=key, json_schema_extra=extra)


class Settings(StrictModel):
    """The settings for one clone, after all the files that apply to it are merged."""

    test_command: Text | None = setting(
        None,
        "Shell command that runs the tests in a clean checkout. Exit status 0 passes. `run` "
        "needs it.",
        per_project=True,
    )
    setup_command: Text | None = setting(
        None,
        "Shell command that runs once in each new checkout, such as `npm ci`.",
        per_project=True,
    )
    generate_command: Text | None = setting(
        None,
        "Shell command that runs after each build. What it writes is committed.",
        per_project=True,
    )
    test_timeout: Seconds = setting(
        1800, "Seconds that each of those three commands may take.", per_project=True
    )
    base: Branch = setting(
        "main", "The branch that work starts from, and that pull requests go to.", per_project=True
    )

    tracker: TrackerName = setting(
        "github",
        "Where tickets come from: `github`, or `local` for files in the clone.",
        doc="tickets.md#the-local-tracker",
    )
    ready_label: Label = setting(
        "loop-ready", "The label that puts an issue in the queue.", per_project=True
    )
    blocked_label: Label = setting(
        "loop:blocked", "The label of an issue that the loop could not finish.", per_project=True
    )
    priority_labels: list[Label] = setting(
        [NEXT_LABEL],
        "Issues with an earlier label in this list start first.",
        per_project=True,
        doc="backlog.md#order",
    )
    readiness: Annotated[Literal["strict", "relaxed", "assisted"], AnyCase] = setting(
        "strict",
        "What happens to a ticket without criteria, risk or type: `strict` refuses it, "
        "`relaxed` warns, and `assisted` has an agent draft them. `init` writes `assisted`.",
        doc="tickets.md#when-it-is-ready",
    )
    issue_comments: bool = setting(
        True, "Give the agents the issue's trusted comments.", doc="context.md#comments"
    )

    agent: AgentValue = setting(
        AgentSpec(kind="claude"),
        "The builder: `claude`, `codex`, a command line, or an object with `kind` or `command`.",
        doc="agents.md",
    )
    reader_agent: AgentValue | None = setting(
        None,
        "The agent that only reads: it refines, plans, learns and answers scheduled prompts. "
        "Without it, `agent` does.",
    )
    review_agent: AgentValue | None = setting(
        None, "The reviewer, which only reads. Without it, the planner's agent reviews."
    )
    agents: dict[AgentName, AgentValue] = setting(
        {},
        "Named agents. A name may stand wherever an agent may.",
        doc="costs.md#the-ladder",
    )
    escalate_to: list[AgentValue] = setting(
        [],
        "Builders that each get a fresh attempt, in order, before an issue blocks.",
        doc="costs.md#the-ladder",
    )
    fallback_agent: AgentValue | None = setting(
        None, "Does any step whose own agent is in an outage.", doc="costs.md#fallback"
    )
    learn: bool = setting(
        False,
        "Draw lessons from maintainers' feedback on pull requests. `init` writes `true`.",
        doc="lessons.md",
    )
    agent_timeout: Seconds = setting(1800, "Seconds that one agent run may take.")

    max_workers: Annotated[Positive, Field(le=256)] = setting(
        1, "How many issues are worked at once."
    )
    max_rounds: Positive = setting(5, "How many build rounds an issue gets before it blocks.")
    max_issue_tokens: Count = setting(
        0,
        "Tokens for one run of an issue, checked before each build and review. Over it, the "
        "issue blocks. 0 sets no limit.",
    )
    max_daily_tokens: Count = setting(
        0,
        "Tokens in any 24 hours, for all agent runs under this root and its projects. At the "
        "limit, the loop pauses. 0 sets no limit.",
    )
    max_issue_usd: Dollars = setting(
        0,
        "Dollars for one run of an issue, over all its builders. At the limit, the issue blocks. "
        "0 sets no limit.",
        doc="costs.md#budgets",
    )
    max_daily_usd: Dollars = setting(
        0,
        "Dollars in any 24 hours, for all agent runs under this root and its projects. At the "
        "limit, the loop pauses. 0 sets no limit.",
        doc="costs.md#budgets",
    )
    hours: HoursText | None = setting(
        None,
        "When work may start, in local time, such as `Mon-Fri 09:00-17:00`. `--hours` replaces it.",
        doc="commands.md#run",
    )

    proof: Annotated[Literal["required", "report", "off"], AnyCase] = setting(
        "required",
        "Whether the changed tests must fail without the change: `required`, `report` or `off`.",
        doc="evidence.md",
    )
    test_paths: list[Pattern] | None = setting(
        None,
        "gitignore-style patterns for the files that are tests. Without it, the usual names count.",
    )
    test_files_command: Text | None = setting(
        None,
        "Shell command that runs only `{files}`. The proof and the mutants then need no run of "
        "the whole suite.",
        per_project=True,
        doc="evidence.md#cost",
    )
    test_report: Glob | None = setting(
        None,
        "Glob, in the checkout, of the JUnit XML that `test_command` writes. pytest needs none.",
        per_project=True,
        doc="evidence.md#per-test-results",
    )
    mutants: Count = setting(
        12, "The most mutants tried on a change. 0 tries none.", doc="evidence.md#mutants"
    )
    mutant_seconds: Annotated[float, Field(ge=0, le=10_000_000)] = setting(
        300, "Seconds that all of a round's mutants may take.", doc="evidence.md#cost"
    )
    rehearse: bool = setting(
        True,
        "Test the loop's open pull requests merged together.",
        doc="evidence.md#the-rehearsal",
    )
    allow_lockfile_changes: bool = setting(
        False, "Let the builder change lockfiles and install packages.", doc="evidence.md#gates"
    )
    deny_paths: list[Pattern] = setting(
        [],
        "Further gitignore-style patterns that the builder may not change. `!pattern` lifts one.",
        doc="evidence.md#gates",
    )
    max_file_mb: Megabytes = setting(
        10,
        "A round that adds or changes a larger file goes back to the builder.",
        doc="evidence.md#what-a-round-may-hold",
    )
    max_changed_files: Positive = setting(
        2000,
        "A round that changes more files goes back to the builder.",
        doc="evidence.md#what-a-round-may-hold",
    )
    max_followups: Count = setting(
        3,
        "How many runs the loop may start by itself on an open pull request, for its CI, "
        "conflicts, review bots and failed rehearsals. 0 turns all follow-ups off.",
        doc="follow-ups.md",
    )
    review_bots: list[Login] = setting(
        [],
        "Bots, such as `linter[bot]`, whose line comments start a follow-up.",
        doc="follow-ups.md#review-bots",
    )
    max_open_prs: Count = setting(
        0,
        "With this many of its pull requests open or being built, the loop starts no new ticket. "
        "0 sets no limit.",
    )
    pr_labels: list[Label] = setting([], "Labels for each new pull request.", per_project=True)
    pr_reviewers: list[Login] = setting(
        [], "Who is asked to review each new pull request: a login or `org/team`.", per_project=True
    )
    sign_off: bool | None = setting(
        None,
        "Add `Signed-off-by` to commits. Without it, git's `format.signOff` in the clone decides.",
        per_project=True,
    )
    stack_dependencies: bool = setting(
        False,
        "Start an issue on top of its dependency's open pull request.",
        doc="follow-ups.md#stacks",
    )

    sandbox_commands: bool = setting(
        True,
        "Run the test, set-up and generate commands in the sandbox.",
        per_project=True,
        doc="sandbox.md",
    )
    sandbox_agents: bool = setting(True, "Run agents in the sandbox.")
    require_sandbox: bool = setting(False, "Refuse to start where no sandbox works.")
    sandbox_paths: list[Location] = setting([], "Further paths that the sandbox opens.")
    network_allow: list[HostText] | None = setting(
        None,
        "Hosts that sandboxed processes may reach, such as `example.org`, `*.example.org` or "
        "`localhost:5432`. Without it, the network is open.",
        doc="sandbox.md#a-closed-network",
    )
    pass_env: list[VariableName] = setting(
        [], "Further environment variables that agents and commands see."
    )

    token_command: Text | None = setting(
        None,
        "Shell command that prints the GitHub token. It runs at start-up, and again after a 401.",
        doc="github.md#token-and-host",
    )
    poll_seconds: Seconds = setting(10, "Seconds between polls.")
    github_write_seconds: Annotated[float, Field(ge=0, le=3600)] = setting(
        1.0, "The least number of seconds between two writes to GitHub."
    )
    review_query: Text = setting(
        "review-requested:@me",
        "The GitHub search that finds the pull requests to review.",
        doc="reviewer.md",
    )
    notify: list[Text] = setting(
        [],
        "Apprise URLs for notifications. `$NAME` reads one from the environment.",
        doc="setup.md#notifications",
    )
    crons_file: Text = setting(
        "config.json", "The file that holds the durable schedules.", doc="schedules.md"
    )
    worktree_dir: Location | None = setting(
        None,
        "The folder for the loop's git store and checkouts, outside the clone. Without it, "
        "`~/.loop-factory`.",
    )
    projects: ProjectEntries = setting(
        {}, "Settings for each clone under `projects/`, by its name."
    )
    version: Literal[1] = setting(1, "The version of this file's format.", per_project=True)
    json_schema: str | None = setting(
        None, "Where an editor finds `loop.schema.json`.", per_project=True, key="$schema"
    )

    @model_validator(mode="before")
    @classmethod
    def _resolve_agent_names(cls, values: Any) -> Any:
        return with_names_resolved(values) if isinstance(values, dict) else values

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        builders = [("agent", self.agent), *(("escalate_to", each) for each in self.escalate_to)]
        for key, builder in builders:
            if builder.is_bare_model:
                raise ValueError(
                    f"{key}: {builder.kind} only plans and reviews: "
                    "make it reader_agent or review_agent"
                )
        if self.ready_label.lower() == self.blocked_label.lower():
            raise ValueError("ready_label and blocked_label are the same: change one")
        if self.test_paths == []:
            raise ValueError(
                "test_paths: an empty list makes no file a test: list them, or leave it out"
            )
        if self.test_files_command and "{files}" not in self.test_files_command:
            raise ValueError("test_files_command: it needs {files}, where the test files go")
        return self

    @property
    def planner(self) -> AgentSpec:
        return self.reader_agent or self.agent

    @property
    def reviewer(self) -> AgentSpec:
        return self.review_agent or self.planner


PROJECT_KEYS = frozenset(
    field.alias or name
    for name, field in Settings.model_fields.items()
    if isinstance(field.json_schema_extra, dict) and field.json_schema_extra["per_project"]
)
