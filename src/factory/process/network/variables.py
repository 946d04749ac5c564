"""The variables that send a child's programs to the proxy."""

import re

# Servers that the child starts are on its own loopback, which the proxy cannot reach.
_DIRECT = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
# A tool's own setting for the machine's proxy, which the child cannot reach.
_OTHER_PROXY = re.compile(r"(.*_)?(HTTPS?_?|ALL_|NO_?|PIP_|NPM_CONFIG_)PROXY", re.IGNORECASE)


def with_proxy(variables: dict[str, str], port: int) -> dict[str, str]:
    """Returns the variables, with this proxy in place of any other."""
    url = f"http://127.0.0.1:{port}"
    changed = {name: value for name, value in variables.items() if not _OTHER_PROXY.fullmatch(name)}
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
        changed[name] = changed[name.lower()] = url
    changed["NO_PROXY"] = changed["no_proxy"] = ",".join(_DIRECT)

    # Yarn 2 and later, Node's `fetch`, Maven and Gradle do not follow those by themselves.
    changed["YARN_HTTP_PROXY"] = changed["YARN_HTTPS_PROXY"] = url
    changed["NODE_USE_ENV_PROXY"] = "1"
    java = ["-Daether.connector.http.useSystemProperties=true"]
    for scheme in ("http", "https"):
        java += [f"-D{scheme}.proxyHost=127.0.0.1", f"-D{scheme}.proxyPort={port}"]
    for name in ("MAVEN_OPTS", "GRADLE_OPTS"):
        changed[name] = " ".join([changed.get(name, ""), *java]).strip()
    return changed
