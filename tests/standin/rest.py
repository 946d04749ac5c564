"""The REST endpoints, each under the path that GitHub's OpenAPI description gives it."""

import math
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import unquote, urlencode

from tests.standin import shapes
from tests.standin.records import Refused, Request, User

REPO = "/repos/{owner}/{repo}"
ISSUE = REPO + "/issues/{issue_number}"
ROUTES = []
_UNLISTED_EVENTS = ("edited", "renamed")  # GitHub lists the second, but the loop does not use it


def route(method, template, status=200):
    """Registers the decorated function as the handler of a path such as `/labels/{name}`."""

    def register(handler):
        pattern = re.compile(re.sub(r"{(\w+)}", _path_parameter, template))
        ROUTES.append((method, pattern, template, status, handler))
        return handler

    return register


def _path_parameter(match):
    name = match[1]
    if name == "branch":
        return f"(?P<{name}>.+)"
    is_number = "_" in name  # as in issue_number and job_id
    return rf"(?P<{name}>\d+)" if is_number else f"(?P<{name}>[^/]+)"


def answer(fake_github, user, request, headers):
    """Returns the status and the body of the reply."""
    for method, pattern, template, status, handler in ROUTES:
        match = pattern.fullmatch(request.path) if method == request.method else None
        if not match:
            continue
        request.route = template
        parts = {name: unquote(value) for name, value in match.groupdict().items()}
        call = Call(user, request, headers, parts)

        is_other_repo = call.repo and call.repo.lower() != fake_github.repo.lower()
        if is_other_repo and (template != ISSUE or request.write):
            break
        if request.write and not user.writes and "comments" not in template:
            raise Refused(403, "Must have push access to repository")
        with fake_github.lock:
            return status, handler(fake_github, call)
    raise Refused(404, "Not Found")


@dataclass
class Call:
    """One request, as its handler sees it."""

    user: User
    request: Request
    headers: dict  # of the reply
    parts: dict

    @property
    def repo(self):
        return "owner" in self.parts and f"{self.parts['owner']}/{self.parts['repo']}"

    def item(self, fake_github):
        item = found(fake_github.find(int(self.parts["issue_number"]), self.repo))
        if item.deleted:
            raise Refused(410, "This issue was deleted")
        return item

    def text(self, field, limit=65536):
        value = self.request.body.get(field)
        if value and len(value) > limit:
            raise _invalid(f"{field} is too long (maximum is {limit} characters)")
        return value

    def rendered(self, fake_github, shape):
        return shapes.as_html(fake_github, shape) if ".html+" in self.request.accept else shape

    def page(self, fake_github, items, shape):
        query = self.request.query
        size = min(int(query.get("per_page", 30)), 100)
        page = int(query.get("page", 1))
        last = math.ceil(len(items) / size)

        links = {}
        if page > 1:
            links["prev"] = page - 1
        if page < last:
            links |= {"next": page + 1, "last": last}
        if links:
            url = fake_github.api + self.request.path
            self.headers["Link"] = ", ".join(
                f'<{url}?{urlencode(query | {"page": number})}>; rel="{rel}"'
                for rel, number in links.items()
            )
        return [shape(fake_github, item) for item in items[(page - 1) * size : page * size]]

    def listed(self, items):
        query = self.request.query
        items = [
            item
            for item in items
            if query.get("state", "open") in ("all", item.state) and not item.deleted
        ]
        order = query.get("sort", "created")
        return sorted(
            items,
            key=lambda i: (getattr(i, order), i.number),
            reverse=query.get("direction") != "asc",
        )


def found(value):
    """Returns `value`, or answers 404 if there is none."""
    if not value:
        raise Refused(404, "Not Found")
    return value


def first_found(matches):
    return found(next(matches, None))


def _invalid(message):
    return Refused(
        422, "Validation Failed", {"resource": "PullRequest", "code": "custom", "message": message}
    )


@route("GET", "/user")
def get_user(fake_github, call):
    if call.user.bot:
        raise Refused(403, "Resource not accessible by integration")
    return shapes.profile(fake_github, call.user.login)


@route("GET", REPO)
def get_repository(fake_github, call):
    found(call.user.permission != "none" or not fake_github.private)
    return shapes.repository(fake_github, call.user)


@route("GET", REPO + "/branches/{branch}")
def get_branch(fake_github, call):
    found(fake_github.tip(call.parts["branch"]))
    return shapes.branch(fake_github, call.parts["branch"])


@route("GET", REPO + "/rules/branches/{branch}")
def list_branch_rules(fake_github, call):
    found(fake_github.rulesets is not None)
    rules = [
        {"type": kind, "ruleset_id": ruleset.id} | ({"parameters": given} if given else {})
        for ruleset in fake_github.rulesets
        if fnmatchcase(call.parts["branch"], ruleset.branches)
        for kind, given in ruleset.rules.items()
    ]
    source = {"ruleset_source_type": "Repository", "ruleset_source": fake_github.repo}
    return call.page(fake_github, rules, lambda _, rule: rule | source)


