import pytest

from sota_bench.corpus.probe import Refused

pytestmark = pytest.mark.anyio


async def create(user, path, **body):
    return (await user.rest("POST", path, json=body))["id"]


@pytest.fixture
async def home(users):
    home = await create(users["hana"], "/homes", address="4 Elm Row")
    await users["hana"].rest("POST", f"/homes/{home}/residents", json={"name": "rui"})
    return home


@pytest.fixture
async def lock(users, home):
    return await create(users["hana"], f"/homes/{home}/locks", keypad="2468")


async def test_a_guest_gets_in_and_the_door_locks_when_the_pass_ends(users, lock):
    rui, gil = users["rui"], users["gil"]
    serial = await create(rui, f"/locks/{lock}/passes", guest="gil", code="1357")
    assert (await rui.tool("show_pass", pass_id=serial))["guest"] == "gil"
    assert (await gil.tool("passes_held"))["code"] == "1357"
    await gil.tool("turn_lock", lock_id=lock, bolt="unlocked")
    assert (await rui.tool("show_lock", lock_id=lock))["bolt"] == "unlocked"
    await rui.rest("DELETE", f"/passes/{serial}")
    assert (await rui.tool("show_lock", lock_id=lock))["bolt"] == "locked"
    assert await gil.rest("GET", "/guests/gil/passes") == []


async def test_a_resident_runs_a_scene_within_a_scene(users, home, lock):
    rui = users["rui"]
    door = await create(rui, f"/homes/{home}/scenes", steps=[["unlocked", lock]])
    arrive = await create(rui, f"/homes/{home}/scenes", steps=[["scene", door]])
    await rui.tool("run_scene", scene_id=arrive)
    assert (await rui.rest("GET", f"/locks/{lock}"))["bolt"] == "unlocked"


async def test_the_owner_watches_clips_and_removes_a_lock(users, home, lock):
    hana = users["hana"]
    camera = await create(hana, f"/homes/{home}/cameras")
    await users["rui"].rest("POST", f"/cameras/{camera}/clips", json={"clip": "A fox"})
    assert await hana.tool("watch_clips", camera_id=camera) == "A fox"
    await hana.tool("remove_lock", lock_id=lock)
    with pytest.raises(Refused, match="no such lock"):
        await hana.rest("GET", f"/locks/{lock}")


async def test_support_is_offered_the_service_report(users, home, lock):
    assert await users["tess"].tool_names() == ["service_report"]
    report = await users["tess"].tool("service_report", home_id=home)
    assert report["locks"] == [{"id": lock, "bolt": "locked"}]
