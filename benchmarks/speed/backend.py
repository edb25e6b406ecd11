"""A model server that costs next to nothing: `python backend.py PORT`."""

import asyncio
import json
import sys

from aiohttp import web

USAGE = {"prompt_tokens": 60_000, "completion_tokens": 200, "total_tokens": 60_200}
HEAD = {"id": "chatcmpl-1", "created": 1, "model": "m"}
CHUNKS = 200


def whole(message, finish="stop", **choice):
    choice |= {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    return json.dumps(HEAD | {"object": "chat.completion", "choices": [choice], "usage": USAGE})


def scored(yes, no):
    top = [{"token": "yes", "logprob": yes}, {"token": "no", "logprob": no}]
    return whole({"content": "yes"}, logprobs={"content": [top[0] | {"top_logprobs": top}]})


def chunk(choices, **more):
    body = HEAD | {"object": "chat.completion.chunk", "choices": choices, **more}
    return f"data: {json.dumps(body)}\n\n".encode()


def delta(finish=None, **fields):
    return chunk([{"index": 0, "delta": fields, "finish_reason": finish}])


CALL = {"name": "tool_0", "arguments": '{"command": "pytest -q"}'}
STEP = whole({"tool_calls": [{"id": "next", "type": "function", "function": CALL}]}, "tool_calls")
ANSWER = whole({"content": "The rounding is fixed, and the tests pass."})
BY_PURPOSE = {
    "typing": whole({"content": "agentic"}),
    "readout": scored(-0.01, -5),
    "trajectory": scored(-5, -0.01),
}
BY_ATTEMPT = {"/steps": STEP, "/bounded": STEP, "/refuses": whole({"refusal": "No."})}
STREAM = [
    delta(role="assistant", content=""),
    *(delta(content=f" word{n}") for n in range(CHUNKS)),
    delta("stop"),
    chunk([], usage=USAGE),
    b"data: [DONE]\n\n",
]


async def complete(request):
    body, prefix = await request.read(), request.path.removesuffix("/v1/chat/completions")
    if b'"stream":true' not in body and b'"stream": true' not in body[-100:]:
        reply = BY_PURPOSE.get(request.headers.get("x-vouchgate-purpose"))
        return web.json_response(text=reply or BY_ATTEMPT.get(prefix, ANSWER))
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    await response.prepare(request)
    paced = b"slowly" in body
    for frame in STREAM:
        await response.write(frame)
        await asyncio.sleep(0.01 if paced else 0)
    return response


if __name__ == "__main__":
    app = web.Application(client_max_size=2**26)
    app.router.add_post("/{path:.*}", complete)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, print=None)
