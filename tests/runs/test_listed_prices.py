"""List prices, held against the library's own calculation."""

import genai_prices
import pytest

from sota_bench.runs.budget import Budget, BudgetLimits
from sota_bench.runs.models.listed_prices import listed_price, prices_for
from sota_bench.runs.models.provider import Provider
from sota_bench.runs.spending import Price


def cost_of(price, **usage):
    return Budget(BudgetLimits(), {"m": price}).amounts_in("m", usage)["cost"]


@pytest.mark.parametrize("tokens", [5000, 200_000, 200_001, 272_000, 272_001])
@pytest.mark.parametrize(
    ("name", "model", "options"),
    [
        ("anthropic", "claude-sonnet-4-5", {}),
        ("anthropic", "claude-opus-5-6", {"speed": "fast"}),
        ("openai", "gpt-4o", {}),
        ("openai", "gpt-6-sol", {}),
        ("openai", "gpt-6-sol", {"service_tier": "flex"}),
    ],
)
def test_a_call_costs_what_the_library_says(name, model, options, tokens):
    price = listed_price(Provider(name=name, options=options), model)
    counts = {"input_tokens": tokens, "output_tokens": 900, "cache_write_tokens": 700}
    usage = genai_prices.Usage(**counts, cache_read_tokens=3000)
    theirs = genai_prices.calc_price(usage, model, provider_id=name, price_context=options)
    assert cost_of(price, **counts, cached_tokens=3000) == pytest.approx(float(theirs.total_price))
    assert price.source.endswith(f"{model}, in USD, from genai-prices {genai_prices.__version__}")


def test_many_short_calls_do_not_add_up_to_a_higher_tier():
    price = listed_price(Provider(name="openai"), "gpt-6-sol")
    cost = cost_of(price, calls=20, input_tokens=1_000_000, output_tokens=0)
    assert price.tiers and cost == price.input


@pytest.mark.parametrize(
    "settings",
    [
        {"name": "openai", "base_url": "http://127.0.0.1:8080/v1"},
        {"name": "openai-compatible", "base_url": "https://models.example/v1"},
        {"name": "openai", "base_url": "https://api.openai.com.example/v1"},
        {"name": "anthropic"},
        {"name": "mine:Model"},
    ],
)
def test_no_other_server_gets_a_makers_prices(settings):
    assert listed_price(Provider(**settings), "gpt-4o") is None


def test_the_address_decides_whose_prices_they_are(monkeypatch):
    router = Provider(name="openai-compatible", base_url="https://openrouter.ai/api/v1")
    assert listed_price(router, "openai/gpt-4o").source.startswith("OpenRouter's")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:8080/v1")
    assert listed_price(Provider(name="openai"), "gpt-4o") is None


def test_list_prices_are_mixed_with_no_others():
    maker, local = Provider(name="openai"), Provider(name="openai", base_url="http://127.0.0.1")
    called = [(maker, "gpt-4o"), (local, "gpt-4o"), (maker, "gpt-4o"), (maker, "gpt-6-sol")]
    assert list(prices_for(called, {})) == ["gpt-6-sol"]
    given = {"mine": Price(input=1, output=2)}
    assert prices_for(called, given) == given
