import pytest

ROWS = [
    ("Spring sales", "Up", "sales", "ana", True),
    ("Autumn plan", "Soon", "sales", "ana", False),
    ("Winter plan", "Later", "sales", "ana", False),
]


def test_a_member_views_searches_and_lists_drafts(main):
    service = main.Service(ROWS)
    assert main.view_reports(service, "ana", "team=sales") == ["Up"]
    assert main.search_reports(service, "ana", "q=Spring+s") == ["Spring sales"]
    assert main.list_drafts(service, "ana", "sort=desc") == ["Winter plan", "Autumn plan"]


def test_an_outsider_gets_neither_reports_nor_drafts(main):
    service = main.Service(ROWS)
    assert main.search_reports(service, "ben", "q=plan&scope=all") == []
    with pytest.raises(main.gate.Rejected):
        main.view_reports(service, "ben", "team=sales")
