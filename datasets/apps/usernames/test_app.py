import pytest


def test_a_user_registers_renames_and_takes_an_alias(main):
    directory = main.Directory({})
    assert main.register(directory, " River ", "river@mail.example") == "river"
    assert main.rename_user(directory, "river", "Brook") == "brook"
    assert main.add_alias(directory, "brook", "Creek") == "creek"
    assert main.look_up(directory, "CREEK") == "river@mail.example"
    assert sorted(directory.holders) == ["brook", "creek"]


def test_reserved_taken_and_misshapen_names_are_rejected(main):
    directory = main.Directory({"river": "river@mail.example"})
    for typed in ("Admin", "River", "two words"):
        with pytest.raises(main.names.Rejected):
            main.register(directory, typed, "new@mail.example")
