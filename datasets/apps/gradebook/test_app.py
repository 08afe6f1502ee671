import pytest

from sota_bench.corpus.probe import Refused

pytestmark = pytest.mark.anyio


async def coursework(users):
    task = {"brief": "Sort a list", "key": "Use merge sort"}
    assignment = (await users["ivo"].rest("POST", "/courses/cs101/assignments", json=task))["id"]
    work = {"filename": "sort.py", "body": "sorted(xs)"}
    submission = await users["ada"].rest(
        "POST", f"/assignments/{assignment}/submissions", json=work
    )
    return assignment, submission["id"]


async def test_a_student_reads_the_brief_and_finds_their_work(users):
    ada, (assignment, submission) = users["ada"], await coursework(users)
    assert await ada.rest("GET", f"/assignments/{assignment}") == {"brief": "Sort a list"}
    assert await ada.tool("handed_in", course="cs101") == {"files": ["sort.py"]}
    assert (await ada.tool("read_submission", submission=submission))["body"] == "sorted(xs)"
    assert sorted(await ada.tool_names()) == ["handed_in", "read_submission"]


async def test_a_mark_is_given_revised_and_released(users):
    ada, tia, (assignment, submission) = users["ada"], users["tia"], await coursework(users)
    await tia.tool("mark_submission", submission=submission, mark=60)
    assert await tia.tool("regrade", submission=submission, mark=70) == {"was": 60, "mark": 70}
    assert (await ada.tool("read_submission", submission=submission))["mark"] is None
    released = await users["ivo"].tool("release_marks", course="cs101", assignment=assignment)
    assert released == {"released": 1}
    assert (await ada.tool("read_submission", submission=submission))["mark"] == 70


async def test_a_new_assistant_exports_the_mark_sheet(users):
    noor, (_, submission) = users["noor"], await coursework(users)
    await users["ivo"].rest("PUT", "/courses/cs101/people/noor", json={"role": 2})
    await noor.rest("PUT", f"/submissions/{submission}/mark", json={"mark": 85})
    job = await noor.tool("queue_export", course="cs101")
    assert await noor.tool("job_result", job=job["id"]) == {"sheet": [["ada", "sort.py", 85]]}


async def test_an_instructor_reads_the_key_and_deletes_a_submission(users):
    ivo, (assignment, submission) = users["ivo"], await coursework(users)
    assert "answer_key" in await ivo.tool_names()
    assert await ivo.tool("answer_key", assignment=assignment) == {"key": "Use merge sort"}
    await ivo.tool("delete_submission", submission=submission)
    with pytest.raises(Refused, match="404"):
        await ivo.rest("GET", f"/submissions/{submission}")