@route("GET", REPO + "/rulesets/{ruleset_id}")
def get_ruleset(fake_github, call):
    wanted = int(call.parts["ruleset_id"])
    ruleset = first_found(each for each in fake_github.rulesets if each.id == wanted)
    return {
        "id": ruleset.id,
        "name": "A ruleset",
        "source": fake_github.repo,
        "enforcement": "active",
        "current_user_can_bypass": "always" if call.user.login in ruleset.bypass else "never",
    }


@route("GET", REPO + "/collaborators/{username}/permission")
def get_permission(fake_github, call):
    login = call.parts["username"].lower()
    user = first_found(user for user in fake_github.users.values() if user.login.lower() == login)
    legacy = {"maintain": "write", "triage": "read"}.get(user.permission, user.permission)
    role = {"role_name": user.permission}
    return {"permission": legacy, **role, "user": shapes.user(fake_github, user.login) | role}


@route("GET", REPO + "/labels")
def list_labels(fake_github, call):
    return call.page(fake_github, list(fake_github.labels.values()), shapes.label)


@route("POST", REPO + "/labels", 201)
def create_label(fake_github, call):
    name = call.text("name", 50)
    if name.lower() in fake_github.labels:
        raise Refused(
            422,
            "Validation Failed",
            {"resource": "Label", "code": "already_exists", "field": "name"},
        )
    if not re.fullmatch("[0-9a-fA-F]{6}", call.request.body.get("color", "")):
        raise Refused(
            422, "Validation Failed", {"resource": "Label", "code": "invalid", "field": "color"}
        )
    call.text("description", 100)
    fake_github.labels[name.lower()] = name
    return shapes.label(fake_github, name)


@route("GET", REPO + "/issues")
def list_issues(fake_github, call):
    items = [
        fake_github.stale.get(item.number, item)
        for item in (*fake_github.issues.values(), *fake_github.pulls.values())
    ]
    if names := call.request.query.get("labels"):
        wanted = {fake_github.labels.get(name.strip().lower()) for name in names.split(",")}
        items = [item for item in items if wanted <= item.labels]
    if since := call.request.query.get("since"):
        items = [item for item in items if shapes.stamp(item.updated) >= since]
    return call.page(fake_github, call.listed(items), shapes.issue)


@route("GET", ISSUE)
def get_issue(fake_github, call):
    return call.rendered(fake_github, shapes.issue(fake_github, call.item(fake_github)))


@route("POST", REPO + "/issues", 201)
def add_issue(fake_github, call):
    labels = call.request.body.get("labels", [])
    number = fake_github.add_issue(
        call.text("title", 256), call.text("body"), labels, by=call.user.login
    )
    return shapes.issue(fake_github, fake_github.issues[number])


@route("GET", ISSUE + "/sub_issues")
def list_sub_issues(fake_github, call):
    found(fake_github.sub_issues_api)
    return call.page(fake_github, call.item(fake_github).sub_issues, shapes.issue)


@route("POST", ISSUE + "/sub_issues", 201)
def add_sub_issue(fake_github, call):
    found(fake_github.sub_issues_api)
    wanted = call.request.body["sub_issue_id"]
    issues = fake_github.issues.values()
    child = first_found(item for item in issues if shapes.issue(fake_github, item)["id"] == wanted)
    if any(child in parent.sub_issues for parent in fake_github.issues.values()):
        raise Refused(
            422, "Issue may not contain duplicate sub-issues and Sub issue may only have one parent"
        )
    fake_github.add_sub_issue(call.item(fake_github).number, child.number)
    return get_issue(fake_github, call)


@route("GET", ISSUE + "/dependencies/blocked_by")
def list_blockers(fake_github, call):
    found(fake_github.dependencies_api)
    return call.page(fake_github, call.item(fake_github).blocked_by, shapes.issue)


@route("POST", ISSUE + "/assignees", 201)
def add_assignees(fake_github, call):
    wanted = {login.lower() for login in call.request.body["assignees"]}
    able = [
        user.login
        for user in fake_github.users.values()
        if user.login.lower() in wanted and user.writes and not user.bot
    ]
    fake_github.assign(call.item(fake_github).number, *able, by=call.user.login)
    return get_issue(fake_github, call)


@route("DELETE", ISSUE + "/assignees")
def remove_assignees(fake_github, call):
    item = call.item(fake_github)
    unwanted = {login.lower() for login in call.request.body["assignees"]}
    fake_github.unassign(
        item.number, *[login for login in item.assignees if login.lower() in unwanted]
    )
    return get_issue(fake_github, call)


