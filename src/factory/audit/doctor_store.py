"""Looks for damage in the loop's git store. It only reads, so a loop may run beside it."""

from collections.abc import Iterator

from factory.config.load import Config
from factory.model.checks import Check
from factory.text.plain import one_line
from factory.workspace.store import Store

_SUBJECT = "git store"


def store_checks(config: Config) -> Iterator[Check]:
    """Yields nothing before the first run, which makes the store."""
    store = Store(config, {}, lambda _: None)
    if not store.path.exists():
        return

    if damage := store.find_damage():
        message = f"{store.path} is damaged ({one_line(damage, 300)})"
        fix = "none is needed, as the next run sets it aside and makes it again"
        yield Check("WARN", _SUBJECT, message, fix)
    elif indexes := store.empty_indexes():
        message = f"the index {indexes[0]} is damaged (it is empty)"
        fix = "none is needed, as the next run of that issue makes it again"
        yield Check("WARN", _SUBJECT, message, fix)
    else:
        yield Check("OK", _SUBJECT, str(store.path))
