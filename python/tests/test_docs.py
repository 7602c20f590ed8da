"""The Python examples in the docs run, with stand-ins for the application around them."""

import ast
import asyncio
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import callgate
import mail_server
import pytest
import test_langchain
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from mcp import Client
from story import EVE, TASK, logged_calls

Names = dict[str, Any]

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)]


def verdicts() -> list[str]:
    return [call["verdict"] for call in logged_calls()]


def mails_dana(_: Names) -> None:
    assert verdicts() == ["allow"]


def asks(names: Names) -> None:
    @names["gate"].tool  # type: ignore[untyped-decorator]
    def send_mail(to: str) -> str:
        return "Sent."

    assert send_mail(EVE) == "Sent."
    assert EVE in names["prompts"][0]


def lends_a_secret(names: Names) -> None:
    assert names["create_issue"]("a task") == "Created a task with [credential TRACKER_TOKEN]."


def interrupts(names: Names) -> None:
    assert names["agent"].invoke({"messages": [TASK]}, test_langchain.THREAD)["__interrupt__"]
    graph = StateGraph(MessagesState).add_node("tools", names["node"]).add_edge(START, "tools").compile()
    turn = test_langchain.model([test_langchain.send(EVE)]).invoke(TASK)
    assert graph.invoke({"messages": [turn]})["messages"][-1].status == "error"


# What must be true after the example that holds this text.
OUTCOMES: dict[str, Callable[[Names], None]] = {
    "run_my_agent": mails_dana,
    "approve=": asks,
    "credentials=": lends_a_secret,
    "callgate.langchain": interrupts,
    "callgate.mcp": mails_dana,
}


def test_each_outcome_has_its_example() -> None:
    assert all(any(part in code for code in EXAMPLES) for part in OUTCOMES)


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_an_example_runs(code: str) -> None:
    checks = [check for part, check in OUTCOMES.items() if part in code]
    assert checks, "OUTCOMES must say what this example does"
    prompts: list[str] = []

    def agree(prompt: str) -> str:
        prompts.append(prompt)
        return "y"

    names: Names = {
        "callgate": callgate,
        "gate": callgate.Gate(),
        "run_my_agent": lambda: names["send_mail"]("dana@example.com", "The plan."),
        "input": agree,
        "prompts": prompts,
        "vault": SimpleNamespace(get=lambda user, name: "made-up-token"),
        "tracker": SimpleNamespace(create=lambda title, token: f"Created {title} with {token}."),
        "model": test_langchain.model([test_langchain.send(EVE)]),
        "tools": [test_langchain.send_mail],
        "server": mail_server.server,
        "plan": "The plan.",
        **{known.__name__: known for known in (create_agent, InMemorySaver, ToolNode, Client)},
    }
    outcome = eval(compile(code, "example", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(outcome):
        asyncio.run(outcome)
    for check in checks:
        check(names)
    assert "result" not in names or not names["result"].is_error
