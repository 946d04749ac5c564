"""What the guard knows about particular programs.

Most functions take a command's words as `normalized` returns them, with the program's name first.
"""

import re
from collections.abc import Collection, Iterator
from itertools import dropwhile, pairwise, takewhile
from pathlib import Path

from factory.guard.shell import ASSIGNMENT

SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")

# Why a command is forbidden, as the agent reads it.
NO_PUSH = "the loop pushes and opens the pull request. Leave your changes in the worktree."
NO_INSTALL = (
    "installing packages is not allowed. "
    "Use what is installed, or say in your answer what is missing."
)
_NO_RELEASE = (
    "publishing and deploying are for a person. Say in your answer what should be released."
)
_NO_GITHUB = "the loop talks to GitHub itself. All that you need from there is in the prompt."
_NO_CREDENTIALS = "credentials are not for agents. Work without them."

# These patterns are matched against the start of a command, with its options left out.
_PUSHES = r"git (push|send-pack|http-push|send-email|(lfs|subtree) push|svn dcommit)"
_CALLS_GITHUB = r"gh|hub|glab"
_READS_CREDENTIALS = r"git credential\S*|security (find|dump)-\S+|secret-tool"
_RELEASES = (
    # Packages and images: `npm publish`, `docker push`
    r"(npm|pnpm|yarn( npm)?|bun|cargo|uv|poetry|pdm|hatch|flit|deno|lerna|changeset) (un)?publish"
    r"|twine upload|(gem|(docker|podman)( image|[ -]compose)?|helm|dotnet nuget|pod trunk) push"
    r"|gradlew?( \S+)* publish\w+"
    # Scripts and release tools: `npm run deploy:prod`, `make build deploy`
    r"|(npm|pnpm|yarn( workspace \S+)?|bun)( run)? (release|(deploy|publish)(:\S+)?)"
    r"|(make|just|mvnw?|gradlew?|cap)( \S+)* (deploy|publish|release:perform)"
    r"|(goreleaser|cargo|rake) release"
    r"|semantic-release|gh-pages|mkdocs gh-deploy|mix hex\.publish|(dart|flutter) pub publish"
    # Infrastructure and hosting: `terraform apply`, `fly deploy`
    r"|(terraform|tofu|pulumi|cdk) (apply|destroy|up|deploy)"
    r"|helm (install|upgrade|uninstall|rollback)"
    r"|kubectl (apply|create|delete|patch|replace|rollout|scale|set|exec)"
    r"|aws|gcloud|az|vercel|heroku"
    r"|(fly|flyctl|netlify|firebase|wrangler|serverless|sls|sam) (deploy|publish)"
)
_INSTALLS = (
    # JavaScript: `npm i left-pad`, `yarn` alone
    r"(npm|pnpm|yarn( workspace \S+| global)?|bun) "
    r"(install|i|it|ci|add|update|up|upgrade|remove|rm|uninstall|dlx)|npm audit fix|yarn$"
    # Python: `pip install`, `uv sync`
    r"|uvx|pipx (install|run)|(conda|mamba|micromamba)( env)? (create|update)"
    r"|pip (install|uninstall)|uv (add|remove|sync|pip (install|sync)|tool (install|run))"
    # Other package managers: `poetry add`, `go get`
    r"|(poetry|pdm|pipenv|pixi|rye|bundle|composer|gem|pod|deno) "
    r"(install|add|update|require|remove|sync)|bundle$"
    r"|cargo (add|install|update|remove)|go (get|install)|dotnet (add( \S+)? package|tool install)"
    r"|(dart|flutter) pub (add|upgrade|remove)|mix deps\.(get|update)"
    # The system's packages: `apt-get install`
    r"|(apt|apt-get|dnf|yum|apk|brew|conda|mamba|micromamba) (install|add|upgrade)"
)
_FORBIDDEN = {
    _PUSHES: NO_PUSH,
    _CALLS_GITHUB: _NO_GITHUB,
    _READS_CREDENTIALS: _NO_CREDENTIALS,
    _RELEASES: _NO_RELEASE,
    _INSTALLS: NO_INSTALL,
}
_READ_ONLY = (
    r"cat|cd|pwd|ls|tree|head|tail|nl|wc|grep|rg|find|sed|sort|uniq|cut|tr|diff|stat|file|jq"
    r"|echo|printf|true|test|\[+|which|for|done|fi|\}"
    r"|git (status|diff|log|show|grep|blame|ls-files|ls-tree|rev-parse|merge-base)"
    r"|git (annotate|shortlog|rev-list|describe|cat-file|diff-tree|show-ref|for-each-ref|name-rev)"
)

