import pytest

pytestmark = pytest.mark.anyio


async def add(user, folder, kind, **form):
    return (await user.rest("POST", f"/v1/items/{folder}/{kind}", json=form))["id"]


@pytest.fixture
async def team(users):
    olga = users["olga"]
    folder = (await olga.rest("POST", "/v1/folders", json={"name": "Team"}))["id"]
    await olga.rest("PUT", f"/v1/items/{folder}/people/eddie", json={"as": "editor"})
    await olga.rest("PUT", f"/v1/items/{folder}/people/vera", json={"as": "viewer"})
    return folder


async def test_a_viewer_reads_what_is_under_a_shared_folder(users, team):
    olga, vera, text = users["olga"], users["vera"], "Ship it. " * 10 + "Then rest."
    plans = await add(olga, team, "folders", name="Plans")
    file = await add(olga, plans, "files", name="q3.txt", text=text)
    assert await vera.tool("read_file", item_id=file) == text
    assert await vera.tool("read_path", folder_id=plans, path="../Plans/q3.txt") == text
    assert await vera.tool("preview_file", item_id=file) == text[:48]
    assert "q3.txt" in await vera.tool("added_by", person="olga")


async def test_an_editor_appends_and_reads_the_earlier_revision(users, team):
    eddie = users["eddie"]
    file = await add(eddie, team, "files", name="notes.txt", text="One")
    assert await eddie.tool("preview_file", item_id=file) == "One"
    assert await eddie.tool("append_text", file_id=file, text=", two") == "One, two"
    assert await eddie.tool("preview_file", item_id=file) == "One, two"
    assert (await eddie.resource(f"drive://files/{file}/revisions/1")).endswith("One")


async def test_a_blob_is_imported_and_bundled_through_a_shortcut(users, team):
    eddie = users["eddie"]
    ref = (await eddie.rest("POST", "/v1/blobs", json={"text": "Receipt"}))["ref"]
    assert await eddie.tool("read_blob", ref=ref) == "Receipt"
    file = await eddie.tool("import_blob", folder_id=team, name="scan", ref=ref)
    links = await add(eddie, team, "folders", name="Links")
    await add(eddie, links, "shortcuts", name="scan", target=file["id"])
    await add(eddie, links, "shortcuts", name="gone", target="n0")
    bundle = await users["vera"].tool("bundle_folder", folder_id=links)
    assert bundle == {"name": "scan", "text": "Receipt"}


async def test_an_owner_moves_and_deletes(users, team):
    olga = users["olga"]
    inbox = (await olga.rest("POST", "/v1/folders", json={"name": "Inbox"}))["id"]
    file = await add(olga, inbox, "files", name="memo.txt", text="Hello")
    await olga.rest("PUT", f"/v1/items/{file}/parent", json={"folder": team})
    assert await users["vera"].rest("GET", f"/v1/items/{file}/text") == "Hello"
    await olga.tool("delete_item", item_id=file)
    await olga.rest("DELETE", f"/v1/items/{inbox}")
    assert await olga.rest("GET", f"/v1/items/{team}/children") == []
