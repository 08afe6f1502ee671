import pytest

BLOCK = "From: Ana\r\n <ana@mail.example>\r\nSubject: =?utf-8?q?Caf=C3=A9?=\r\n"


def test_a_user_sends_only_from_their_own_address(main):
    assert main.submit_message("ana@mail.example", BLOCK) == BLOCK.replace("\r\n ", " ")
    with pytest.raises(main.words.Rejected):
        main.submit_message("ben@mail.example", BLOCK)


def test_a_message_is_answered_and_listed(main):
    assert main.auto_reply(BLOCK) == "To: ana@mail.example\r\nSubject: Re: Café\r\n"
    assert main.list_message(BLOCK) == "ana@mail.example: Café"
