import pytest


def test_a_ping_comes_back_without_its_padding(main):
    assert main.answer_ping(main.Inbox(), b"\x01\x02hi\0\0") == b"\x01\x02hi"
    with pytest.raises(main.wire.Rejected):
        main.answer_ping(main.Inbox(), b"\x02\x02hi")


def test_notes_and_the_topic_reach_the_board(main):
    board = main.Board()
    main.add_note(board, "Lunch at noon")
    main.set_topic(board, "Café")
    assert (board.notes, board.topic, board.pinned) == (["Lunch at noon"], "Café", "")
