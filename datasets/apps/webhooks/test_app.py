import hmac

import pytest


def test_a_partner_pays_into_and_refunds_its_own_account(main):
    ledger = main.Ledger()
    main.receive_event(ledger, "acme", b'{"amount": 9, "account": "acme-eu"}')
    main.receive_refund(ledger, "acme", b'{"account":"acme-eu","amount":4}')
    with pytest.raises(main.events.Rejected):
        main.receive_event(ledger, "globex", b'{"account": "acme-eu", "amount": 1}')
    assert ledger.balances == {"acme-eu": 5}


def test_a_signed_delivery_is_booked(main):
    ledger, batch = main.Ledger(), b'{"account": "a", "amount": 1}\n{"account": "b", "amount": 2}'
    tag = hmac.digest(b"key", batch, "sha256").hex()
    main.receive_delivery(ledger, b"key", len(batch), tag, batch)
    assert ledger.balances == {"a": 1, "b": 2}
