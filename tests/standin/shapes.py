"""Records as REST replies, with every field that GitHub's schema requires."""

import time
import zlib
from dataclasses import replace
from urllib.parse import quote

from tests.standin.records import Pull

_USER_URLS = """
    avatar events followers following gists organizations received_events repos starred
    subscriptions
"""
_REPO_URLS = """
    archive assignees blobs branches collaborators comments commits compare contents contributors
    deployments downloads events forks git_commits git_refs git_tags hooks issue_comment
    issue_events issues keys labels languages merges milestones notifications pulls releases
    stargazers statuses subscribers subscription tags teams trees git ssh svn
"""
_REPO_COUNTS = """
    forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count
    network_count subscribers_count
"""
_PULL_LINKS = "comments commits statuses html issue review_comments review_comment self"


def stamp(seconds):
    return None if seconds is None else time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _urls(url, names):
    return {f"{name}_url": f"{url}/{name}" for name in names.split()}


def _identity(kind, name, url):
    number = name if isinstance(name, int) else zlib.crc32(name.encode())
    return {"id": number, "node_id": f"{kind}_{number}", "url": url}


def user(fake_github, login):
    url = f"{fake_github.api}/users/{quote(login)}"
    return {
        **_identity("U", login, url),
        **_urls(url, _USER_URLS),
        "login": login,
        "type": "Bot" if login.endswith("[bot]") else "User",
        "html_url": f"{fake_github.web}/{quote(login)}",
        "gravatar_id": "",
        "site_admin": False,
    }


def profile(fake_github, login):
    return {
        **user(fake_github, login),
        **dict.fromkeys(("bio", "blog", "company", "email", "hireable", "location", "name")),
        **dict.fromkeys(("followers", "following", "public_gists", "public_repos"), 0),
        **dict.fromkeys(("created_at", "updated_at"), stamp(0)),
    }


def repository(fake_github, viewer=None):
    owner, name = fake_github.repo.split("/")
    url = f"{fake_github.api}/repos/{fake_github.repo}"
    shape = {
        **_identity("R", fake_github.repo, url),
        **_urls(url, _REPO_URLS),
        **dict.fromkeys(_REPO_COUNTS.split(), 0),
        **dict.fromkeys(("description", "homepage", "language", "mirror_url", "license")),
        **dict.fromkeys(
            ("fork", "disabled", "has_projects", "has_wiki", "has_pages", "has_discussions"), False
        ),
        **dict.fromkeys(("created_at", "updated_at", "pushed_at"), stamp(0)),
        "name": name,
        "full_name": fake_github.repo,
        "owner": user(fake_github, owner),
        "private": fake_github.private,
        "archived": fake_github.archived,
        "has_issues": True,
        "has_downloads": False,
        "default_branch": "main",
        "html_url": f"{fake_github.web}/{fake_github.repo}",
        "clone_url": fake_github.url,
    }
    if viewer:
        writes = viewer.writes and not viewer.bot  # an app's token shows none, whatever it may do
        shape["permissions"] = {
            "admin": viewer.permission == "admin",
            "push": writes,
            "pull": not viewer.bot,
        }
    return shape


def label(fake_github, name):
    identity = _identity(
        "LA", name, f"{fake_github.api}/repos/{fake_github.repo}/labels/{quote(name)}"
    )
    unset = dict.fromkeys(("description", "archived_at", "archived_by"))
    return {**identity, **unset, "name": name, "color": "ededed", "default": False}


def labels(fake_github, item):
    return [label(fake_github, name) | {"description": ""} for name in sorted(item.labels)]


def page_of(fake_github, item):
    kind = "pull" if isinstance(item, Pull) else "issues"
    return f"{fake_github.web}/{item.repo}/{kind}/{item.number}"


def _item(fake_github, item):
    assignees = [user(fake_github, login) for login in sorted(item.assignees)]
    return {
        "number": item.number,
        "title": item.title,
        "body": item.body or None,
        "state": item.state,
        "user": user(fake_github, item.by),
        "labels": labels(fake_github, item),
        "assignee": assignees[0] if assignees else None,
        "assignees": assignees,
        "html_url": page_of(fake_github, item),
        "created_at": stamp(item.created),
        "updated_at": stamp(item.updated),
        "closed_at": stamp(item.closed) if item.state == "closed" else None,
        "comments": len(item.comments),
        "author_association": "NONE",
        "milestone": None,
        "locked": False,
    }


