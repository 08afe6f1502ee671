import pytest
from files import resolve


def test_a_plain_name():
    assert resolve("a") == "/srv/a"
