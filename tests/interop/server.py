"""A server whose tools need the client: by requests of its own, or by `input_required` in the stateless revision."""

from typing import Annotated

import anyio
from mcp import types
from mcp.server.mcpserver import Context, Elicit, ListRoots, MCPServer, Resolve, Sample
from pydantic import BaseModel

server = MCPServer("questions", version="1", instructions="Answers questions with the client's help.")
cancelled = anyio.Event()


class Colour(BaseModel):
    name: str


def ask_colour() -> Elicit[Colour]:
    return Elicit("Which colour?", Colour)


def ask_model(colour: Annotated[Colour, Resolve(ask_colour)]) -> Sample:
    message = types.SamplingMessage(role="user", content=types.TextContent(text=f"Describe {colour.name}."))
    return Sample([message], max_tokens=20)


def ask_roots() -> ListRoots:
    return ListRoots()


@server.tool()
def get_colour(colour: Annotated[Colour, Resolve(ask_colour)]) -> Colour:
    """Get the user's colour."""
    return colour


@server.tool()
def describe_colour(answer: Annotated[types.CreateMessageResult, Resolve(ask_model)]) -> str:
    """Describe the user's colour, which takes two rounds of input."""
    return answer.content.text


@server.tool()
def list_roots(answer: Annotated[types.ListRootsResult, Resolve(ask_roots)]) -> list[str]:
    """List the client's roots."""
    return [str(root.uri) for root in answer.roots]


@server.tool()
async def wait(context: Context) -> None:
    """Report progress, then wait to be cancelled."""
    try:
        await context.report_progress(1, 2, "Half way")
        await anyio.sleep_forever()
    finally:
        cancelled.set()


@server.tool()
async def get_cancellation() -> str:
    """Answer once a wait has been cancelled."""
    await cancelled.wait()
    return "The server saw the cancellation."


@server.resource("notes://first")
def first_note() -> str:
    return "The first note."


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name}."


server.run()