def issue(fake_github, item):
    url = f"{fake_github.api}/repos/{item.repo}/issues/{item.number}"
    shape = (
        _identity("I", f"{item.repo}#{item.number}", url)
        | _urls(url, "comments events labels")
        | _item(fake_github, item)
    )
    shape |= {
        "repository_url": f"{fake_github.api}/repos/{item.repo}",
        "state_reason": item.state_reason,
    }
    if isinstance(item, Pull):
        shape["pull_request"] = {
            "url": url,
            "merged_at": stamp(item.merged_at),
            **_urls(url, "diff html patch"),
        }
    elif fake_github.dependencies_api:
        shape["issue_dependencies_summary"] = {
            "blocked_by": sum(blocker.state == "open" for blocker in item.blocked_by),
            "total_blocked_by": len(item.blocked_by),
            "blocking": 0,
            "total_blocking": 0,
        }
    if fake_github.sub_issues_api and not isinstance(item, Pull):
        total = len(item.sub_issues)
        done = sum(child.state == "closed" for child in item.sub_issues)
        shape["sub_issues_summary"] = {
            "total": total,
            "completed": done,
            "percent_completed": 100 * done // (total or 1),
        }
        shape["type"] = item.type and {
            "id": 1,
            "node_id": "IT_1",
            "name": item.type,
            "description": None,
        }
    return shape


def pull(fake_github, item):
    def end(branch, sha):
        fork, _, branch = branch.rpartition(":")
        owner, name = fake_github.repo.split("/")
        owner = fork or owner
        repo = repository(fake_github) | {
            "full_name": f"{owner}/{name}",
            "owner": user(fake_github, owner),
            "fork": bool(fork),
        }
        return {
            "label": f"{owner}:{branch}",
            "ref": branch,
            "sha": sha,
            "repo": repo,
            "user": user(fake_github, owner),
        }

    url = f"{fake_github.api}/repos/{fake_github.repo}/pulls/{item.number}"
    return {
        **_identity("PR", item.number, url),
        **_urls(url, "comments commits diff issue patch review_comment review_comments statuses"),
        **{name: value for name, value in _item(fake_github, item).items() if name != "comments"},
        "_links": {name: {"href": url} for name in _PULL_LINKS.split()},
        "head": end(item.head, item.head_sha),
        "base": end(item.base, item.base_sha),
        "draft": item.draft,
        "merged_at": stamp(item.merged_at),
        "merge_commit_sha": item.merge_commit,
        "auto_merge": None,
    }


def full_pull(fake_github, item):
    return {
        **pull(fake_github, item),
        **dict.fromkeys(("additions", "deletions", "changed_files", "commits"), 0),
        "comments": len(item.comments),
        "review_comments": sum(
            len(review.comments) for review in item.reviews if review.state != "PENDING"
        ),
        "merged": item.merged_at is not None,
        "merged_by": None,
        "mergeable": None,
        "mergeable_state": "unknown",
        "maintainer_can_modify": False,
    }


def comment(fake_github, item, record):
    return {
        **_identity(
            "IC", record.id, f"{fake_github.api}/repos/{item.repo}/issues/comments/{record.id}"
        ),
        "body": record.body,
        "user": user(fake_github, record.by),
        "html_url": f"{page_of(fake_github, item)}#issuecomment-{record.id}",
        "issue_url": f"{fake_github.api}/repos/{item.repo}/issues/{item.number}",
        "created_at": stamp(record.created),
        "updated_at": stamp(record.updated),
        "minimized": {"reason": "spam"} if record.minimized else None,
    }


def as_html(fake_github, shape):
    """Returns GitHub's HTML form of a text. Only images are rendered, each with a signed URL."""
    names = [name for name in fake_github.attachments if name in (shape["body"] or "")]
    images = "".join(
        f'<img src="{fake_github.web}/storage/user/1/files/{name}?signature=ok" alt="">'
        for name in names
    )
    return {key: value for key, value in shape.items() if key != "body"} | {"body_html": images}


def branch(fake_github, name):
    url, sha = f"{fake_github.api}/repos/{fake_github.repo}/branches/{name}", fake_github.tip(name)
    people = dict.fromkeys(("author", "committer"))
    detail = {
        **people,
        "url": url,
        "message": "",
        "comment_count": 0,
        "tree": {"sha": sha, "url": url},
    }
    commit = {
        **people,
        **_urls(url, "html comments"),
        "url": url,
        "sha": sha,
        "node_id": f"C_{sha}",
        "parents": [],
    }
    return {
        "name": name,
        "commit": commit | {"commit": detail},
        "_links": {"html": url, "self": url},
        "protected": False,
        "protection": {},
        "protection_url": f"{url}/protection",
    }


def _review_fields(fake_github, item, kind, number, by):
    url = f"{fake_github.api}/repos/{fake_github.repo}/pulls/{item.number}"
    return {
        **_identity(kind, number, url),
        "user": user(fake_github, by),
        "author_association": "NONE",
        "html_url": page_of(fake_github, item),
        "pull_request_url": url,
        "_links": {name: {"href": url} for name in ("self", "html", "pull_request")},
    }


def review(fake_github, item, given):
    shape = _review_fields(fake_github, item, "PRR", given.id, given.by)
    shape |= {"body": given.body, "state": given.state, "commit_id": given.commit}
    if given.state != "PENDING":
        shape["submitted_at"] = stamp(given.at)
    return shape


