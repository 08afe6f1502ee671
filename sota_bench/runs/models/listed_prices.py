"""Providers' list prices, from the offline table of the genai-prices library."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from sota_bench.runs.models.provider import Provider
from sota_bench.runs.spending import Price, Prices

#: The library's name for each of a `Price`'s rates.
_RATES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
}


class ListedPrice(Price):
    """A price that the user did not give, and where it comes from."""

    source: str
    #: By a count of input tokens, the price of all tokens of a call whose input is longer.
    tiers: dict[int, Price] = {}

    def for_input(self, tokens: float) -> Price:
        passed = [start for start in self.tiers if tokens > start]
        return self.tiers[max(passed)] if passed else self


def _rates(listed: Mapping[str, Any], input_tokens: int) -> dict[str, float]:
    rates = {}
    for name, rate in listed.items():
        passed = [tier.price for tier in getattr(rate, "tiers", ()) if input_tokens > tier.start]
        rates[name] = float(passed[-1] if passed else getattr(rate, "base", rate))
    # The library charges a write to the cache as plain input, unless it lists a rate for it.
    rates.setdefault("cache_write", rates["input"])
    rates.setdefault("cache_write_1h", rates["cache_write"])
    return rates


def _is_served_at(pattern: str, address: str) -> bool:
    """Some of the library's patterns would also fit a longer host name."""
    found = re.match(pattern, address)
    return bool(found and str(urlsplit(address).hostname) in found[0])


def listed_price(provider: Provider, model: str) -> ListedPrice | None:
    """Today's price of the model at the provider's address, or None if the library has none.

    The address decides whose prices they are, so a local server or a gateway has none, whatever
    its model is called. A price that changes with the hour is taken at its highest.
    """
    if not (address := provider.address) or not address.startswith("https://"):
        return None
    import genai_prices
    from genai_prices.data import providers

    seller = next((each for each in providers if _is_served_at(each.api_pattern, address)), None)
    if not (seller and (entry := seller.find_model(model, all_providers=providers))):
        return None
    # Options such as `service_tier` and `speed` change the price.
    context = {name: value for name, value in provider.options.items() if isinstance(value, str)}
    source = (
        f"{seller.name}'s list prices for {entry.id}, in USD, "
        f"from genai-prices {genai_prices.__version__}"
    )
    found = []
    for hour in range(24):
        prices = entry.get_prices(datetime.now(UTC).replace(hour=hour), context)
        listed = {
            name: rate for name, key in _RATES.items() if (rate := getattr(prices, key)) is not None
        }
        if not {"input", "output"} <= listed.keys():
            return None
        starts = {tier.start for rate in listed.values() for tier in getattr(rate, "tiers", ())}
        tiers = {start: Price(**_rates(listed, start + 1)) for start in starts}
        found.append(ListedPrice(**_rates(listed, 0), source=source, tiers=tiers))
    return max(found, key=lambda price: price.output)


def prices_for(called: Iterable[tuple[Provider, str]], given: Prices) -> Prices:
    """The user's prices, or if there are none, the list prices of these providers' models.

    The two are never mixed, since the user's may be in any currency. Prices go by a model's name,
    so one that is called at two addresses with different prices gets none.
    """
    if given:
        return given
    found: dict[str, ListedPrice | None] = {}
    for provider, model in called:
        price = listed_price(provider, model)
        found[model] = price if found.get(model, price) == price else None
    return {model: price for model, price in found.items() if price}


def sources_of(prices: Prices) -> list[str]:
    """Whose each price is that the user did not give."""
    return [each.source for each in prices.values() if isinstance(each, ListedPrice)]