# Options that make a read-only command run a program or write a file.
_UNSAFE_OPTION = re.compile(
    r"git (-C [^-\s]\S* |-\S+ )*(-c |--config-env)"  # `git -c core.pager=a log`
    r"|git .* (-O|--output|--open-files)"  # `git diff --output=a`
    r"|rg.* --pre\b"  # `rg --pre a`
)
# `python3.12` or `vercel@latest`. The group is the name without the version.
_VERSIONED_NAME = re.compile(r"^(python|pip|[\w-]+(?=@))(?:[\d.]+|@\S+)$")
# The setting in `git -c alias.p=push p`.
_PUSH_ALIAS = re.compile(r"alias\.[^=]+=.*\bpush")
# `-i`, `-pi` or `--in-place`, for sed and perl.
_IN_PLACE_OPTION = re.compile(r"-[Enprz0]*i|--in-place")
# `--color`, whose value may be the next word, but not `--color=never`.
_OPTION_WITHOUT_VALUE = re.compile(r"-[^=]+")

_OPTIONS_WITH_A_VALUE = (
    "-C -c -n --git-dir --work-tree --prefix --cwd --dir --filter --workspace --directory --project"
)
_DOWNLOAD_OPTIONS = {"npx": ("-y", "--yes", "-p", "--package"), "uv": ("--with",)}
_OUTPUT_OPTIONS = {
    "dd": ["of"],
    "curl": ["-o", "--output"],
    "wget": ["-O", "-P"],
    "sort": ["-o"],
    "unzip": ["-d"],
}
_WRITE_EVERY_OPERAND = "tee touch mkdir rm rmdir unlink truncate shred chmod chown mv"

# A wrapper is a keyword or a program that runs the command after it.
_KEYWORDS = ("!", "{", "if", "then", "elif", "else", "while", "until", "do")
_BUILTINS = ("builtin", "command", "time")
_READ_ONLY_WRAPPERS = (*_KEYWORDS, *_BUILTINS, "env", "xargs", "timeout", "nice")
# Each wrapper, with those of its options that take a value.
_WRAPPERS = {
    **dict.fromkeys([*_KEYWORDS, *_BUILTINS, "function"], ""),
    **dict.fromkeys(["nohup", "setsid", "busybox", "bunx", "corepack"], ""),
    **dict.fromkeys(["poetry run", "pdm run", "pipenv run"], ""),
    **dict.fromkeys(["bundle exec", "npm exec", "pnpm exec", "yarn exec"], ""),
    "env": "-u -C --unset --chdir",
    "sudo": "-u -g -D --user",
    "doas": "-u",
    "exec": "-a",
    "nice": "-n",
    "watch": "-n",
    "stdbuf": "-i -o -e",
    "timeout": "-k -s",
    "flock": "-w -E",
    "xargs": "-I -n -P -L -d -a -s -E",
    "npx": "-p --package",
    "uv run": "-p --python --with --extra --group --package --project --directory",
}


def normalized(words: list[str]) -> list[str]:
    """Drops leading assignments, and the program's folder and version.

    `A=1 /usr/bin/python3.12 a.py` becomes `python a.py`.
    """
    words = list(dropwhile(ASSIGNMENT.fullmatch, words))
    if not words:
        return []
    name = Path(words[0]).name.lower()
    return [_VERSIONED_NAME.sub(r"\1", name), *words[1:]]


def without_options(words: list[str]) -> list[str]:
    return [word for word in words if not word.startswith("-")]