@route("POST", ISSUE + "/labels")
def add_labels(fake_github, call):
    if any(len(name) > 50 for name in call.request.body["labels"]):
        error = {"resource": "Label", "code": "invalid", "field": "name"}
        raise Refused(422, "Validation Failed", error)
    fake_github.label(
        call.item(fake_github).number, *call.request.body["labels"], by=call.user.login
    )
    return shapes.labels(fake_github, call.item(fake_github))


@route("DELETE", ISSUE + "/labels/{name}")
def remove_label(fake_github, call):
    item = call.item(fake_github)
    if fake_github.labels.get(call.parts["name"].lower()) not in item.labels:
        raise Refused(404, "Label does not exist")
    fake_github.unlabel(item.number, call.parts["name"])
    return shapes.labels(fake_github, item)


@route("GET", ISSUE + "/comments")
def list_comments(fake_github, call):
    item = call.item(fake_github)
    return call.page(
        fake_github,
        item.comments,
        lambda fake_github, comment: call.rendered(
            fake_github, shapes.comment(fake_github, item, comment)
        ),
    )


@route("POST", ISSUE + "/comments", 201)
def add_comment(fake_github, call):
    item = call.item(fake_github)
    return shapes.comment(
        fake_github, item, fake_github.comment(item.number, call.text("body"), by=call.user.login)
    )


@route("PATCH", REPO + "/issues/comments/{comment_id}")
def edit_comment(fake_github, call):
    for item in (*fake_github.issues.values(), *fake_github.pulls.values()):
        for comment in item.comments:
            if comment.id == int(call.parts["comment_id"]):
                fake_github.edit_comment(item.number, comment, call.text("body"))
                return shapes.comment(fake_github, item, comment)
    raise Refused(404, "Not Found")


@route("DELETE", REPO + "/issues/comments/{comment_id}", 204)
def delete_comment(fake_github, call):
    wanted = int(call.parts["comment_id"])
    items = (*fake_github.issues.values(), *fake_github.pulls.values())
    pairs = ((item.number, each) for item in items for each in item.comments if each.id == wanted)
    fake_github.delete_comment(*first_found(pairs))


@route("GET", ISSUE + "/events")
def list_events(fake_github, call):
    events = [each for each in call.item(fake_github).events if each.kind not in _UNLISTED_EVENTS]
    return call.page(fake_github, events, shapes.event)


@route("GET", REPO + "/pulls")
def list_pulls(fake_github, call):
    query = call.request.query
    pulls = fake_github.pulls.values()
    owner, colon, head = query.get("head", "").partition(":")
    if colon:  # GitHub ignores a head that names no owner
        pulls = [
            pull
            for pull in pulls
            if pull.head == head and owner.lower() == fake_github.repo.split("/")[0].lower()
        ]
    return call.page(
        fake_github,
        call.listed(p for p in pulls if query.get("base", p.base) == p.base),
        shapes.pull,
    )


@route("POST", REPO + "/pulls", 201)
def add_pull(fake_github, call):
    given = call.request.body
    head = given["head"].rpartition(":")[2]
    base = given["base"]
    draft = given.get("draft", False)
    for field, branch in (("base", base), ("head", head)):
        if not fake_github.tip(branch):
            raise Refused(
                422,
                "Validation Failed",
                {"resource": "PullRequest", "field": field, "code": "invalid"},
            )
    if any(
        (pull.head, pull.base, pull.state) == (head, base, "open")
        for pull in fake_github.pulls.values()
    ):
        raise _invalid(
            f"A pull request already exists for {fake_github.repo.split('/')[0]}:{head}."
        )
    if not fake_github.git("rev-list", "-1", f"refs/heads/{base}..refs/heads/{head}"):
        raise _invalid(f"No commits between {base} and {head}")
    if draft and not fake_github.drafts:
        raise _invalid("Draft pull requests are not supported in this repository.")
    number = fake_github.add_pull(
        head, base, call.text("title", 256), call.text("body"), call.user.login, draft
    )
    return shapes.full_pull(fake_github, fake_github.pulls[number])


@route("GET", REPO + "/pulls/{pull_number}")
def get_pull(fake_github, call):
    return shapes.full_pull(
        fake_github, found(fake_github.pulls.get(int(call.parts["pull_number"])))
    )


@route("PATCH", REPO + "/pulls/{pull_number}")
def edit_pull(fake_github, call):
    pull = found(fake_github.pulls.get(int(call.parts["pull_number"])))
    fake_github.edit(pull.number, call.text("title", 256), call.text("body"), by=call.user.login)
    base = call.request.body.get("base", pull.base)
    if base != pull.base and (pull.state != "open" or not fake_github.tip(base)):
        raise _invalid(
            "Cannot change the base branch of a closed pull request, or to one that was not found."
        )
    fake_github.retarget(pull.number, base)
    return get_pull(fake_github, call)
