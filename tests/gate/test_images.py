"""Images, where the local target can see them."""

import pytest

from tests.support.histories import BASH, IMAGE, OK, run, user
from tests.support.loss import QUICK, idle, learn
from tests.support.script import score

PIXELS = "iVBORw0KGgo="
ASKED = {"type": "text", "text": "What is in it?"}
SOURCE = {"type": "base64", "media_type": "image/png", "data": PIXELS}
REQUESTS = {
    "openai_chat": {"messages": [user([IMAGE, ASKED])]},
    "anthropic_messages": {
        "max_tokens": 99,
        "messages": [user([{"type": "image", "source": SOURCE}, ASKED])],
    },
    "openai_responses": {
        "input": [
            user(
                [
                    {
                        "type": "input_image",
                        "image_url": IMAGE["image_url"]["url"],
                        "detail": "auto",
                    },
                    ASKED | {"type": "input_text"},
                ]
            )
        ]
    },
}


@pytest.mark.parametrize("format", REQUESTS)
async def test_the_attempt_and_every_judge_see_the_image(start, backend, format):
    backend.on(typing="chat", evidence="yes", answer="yes")
    gateway = await start(local_supports_images=True, cloud_judge_target="cloud")
    assert (await gateway.post(format, {"model": "gw", **REQUESTS[format]})).reason == "verified"
    seen = {call.purpose for call in backend.calls if PIXELS in call.text}
    assert seen == {"attempt", "readout", "deliberation", "evidence", "answer"}


@pytest.mark.parametrize(
    "content",
    [[*[IMAGE] * 9, ASKED], [IMAGE, {"type": "file", "file": {"file_id": "file-1"}}, ASKED]],
    ids=["too many", "a file"],
)
async def test_what_a_judge_could_not_be_shown_is_not_attempted(start, backend, content):
    gateway = await start(local_supports_images=True)
    assert (await gateway.chat([user(content)])).reason == "unsupported_content"


async def test_an_agents_newest_screenshots_are_shown(start, backend):
    backend.on(readout=score(0.9))
    gateway = await start(local_supports_images=True)
    assert (await gateway.chat([*run(OK), user([IMAGE] * 12)], tools=[BASH])).reason == "verified"
    assert backend.last("readout").text.count(PIXELS) == 8


async def test_an_audit_sees_the_image(start, backend, always_audits):
    backend.on(readout=score(0.9), audit="A cat.", grade="yes")
    gateway = await start(local_supports_images=True, **QUICK)
    await learn(gateway)
    await gateway.chat([user([IMAGE, ASKED])])
    await idle(gateway)
    assert (PIXELS in backend.last("audit").text, PIXELS in backend.last("grade").text) == (
        True,
        True,
    )
