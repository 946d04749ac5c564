"""Prices tokens from the table that genai-prices ships. It never uses the network."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import lru_cache

from factory.model.usage import Usage

# Rates are read off a request of this size. The surcharge for a long prompt is left out, because
# a run's total does not tell how long each prompt was.
_SAMPLE_TOKENS = 1000
# Each kind of token, in the order of `Usage`'s fields. The table's input includes cached tokens.
_SAMPLES = (
    ("input_tokens",),
    ("output_tokens",),
    ("input_tokens", "cache_write_tokens"),
    ("input_tokens", "cache_read_tokens"),
)


def priced(usage: Usage, model: str) -> Usage:
    """Adds an estimated cost, if the usage has tokens but no cost and the table has the model."""
    if usage.cost_usd is not None or usage.tokens is None:
        return usage
    rates = _rates(model)
    if rates is None:
        return usage
    counts = (usage.input, usage.output, usage.cache_write, usage.cache_read)
    cost = sum(rate * (count or 0) for rate, count in zip(rates, counts, strict=True))
    return replace(usage, cost_usd=float(cost), is_estimate=True)


def has_price(model: str) -> bool:
    return _rates(model) is not None


@lru_cache(maxsize=64)
def _rates(model: str) -> tuple[Decimal, ...] | None:
    """Returns the dollars for one token of each kind."""
    if not model:
        return None
    spellings = [
        (model, None),
        (model, "aws"),  # us.anthropic.claude-sonnet-4-5-20250929-v1:0
        (model.rpartition("/")[2], None),  # a gateway's openai/gpt-5
    ]
    for name, provider in spellings:
        with suppress(LookupError):
            return tuple(_rate(sample, name, provider) for sample in _SAMPLES)
    return None


def _rate(sample: tuple[str, ...], model: str, provider: str | None) -> Decimal:
    import genai_prices  # slow to load

    tokens = genai_prices.Usage(**dict.fromkeys(sample, _SAMPLE_TOKENS))
    return genai_prices.calc_price(tokens, model, provider_id=provider).total_price / _SAMPLE_TOKENS