def line_comment(fake_github, item, given, record):
    return {
        **_review_fields(fake_github, item, "PRRC", record.id, given.by),
        **dict.fromkeys(("commit_id", "original_commit_id"), given.commit),
        **({"in_reply_to_id": record.reply_to} if record.reply_to else {}),
        "created_at": stamp(given.at),
        "updated_at": stamp(record.updated or given.at),
        **dict.fromkeys(("line", "original_line"), record.line),
        "pull_request_review_id": given.id if given.state else None,
        "diff_hunk": f"@@ -0,0 +{record.line} @@\n+line {record.line} of {record.path}",
        "path": record.path,
        "body": record.body,
    }


def event(fake_github, record):
    shape = {
        **_identity("E", record.id, fake_github.api),
        **dict.fromkeys(("commit_id", "commit_url", "performed_via_github_app")),
        "event": record.kind,
        "actor": user(fake_github, record.by),
        "created_at": stamp(record.at),
    }
    if record.kind == "labeled":
        shape["label"] = {"name": record.label, "color": "ededed"}
    elif record.kind == "assigned":
        shape |= {"assignee": user(fake_github, record.label), "assigner": shape["actor"]}
    elif record.kind == "review_requested":
        shape["review_requester"] = shape["actor"]
        if "/" in record.label:
            shape["requested_team"] = _team(fake_github, record.label.partition("/")[2])
        else:
            shape["requested_reviewer"] = user(fake_github, record.label)
    return shape


def _team(fake_github, slug):
    return {
        **_identity("T", slug, fake_github.api),
        **_urls(fake_github.api, "html members repositories"),
        **dict.fromkeys(("description", "parent")),
        "name": slug,
        "slug": slug,
        "permission": "push",
        "type": "organization",
    }


def _run_fields(fake_github, kind, check):
    url = f"{fake_github.api}/repos/{fake_github.repo}/{kind}/{check.id}"
    return {
        **_identity(kind, check.id, url),
        **dict.fromkeys(("created_at", "updated_at", "started_at"), stamp(check.at)),
        "name": check.name,
        "head_sha": check.commit,
        "html_url": url,
        "status": "completed" if check.conclusion else "in_progress",
        "conclusion": check.conclusion,
        "completed_at": stamp(check.at + 1) if check.conclusion else None,
    }


def check_run(fake_github, check):
    slug = "github-actions" if check.kind == "job" else "other-ci"
    app = {
        **_identity("A", slug, fake_github.web),
        **_urls(fake_github.web, "external html"),
        **dict.fromkeys(("slug", "name", "description"), slug),
        **dict.fromkeys(("created_at", "updated_at"), stamp(0)),
        "owner": user(fake_github, slug),
        "permissions": {},
        "events": [],
    }
    output = {"title": None, "summary": check.summary or None, "text": None, "annotations_count": 0}
    return {
        **_run_fields(fake_github, "check-runs", check),
        **dict.fromkeys(("details_url", "external_id", "check_suite")),
        "output": output | _urls(fake_github.api, "annotations"),
        "app": app,
        "pull_requests": [],
    }


def workflow_run(fake_github, jobs):
    conclusions = {job.conclusion for job in jobs}
    if None in conclusions:
        conclusion = None
    elif conclusions & {"failure", "timed_out"}:
        conclusion = "failure"
    elif "cancelled" in conclusions:
        conclusion = "cancelled"
    else:
        conclusion = "success"
    run = fake_github.runs[jobs[0].commit]
    whole = replace(jobs[0], id=run.id, name="CI", conclusion=conclusion)
    return {
        **_run_fields(fake_github, "actions/runs", whole),
        "run_attempt": run.attempt,
        **_urls(fake_github.api, "jobs logs check_suite cancel rerun artifacts workflow"),
        **dict.fromkeys(("head_branch", "head_commit", "pull_requests")),
        **dict.fromkeys(("repository", "head_repository"), repository(fake_github)),
        **dict.fromkeys(("run_number", "workflow_id"), 1),
        "display_title": "CI",
        "event": "pull_request",
        "path": ".github/workflows/ci.yml",
    }


def job(fake_github, check):
    return {
        **_run_fields(fake_github, "actions/jobs", check),
        **_urls(fake_github.api, "run check_run"),
        **dict.fromkeys(
            ("head_branch", "runner_id", "runner_name", "runner_group_id", "runner_group_name")
        ),
        "run_id": fake_github.runs[check.commit].id,
        "run_attempt": check.attempt,
        "workflow_name": "CI",
        "labels": [],
    }


def status(fake_github, check):
    return {
        **_identity("SC", check.id, fake_github.api),
        **dict.fromkeys(("target_url", "avatar_url")),
        **dict.fromkeys(("created_at", "updated_at"), stamp(0)),
        "context": check.name,
        "state": check.conclusion or "pending",
        "description": check.summary or None,
    }
