import pytest


def test_each_flow_returns_to_the_page_asked_for(main):
    logins = main.Logins()
    ticket = main.begin_login(logins, "next=https%3A%2F%2Fshop.example%2Fcart")
    assert main.finish_login(logins, ticket).location == "https://shop.example/cart"
    assert main.finish_logout("next=%2Fbye").location == "/bye"
    assert main.switch_language("lang=de&next=/faq") == main.Redirect("/faq", "lang=de")


def test_another_site_is_rejected(main):
    with pytest.raises(main.urls.Rejected):
        main.begin_login(main.Logins(), "next=https://other.test/")
    with pytest.raises(main.urls.Rejected):
        main.finish_logout("next=//other.test/")
