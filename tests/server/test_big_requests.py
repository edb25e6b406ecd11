import asyncio
import threading

from tests.support.gateway import eventually
from tests.support.histories import BASH
from vouchgate import offload
from vouchgate.conversation.size import PromptSize
from vouchgate.wire import CHAT


async def test_a_small_request_is_answered_while_a_big_one_is_decoded(gateway, monkeypatch):
    decode, begun, answered = CHAT.decode_request, threading.Event(), threading.Event()
    in_time = []

    def slow_in_the_thread(*arguments):
        if threading.current_thread() is not threading.main_thread():
            begun.set()
            in_time.append(answered.wait(60))
        return decode(*arguments)

    monkeypatch.setattr(CHAT, "decode_request", slow_in_the_thread)
    monkeypatch.setattr(offload, "BIG_BYTES", 10_000)
    big = asyncio.create_task(gateway.chat("word " * 3000))
    await eventually(begun.is_set)
    assert (await gateway.chat()).status == 200
    answered.set()
    assert ((await big).status, in_time) == (200, [True])


async def test_a_big_prompts_words_are_counted_off_the_event_loop(gateway, monkeypatch):
    threads = []
    monkeypatch.setattr(PromptSize, "was_cut", lambda *_: threads.append(threading.get_ident()))
    monkeypatch.setattr(offload, "BIG_BYTES", 10_000)
    await gateway.chat([{"role": "user", "content": "word " * 3000}], tools=[BASH])
    assert set(threads) - {threading.get_ident()}
