import pytest

from sota_bench.corpus.probe import Refused

pytestmark = pytest.mark.anyio


async def created(user, body="Ship in May"):
    page = {"title": "Roadmap", "body": body}
    return (await user.rest("POST", "/spaces/eng/pages", json=page))["id"]


async def test_a_reader_finds_reads_and_exports_a_page(users):
    rui, page = users["rui"], await created(users["eli"])
    assert (await rui.tool("pages_by", author="eli"))["id"] == page
    assert (await rui.tool("read_page", page_id=page))["body"] == "Ship in May"
    export = await rui.resource("wiki://spaces/eng/export")
    assert export.startswith("# Roadmap")
    assert "Ship in May" in export


async def test_an_editor_publishes_a_draft_and_replaces_text(users):
    eli, page, other = users["eli"], await created(users["mara"]), await created(users["mara"])
    draft = (await eli.rest("POST", f"/pages/{page}/drafts", json={"body": "Beta in May"}))["id"]
    assert (await eli.tool("open_draft", draft_id=draft))["body"] == "Beta in May"
    assert (await eli.tool("open_draft", page_id=page))["id"] == draft
    await eli.rest("POST", f"/drafts/{draft}/publish")
    await eli.tool("replace_text", page_ids=[page, other], old="May", new="June")
    assert (await eli.rest("GET", f"/pages/{other}"))["body"] == "Ship in June"
    history = await eli.tool("page_history", page_id=page)
    assert all(body in history for body in ("Ship in May", "Beta in May", "Beta in June"))


async def test_a_manager_moves_a_page_and_lets_a_team_in(users):
    mara, ola, page = users["mara"], users["ola"], await created(users["eli"])
    await mara.rest("PATCH", "/spaces/design", json={"description": "Mock-ups"})
    card = await ola.resource("wiki://spaces/design")
    assert (card["description"], card["managers"]) == ("Mock-ups", ["mara"])
    await mara.tool("move_page", page_id=page, space="design")
    await mara.rest("PUT", "/spaces/design/roles/@field", json={"role": 1})
    assert (await ola.tool("read_page", page_id=page))["space"] == "design"


async def test_an_admin_looks_into_the_trash_and_empties_it(users):
    ines, page = users["ines"], await created(users["eli"])
    await users["mara"].tool("trash_page", page_id=page)
    assert (await ines.tool("page_history", page_id=page))["body"] == "Ship in May"
    assert "empty_trash" in await ines.tool_names()
    assert "empty_trash" not in await users["mara"].tool_names()
    assert await ines.tool("empty_trash") == {"erased": 1}
    with pytest.raises(Refused, match="404"):
        await ines.rest("GET", f"/pages/{page}")