def wrapped_command(words: list[str]) -> list[str]:
    """Returns the command that this one starts, such as `ls` for `sudo ls`, or an empty list."""
    if words[0] == "find":
        from_exec = list(dropwhile(lambda word: word not in ("-exec", "-execdir", "-ok"), words))
        return list(takewhile(lambda word: word not in (";", "+"), from_exec[1:]))
    if words[0] == "python" and "-m" in words[:4]:
        return words[words.index("-m") + 1 :]
    if words[:3] == ["git", "submodule", "foreach"]:
        return _after_options(words[3:], ())
    if words[:2] in (["command", "-v"], ["command", "-V"]):
        return []

    wrapper = words[0] if words[0] in _WRAPPERS else " ".join(words[:2])
    if wrapper not in _WRAPPERS:
        return []
    arguments = words[len(wrapper.split()) :]
    command = _after_options(arguments, _WRAPPERS[wrapper].split())
    if wrapper in ("timeout", "flock", "function"):
        return command[1:]  # a duration, a lock file or a name comes first
    return command


def why_forbidden(words: list[str]) -> str | None:
    """Returns the reason that agents may not run the command, or None if they may."""
    program = words[0]
    own_words = words[: len(words) - len(wrapped_command(words))]
    if any(word.partition("=")[0] in _DOWNLOAD_OPTIONS.get(program, ()) for word in own_words):
        return NO_INSTALL
    if program == "git" and any(map(_PUSH_ALIAS.match, words)):
        return NO_PUSH
    if program in ("docker", "podman") and "build" in words and "--push" in words:
        return _NO_RELEASE
    if words[1:] in (["--version"], ["-v"]):
        return None

    for pattern, reason in _FORBIDDEN.items():
        # A pattern applies only to the programs that it names, and the others go uncompiled.
        if program in pattern and _starts_with(pattern, words):
            return reason
    return None


def is_read_only(words: list[str]) -> bool:
    """True if the command only reads, or only starts another one, which is checked separately."""
    if wrapped_command(words) and words[0] in _READ_ONLY_WRAPPERS:
        return True
    return _starts_with(_READ_ONLY, words) and not _UNSAFE_OPTION.match(" ".join(words))


def written_paths(words: list[str]) -> list[str]:
    """Returns the paths that the command would create, change or remove."""
    program = words[0]
    operands = without_options(words[1:])
    if program in _WRITE_EVERY_OPERAND.split():
        return operands
    if program in ("cp", "ln", "install", "rsync"):
        destination = operands[-1:] if len(operands) > 1 else []
        return _option_values(words, "-t", "--target-directory") or destination
    if program in ("sed", "perl") and any(map(_IN_PLACE_OPTION.match, words)):
        operands = [word for word in operands if word]  # macOS needs `sed -i ''`
        scripts = _option_values(words, "-e", "--expression") or operands[:1]
        return [word for word in operands if word not in scripts]
    if program == "git" and operands[:1] in (["rm"], ["mv"]):
        return operands[1:]
    if program == "find" and "-delete" in words:
        return list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words[1:]))
    return _option_values(words, *_OUTPUT_OPTIONS.get(program, []))


def _starts_with(pattern: str, words: list[str]) -> bool:
    """True if the pattern matches the program followed by any of its possible subcommands."""
    lines = []
    for position in _subcommand_positions(words):
        arguments = [word for word in words[position:] if not word.startswith(("-", "+"))]
        lines.append(" ".join([words[0], *arguments[:8]]))
    return any(re.match(f"(?:{pattern})(?: |$)", line) for line in lines or [words[0]])


def _subcommand_positions(words: list[str]) -> Iterator[int]:
    """Yields each index at which the subcommand may be.

    A word after an unknown option may be that option's value. All of git's options are known.
    """
    for position, (previous, word) in enumerate(pairwise(words), 1):
        if word.startswith(("-", "+")) or previous in _OPTIONS_WITH_A_VALUE.split():
            continue
        yield position
        is_certain = words[0] == "git" or word in ("run", "test", "exec")
        if is_certain or not _OPTION_WITHOUT_VALUE.fullmatch(previous):
            return


def _after_options(words: list[str], options_with_a_value: Collection[str]) -> list[str]:
    position = 0
    while position < len(words) and words[position].startswith("-"):
        position += 2 if words[position] in options_with_a_value else 1
    return words[position:]


def _option_values(words: list[str], *options: str) -> list[str]:
    """Returns the values given as `--option value`, then those given as `--option=value`."""
    values = [value for option, value in pairwise(words) if option in options]
    for word in words:
        option, equals, value = word.partition("=")
        if equals and option in options:
            values.append(value)
    return values
