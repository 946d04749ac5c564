"""What a run of claude has used: by its final event, or until then by its messages."""

from dataclasses import replace

from factory.agents.prices import priced
from factory.agents.stream import Json, as_amount, as_count, as_object, as_text
from factory.model.usage import Usage

# The keys of the token counts, in the order of `Usage`'s fields.
_MODEL_KEYS = ("inputTokens", "outputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")
_API_KEYS = (
    "input_tokens",
    "output_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
)
NO_MODEL = "<synthetic>"  # the model of a message that claude wrote itself, such as an error


def final_usage(result: Json) -> Usage:
    """Prefers `modelUsage`, because `usage` leaves out subagents."""
    cost = as_amount(result.get("total_cost_usd"))
    models = as_object(result.get("modelUsage"))
    parts = {model: _tokens(counts, _MODEL_KEYS) for model, counts in models.items()}
    parts = parts or {"": _tokens(result.get("usage"), _API_KEYS)}
    if cost is None:
        return sum((priced(tokens, model) for model, tokens in parts.items()), Usage())
    return sum(parts.values(), Usage(cost_usd=cost))


class MessageTally:
    """Counts each message once, though claude repeats its usage in several events.

    A thread is the id of the tool call that started a subagent, or "" for the main agent.
    """

    def __init__(self) -> None:
        self._messages: dict[str, tuple[str, Usage]] = {}  # the model and the tokens, by id
        self._latest: dict[str, str] = {}  # the id of each thread's latest message

    def __len__(self) -> int:
        return len(self._messages)

    @property
    def usage(self) -> Usage:
        return sum((priced(tokens, model) for model, tokens in self._messages.values()), Usage())

    def add_message(self, thread: str, message: Json, default_model: str) -> None:
        model = as_text(message.get("model")) or default_model
        if model == NO_MODEL:
            return
        key = as_text(message.get("id")) or f"unnamed {len(self)}"
        self._messages.setdefault(key, (model, Usage()))
        self._latest[thread] = key
        self.update_latest(thread, message.get("usage"))

    def update_latest(self, thread: str, counts: object) -> None:
        """Each count is the message's total so far, so the highest one holds."""
        if thread not in self._latest:
            return
        key = self._latest[thread]
        model, known = self._messages[key]
        new = _tokens(counts, _API_KEYS)
        highest = Usage(
            _higher(known.input, new.input),
            _higher(known.output, new.output),
            _higher(known.cache_write, new.cache_write),
            _higher(known.cache_read, new.cache_read),
        )
        self._messages[key] = (model, highest)

    def add_subagents_end(self, thread: str, report: Json, default_model: str) -> None:
        """A subagent's report has the usage of its last message, which may have had no event."""
        counts = report.get("usage")
        if thread in self._latest:
            _, latest = self._messages[self._latest[thread]]
            if replace(latest, output=0) == replace(_tokens(counts, _API_KEYS), output=0):
                self.update_latest(thread, counts)
                return
        message = {"id": thread, "model": report.get("resolvedModel"), "usage": counts}
        self.add_message(thread, message, default_model)


def _higher(*counts: int | None) -> int | None:
    return max((count for count in counts if count is not None), default=None)


def _tokens(counts: object, keys: tuple[str, ...]) -> Usage:
    input, output, cache_write, cache_read = (as_count(as_object(counts).get(key)) for key in keys)
    return Usage(input, output, cache_write, cache_read)
