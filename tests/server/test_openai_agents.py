import agents
import openai

from tests.support.agent import CLAIM, COMPACTED, DIGEST, NOTE
from tests.support.script import Say

agents.set_tracing_disabled(True)


def call(name, /, **arguments):
    return Say(calls=[(name, arguments)])


def file_tools(folder):
    @agents.function_tool
    def read_file(name: str) -> str:
        return (folder / name).read_text()

    @agents.function_tool
    def write_file(name: str, content: str) -> str:
        return f"Wrote {(folder / name).write_text(content)} characters."

    return [read_file, write_file]


async def test_local_steps_an_escalation_and_a_capable_finish(start, backend, tmp_path, stream):
    (tmp_path / "calc.py").write_text("# A long header.\n" * 300 + "add = lambda a, b: a - b")
    fixed = "add = lambda a, b: a + b"
    backend.on(
        attempt=[
            call("read_file", name="calc.py"),
            call("write_file", name="calc.py", content="add = lambda a, b: a * b"),
            call("read_file", name="results.txt"),
            CLAIM,
        ],
        serve=[
            call("read_file", name="calc.py"),
            call("write_file", name="calc.py", content=fixed),
            "Fixed.",
        ],
    )
    gateway = await start(**COMPACTED)
    async with openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key="x", max_retries=0) as sdk:
        model = agents.OpenAIChatCompletionsModel("gw", sdk)
        agent = agents.Agent("coder", instructions="Fix.", model=model, tools=file_tools(tmp_path))
        if stream:
            result = agents.Runner.run_streamed(agent, "Fix add() in calc.py.")
            async for _ in result.stream_events():
                pass
        else:
            result = await agents.Runner.run(agent, "Fix add() in calc.py.")

    assert (result.final_output, (tmp_path / "calc.py").read_text()) == ("Fixed.", fixed)
    reasons = [decision.reason for decision in gateway.decisions]
    assert reasons == ["tool_call"] * 3 + ["tool_errors", "held", "held"]
    assert CLAIM not in str(result.to_input_list())
    first, second, third = (served.body["messages"] for served in backend.asked("serve"))
    assert first == second[:2] == third[:2]
    assert second[-1]["content"] == "add = lambda a, b: a * b"
    handoff = first[1]["content"]
    assert handoff.index(DIGEST) < handoff.index("Result (FAILED)") < handoff.index(NOTE)
    assert CLAIM in handoff
