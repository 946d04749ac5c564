"""Checks our requests and the stand-in's replies against GitHub's published schemas.

Otherwise the two could agree on a mistake.
"""

import json
from dataclasses import replace

from factory.model.issues import NewPart, PullText, Ref
from factory.text.markers import marked
from tests.tools import installed


def use_everything(fake_github, tracker, clone):
    fake_github.keep_replies = True
    fake_github.log.clear()
    fake_github.add_issue("A title", "A body", ["loop-ready"], assignees=["maintainer"])
    fake_github.block(1, fake_github.add_issue("Needed first"))
    fake_github.commit("loop/issue-1", {"new.txt": "text"})
    text = PullText("loop/issue-1", "main", "A title", "Closes #1")
    tracker.create_label("loop:fix-base", "What it is for")
    tracker.create_label("plain")
    tracker.thread(1)
    fake_github.add_ruleset(
        "*", creation=None, branch_name_pattern={"operator": "contains", "pattern": "loop"}
    )
    tracker.checks()
    tracker.refresh()
    tracker.approval(1)
    tracker.backlog(5)
    tracker.ensure_comment(2, "question-1", "Split it?")
    fake_github.comment(2, "Spam", by="stranger").minimized = True
    fake_github.issues[2].type = "Bug"
    [proposal] = tracker.approval(2).comments
    tracker.ensure_part(NewPart(2, proposal.id, proposal.at, "A part", "Its text", ("bug",)))
    fake_github.attachments_take_tokens = False
    tracker.screenshots(2, [fake_github.attach(b"no image")], clone)
    tracker.ensure_assigned(1)
    tracker.ensure_unassigned(1)
    tracker.ensure_label(1, "bug")
    tracker.ensure_no_label(1, "bug")
    for body, draft in (("First", False), ("Second", True)):
        tracker.ensure_comment(1, "blocked", body)
        pull = tracker.ensure_pull(1, replace(text, body=body, draft=draft))
    fake_github.review(
        pull.number, "CHANGES_REQUESTED", "Not so", comments=[("new.txt", 1, "Here")]
    )
    fake_github.review(pull.number, "PENDING", by="operator")
    for kind in ("job", "app", "status"):
        fake_github.check("loop/issue-1", kind, "failure", "A log", "A summary", kind)
    tracker.refresh()
    tracker.check_log(tracker.own_pulls()[1].failed_checks[0])
    tracker.rerun_failed(tracker.own_pulls()[1].failed_checks)
    use_the_conversation(fake_github, tracker, pull.number)
    tracker.open_work(trusted_only=True)
    tracker.inbox("author:@me", None, alone=False).refresh()
    fake_github.checks_api = False
    fake_github.tick()
    fake_github.check(fake_github.commit("loop/issue-1", {"new.txt": "more"}), "tests", "failure")
    tracker.refresh()
    fake_github.merge(pull.number)
    tracker.dependency(Ref(1))
    tracker.dependency(Ref(pull.number))
    tracker.refresh()


def use_the_conversation(fake_github, tracker, number):
    fake_github.pulls[number].reviews.pop()  # while one is pending, its writer cannot reply
    first = fake_github.line_comment(number, "new.txt", 1, "Here")
    for _ in range(2):
        fake_github.comment(number, marked("Twice", "answer"), by="operator")
    tracker.ensure_answer(number, "answer", "Twice")
    tracker.ensure_reply(number, f"line-{first.id}", "reply", "Twice")
    fake_github.reply(number, first, fake_github.thread(number, first)[-1][1], by="operator")
    tracker.ensure_reply(number, f"line-{first.id}", "reply", "Twice")
    fake_github.teams.add("core")
    tracker.request_review(number, ["maintainer", "acme/core"])
    fake_github.assign(number, "operator")
    fake_github.label(number, "loop:hands-off")
    tracker.follow_pull(number)
    tracker.hand_back(number)


def as_json_schema(node):
    """Turns OpenAPI 3.0's `nullable` into JSON Schema."""
    if node.get("nullable") is True:
        return {
            "anyOf": [
                {"type": "null"},
                {key: value for key, value in node.items() if key != "nullable"},
            ]
        }
    return node


def test_rest_requests_and_replies(fake_github, tracker, clone):
    from jsonschema import Draft4Validator

    from tests.standin.rest import ROUTES

    path = installed("@octokit/openapi/generated/api.github.com.json")
    spec = json.loads(path.read_bytes(), object_hook=as_json_schema)

    def resolve(node):
        if "$ref" not in node:
            return node
        section, name = node["$ref"].removeprefix("#/components/").split("/")
        return spec["components"][section][name]

    def validate(value, schema):
        Draft4Validator({"allOf": [schema], "components": spec["components"]}).validate(value)

    use_everything(fake_github, tracker, clone)
    requests = [
        request
        for request in fake_github.log.api
        if request.route and request.status not in (304, 403)
    ]
    assert {(r.method, r.route) for r in requests} == {(route[0], route[2]) for route in ROUTES}
    for request in requests:
        operation = spec["paths"][request.route][request.method.lower()]
        parameters = {p["name"]: p["schema"] for p in map(resolve, operation.get("parameters", []))}
        for name, value in request.query.items():
            validate(
                int(value) if parameters[name].get("type") == "integer" else value, parameters[name]
            )
        if request.body is not None:
            schema = operation["requestBody"]["content"]["application/json"]["schema"]
            validate(request.body, schema)
            assert all(f'"{name}":' in json.dumps(schema) for name in request.body), request
        reply = resolve(operation["responses"][str(request.status)])
        if request.status not in (204, 302):
            validate(request.reply, reply["content"]["application/json"]["schema"])


def test_graphql_queries_and_the_stand_ins_types(fake_github, tracker, clone):
    from graphql import build_client_schema, parse, validate

    from tests.standin.graph import SCHEMA

    published = json.loads(installed("@octokit/graphql-schema/schema.json").read_bytes())
    real = build_client_schema(published.get("data", published), assume_valid=True)
    use_everything(fake_github, tracker, clone)
    queries = {request.body["query"] for request in fake_github.log if request.path == "/graphql"}
    assert [validate(real, parse(query)) for query in queries] == [[], []]
    for name, ours in SCHEMA.type_map.items():
        fields = {} if name.startswith("__") else getattr(ours, "fields", {})
        for field_name, field in fields.items():
            theirs = real.type_map[name].fields[field_name]
            assert str(field.type) == str(theirs.type), f"{name}.{field_name}"
            for argument, value in getattr(field, "args", {}).items():
                assert str(value.type) == str(theirs.args[argument].type), (
                    f"{name}.{field_name}({argument})"
                )
