import pytest

from sota_bench.corpus.probe import Refused

pytestmark = pytest.mark.anyio

STAGING = 1


async def test_a_maintainer_takes_an_environment_from_creation_to_deletion(users):
    mara, path = users["mara"], "/projects/shop/environments"
    qa = await mara.rest(
        "POST", path, json={"name": "qa", "protected": False, "config": "WORKERS=4"}
    )
    env = (await mara.rest("POST", path, json={"name": "live", "protected": True, "config": ""}))[
        "id"
    ]
    await mara.tool("copy_config", source_id=qa["id"], target_id=env)
    await mara.tool("release_version", environment_id=env, version="1.2")
    shown = await users["wallboard"].tool("show_environment", environment_id=env)
    assert (shown["config"], shown["version"], shown["requested_by"]) == (
        "WORKERS=4",
        "1.2",
        "mara",
    )
    await mara.tool("delete_environment", environment_id=env)
    with pytest.raises(Refused, match="404"):
        await mara.rest("GET", f"/environments/{env}")


async def test_a_new_member_finds_and_reads_a_build(users):
    otto, fields = users["otto"], {"log": "3 tests failed"}
    build = (await users["dan"].rest("POST", f"/environments/{STAGING}/builds", json=fields))["id"]
    await users["mara"].rest("PUT", "/projects/shop/members/otto", json={"role": "developer"})
    assert (await otto.tool("search_logs", text="failed", started_by="dan"))["id"] == build
    assert "3 tests failed" in await otto.resource(f"deploys://builds/{build}/log")


async def test_a_developer_keeps_a_staging_secret_and_sees_it_in_the_manifest(users):
    dan = users["dan"]
    await dan.rest("PUT", f"/environments/{STAGING}/secrets/API_KEY", json={"value": "k-1"})
    assert await dan.tool("list_secrets", environment_id=STAGING) == "API_KEY"
    assert (await dan.tool("reveal_secret", environment_id=STAGING, name="API_KEY"))[
        "value"
    ] == "k-1"
    manifest = await dan.tool("render_manifest", environment_id=STAGING)
    assert manifest["secrets"] == {"API_KEY": "k-1"}


async def test_a_client_is_offered_the_tools_of_its_scopes(users):
    offered = await users["wallboard"].tool_names()
    assert offered == ["show_environment", "search_logs"]
    assert "delete_environment" in await users["mara"].tool_names()
