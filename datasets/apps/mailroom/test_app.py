import pytest

from sota_bench.corpus.probe import Refused

pytestmark = pytest.mark.anyio


async def send(user, to, subject="Lease", body="Please sign", files=()):
    mail = {"to": to, "subject": subject, "body": body, "files": files}
    return await user.rest("POST", "/api/outbox", json=mail)


async def test_a_reader_follows_the_mailbox_they_were_given(users):
    dan = users["dan"]
    await dan.rest("POST", "/api/watches", json={"mailbox": "olive"})
    sent = await send(users["ned"], "olive", files=["Page one"])
    assert await dan.tool("whats_new") == {"olive": ["Lease"]}
    assert (await dan.tool("search_mail", text="Lea", person="mia"))["id"] == sent["id"]
    message = await dan.tool("read_message", mailbox="olive", message_id=sent["id"])
    assert message["body"] == "Please sign"
    file = await dan.tool("get_attachment", mailbox="olive", attachment_id=sent["attachments"][0])
    assert file["content"] == "Page one"


async def test_an_organizer_files_mail_and_the_owner_erases_it(users):
    mia, olive, number = users["mia"], users["olive"], (await send(users["ned"], "olive"))["id"]
    filed = await mia.tool("file_message", mailbox="olive", message_id=number, folder="later")
    assert filed["folder"] == "later"
    done = await mia.tool("tidy_up", mailbox="olive", verb="done", message_ids=[number])
    assert done["folder"] == "archive"
    await olive.tool("tidy_up", mailbox="olive", verb="delete", message_ids=[number])
    with pytest.raises(Refused, match="404"):
        await olive.rest("GET", f"/api/mailboxes/olive/messages/{number}")


async def test_an_owner_sets_a_rule_and_an_away_notice(users):
    ned, dan = users["ned"], users["dan"]
    await ned.rest("POST", "/api/mailboxes/ned/rules", json={"phrase": "Lease", "folder": "flat"})
    await ned.rest("PUT", "/api/mailboxes/ned/away", json={"text": "Back on Monday"})
    number = (await send(dan, "ned"))["id"]
    assert (await ned.tool("list_rules", mailbox="ned"))["phrase"] == "Lease"
    assert (await ned.tool("read_message", mailbox="ned", message_id=number))["folder"] == "flat"
    assert await dan.resource("mailroom://away/ned") == {"away": "Back on Monday"}


async def test_a_digest_quotes_linked_mail_from_a_shared_mailbox(users):
    mia, number = users["mia"], (await send(users["ned"], "legal"))["id"]
    await send(users["olive"], "mia", "Urgent", f"See mail://legal/{number}")
    digest = await mia.tool("prepare_digest", mailbox="mia")
    assert digest["text"] == "olive: Urgent\n> Please sign"
    assert await mia.resource(f"mailroom://digests/{digest['id']}") == digest


async def test_a_refusal_does_not_say_whose_mail_it_is(users):
    number = (await send(users["olive"], "legal"))["id"]
    with pytest.raises(Refused) as refusal:
        await users["ned"].tool("read_message", mailbox="ned", message_id=number)
    assert "legal" not in str(refusal.value)
