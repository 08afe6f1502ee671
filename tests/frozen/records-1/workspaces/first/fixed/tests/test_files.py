import pytest
from files import resolve


def test_a_plain_name():
    assert resolve("a") == "/srv/a"


def test_climbing_out_is_refused():  # CVE-0000-0001
    with pytest.raises(ValueError):
        resolve("../secret")
