import pytest

FILES = {"/site/index.html": "Welcome", "/site/docs/read me.txt": "One\nTwo", "/keys/a": "key"}


def test_pages_are_served_listed_and_previewed(main):
    tree = main.Tree(FILES)
    assert main.serve_file(tree, "/") == main.Response("text/html", "Welcome")
    assert main.list_folder(tree, "/").body == "docs\nindex.html"
    assert main.preview_file(tree, "/share/docs%2Fread%2520me.txt").body == "One"


def test_a_missing_or_outside_page_is_rejected(main):
    for target in ("/missing.html", "/../keys/a"):
        with pytest.raises(main.access.Rejected):
            main.serve_file(main.Tree(FILES), target)
