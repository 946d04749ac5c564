"""Tries whether git may push, without changing the remote.

The API cannot tell: it reports the role of the token's user, and nothing of an ssh key.
"""

import re
import tempfile
from pathlib import Path

from factory.model.checks import Check
from factory.model.issues import Remote, branch_for
from factory.text.plain import excerpt, one_line
from factory.workspace.git import Git, GitError

_BRANCH = branch_for(0)  # no issue has this number, so the branch is never in the way
_IDENTITY = {"user.name": "loop-factory", "user.email": "loop-factory@localhost"}
_NO_SIGN_IN = re.compile(r"authentication failed|could not read (username|password)", re.I)
_REFUSED = re.compile(
    r"error: 40[134]|repository.* not found|permission to \S+ denied"
    r"|permission denied \(|host key verification failed|read.only|archived",  # over ssh
    re.I,
)


def check_push(remote: Remote, seconds: float) -> Check:
    """A refusal is a FAIL. Any other failure, such as no answer within `seconds`, is a WARN."""
    config = dict(remote.config)
    error = _try_push(remote, seconds)
    # Another thread may have renewed the token meanwhile.
    if _NO_SIGN_IN.search(error) and (remote.renew_token() or config != remote.config):
        error = _try_push(remote, seconds)
    if not error:
        return Check("OK", "push", "a dry run to a loop/ branch is accepted")

    said = one_line(excerpt(error, 400))
    if _NO_SIGN_IN.search(error) or _REFUSED.search(error):
        fix = "give the token write access to Contents or, over ssh, use a key that may push"
        return Check("FAIL", "push", f"a dry run to a loop/ branch is refused: {said}", fix)
    fix = "check the network, and run loop doctor"
    return Check("WARN", "push", f"a dry run to a loop/ branch could not be made: {said}", fix)


def _try_push(remote: Remote, seconds: float) -> str:
    """Returns the error, or an empty string."""
    try:
        # An empty repo reaches the remote as the store does, without the clone's own settings.
        with tempfile.TemporaryDirectory(prefix="loop-push-") as folder:
            git = Git(Path(folder), {"GIT_DIR": folder}, _IDENTITY)
            git("init", "--quiet", "--bare", "--template=")
            commit = git("commit-tree", git("mktree", stdin=""), "-m", "A dry run")
            git = git.using({**remote.config, "remote.origin.url": remote.url})
            git("push", "--dry-run", "origin", f"{commit}:refs/heads/{_BRANCH}", timeout=seconds)
    except GitError as error:
        return error.stderr.strip() or str(error)
    except OSError as error:
        return str(error)
    return ""
