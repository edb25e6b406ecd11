"""`vouchgate demo`"""

from typing import Annotated

import typer

from vouchgate.cli.serve import DEFAULT_PORT, Port

_MODEL_HELP = "135M, 360M, 1.7B, a GGUF file, or a Hugging Face OWNER/REPO[:QUANT]."


def demo(
    questions: Annotated[
        list[str] | None, typer.Argument(help="Your own questions, in place of the samples.")
    ] = None,
    small: Annotated[
        bool, typer.Option("--small", help="Use 135M and 360M, or with --agent 360M twice.")
    ] = False,
    agent: Annotated[
        bool, typer.Option("--agent", help="Run a tiny tool loop, and show a handoff.")
    ] = False,
    local: Annotated[
        str | None, typer.Option(metavar="MODEL", help=f"The local model: {_MODEL_HELP}")
    ] = None,
    capable: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The capable model, named the same way.")
    ] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Leave the gateway running afterwards.")
    ] = False,
    port: Port = DEFAULT_PORT,
) -> None:
    """Watch real models answer through the gate."""
    from vouchgate.cli.demo.show import run_demo

    if any(not question.strip() for question in questions or ()):
        raise typer.BadParameter("A question is blank.")
    run_demo(
        local or ("135M" if small and not agent else "360M"),  # 135M cannot call a tool
        capable or ("360M" if small else "1.7B"),
        questions or [],
        port if serve else None,
        agent=agent,
    )
