"""What `doctor` says about `network_allow`, beyond the self-test that start-up makes too."""

from collections.abc import Iterator

from factory.config.settings import Settings
from factory.model.checks import Check


def network_checks(settings: Settings, *, is_public: bool) -> Iterator[Check]:
    if settings.network_allow is not None:
        listed = ", ".join(settings.network_allow) or "no host is listed"
        always = "agents also reach their model, and setup_command the package registries"
        yield Check("OK", "network_allow", f"{listed}; {always}")
    elif is_public:
        risk = "it is open, so text from a stranger could make an agent send out what it can read"
        fix = 'add "network_allow": [] to loop.json; the log then names each host that is refused'
        yield Check("WARN", "network", risk, fix)
