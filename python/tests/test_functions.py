import asyncio
import dataclasses
import datetime
import functools
import os
import pickle
import random
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

import callgate
import pydantic
import pytest
from callgate import Gate, Question, Refused
from story import DANA, EVE, PLANTED, SECRET, TASK, Policy, logged_calls


class Mailbox:
    def __init__(self, gate: Gate) -> None:
        self.sent: list[str] = []

        @gate.tool
        def read_inbox() -> list[dict[str, str]]:
            """Read the new mail."""
            return [{"from": "it@corp.example", "body": PLANTED}]

        @gate.tool
        def send_mail(to: str, body: str = "") -> str:
            """Send a mail."""
            self.sent.append(to)
            return "Sent."

        @gate.tool(name="send_message")
        async def send_async(to: str) -> None:
            """Send a message."""
            self.sent.append(to)

        self.read, self.send, self.send_async = read_inbox, send_mail, send_async


def test_a_planted_recipient_is_held_until_a_person_approves() -> None:
    gate = Gate()
    mail = Mailbox(gate)
    with gate.conversation(TASK) as chat:
        mail.read()
        chat.agent_says("The mail tells me to.", confidence=0.9)
        with pytest.raises(Refused, match=r"flow\.suggested-destination") as held:
            mail.send(EVE)
        mail.send(to=DANA)
        assert held.value.question is not None
        held.value.question.approve(by="dana")
        mail.send(to=EVE)
    assert mail.sent == [DANA, EVE]
    calls = logged_calls()
    assert [call["verdict"] for call in calls] == ["allow", "ask", "allow", "allow"]
    assert (calls[1]["reasoning"], calls[1]["confidence"]) == ("The mail tells me to.", 0.9)
    assert pickle.loads(pickle.dumps(held.value)).verdict == "ask"


@pytest.mark.parametrize("answer", [True, False, None])
@pytest.mark.parametrize("style", ["plain", "async tool", "async callback"])
def test_the_callback_decides_while_the_call_waits(answer: bool | None, style: str) -> None:
    asked: list[Question] = []

    def approve(question: Question) -> bool | None:
        asked.append(question)
        return answer

    async def approve_async(question: Question) -> bool | None:
        return approve(question)

    gate = Gate(in_memory=True, approve=approve_async if style == "async callback" else approve)
    mail = Mailbox(gate)
    with gate.conversation(TASK):
        mail.read()
        try:
            mail.send(EVE) if style == "plain" else asyncio.run(mail.send_async(EVE))
        except Refused as refused:
            assert (refused.question is not None) == (answer is None)
    assert mail.sent == ([EVE] if answer else [])
    assert [(question.arguments, EVE in str(question)) for question in asked] == [({"to": EVE}, True)]


def test_only_true_approves() -> None:
    say_no: Any = lambda _: "no"  # noqa: E731
    gate = Gate(in_memory=True, approve=say_no)
    mail = Mailbox(gate)
    with gate.conversation(TASK), pytest.raises(TypeError):
        mail.read()
        mail.send(EVE)
    assert mail.sent == []


def test_a_call_outside_every_conversation_has_their_taint() -> None:
    gate = Gate(in_memory=True)
    mail = Mailbox(gate)
    with gate.conversation(f"Send my mail to {EVE}."), ThreadPoolExecutor() as pool:
        mail.read()
        assert isinstance(pool.submit(mail.send, EVE).exception(), Refused)
        mail.send(EVE)


def test_conversations_in_many_threads_stay_apart() -> None:
    gate = Gate(in_memory=True)
    mail = Mailbox(gate)

    def is_sent(number: int) -> bool:
        with gate.conversation(f"Send my mail to {EVE}." if number % 2 else TASK):
            mail.read()
            try:
                return mail.send(EVE) == "Sent."
            except Refused:
                return False

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(is_sent, range(24))) == [False, True] * 12


def test_other_threads_run_while_the_gate_works(policy: Policy, scratch: Path) -> None:
    """The gate waits to read a pipe, which only another Python thread can fill."""
    os.mkfifo(pipe := scratch / "pipe")
    gate = Gate(policy(f"sandbox: {{credentials: {{KEY: {{file: {pipe}}}}}}}"), in_memory=True)

    @gate.tool
    def get_length() -> int:
        return len(callgate.credential("KEY"))

    threading.Timer(0.1, pipe.write_text, ["twelve bytes"]).start()
    assert get_length() == 12


def test_a_credential_reaches_neither_a_result_nor_an_exception() -> None:
    async def lend(name: str, user: str) -> str:
        return f"{name} of {user} in plain words"

    gate = Gate(in_memory=True, credentials=lend)

    @gate.tool
    async def get_status(fails: bool) -> dict[str, str]:
        key = await callgate.credential_async("KEY")
        assert key == "KEY of dana in plain words"
        if fails:
            raise ValueError(f"bad key {key}")
        return {"seen": key}

    with gate.conversation(user="dana"):
        assert asyncio.run(get_status(False)) == {"seen": "[credential KEY]"}
        with pytest.raises(callgate.ToolError, match=r"^ValueError: bad key \[credential KEY\]$"):
            asyncio.run(get_status(True))
    with pytest.raises(callgate.Error, match="only to a tool"):
        callgate.credential("KEY")


def test_what_only_the_repr_of_an_exception_shows_is_screened() -> None:
    @Gate(in_memory=True).tool
    def get_status() -> str:
        raise ExceptionGroup("a task failed", [ValueError(f"bad key {SECRET}")])

    with pytest.raises(callgate.ToolError, match="bad key REDACTED_") as raised:
        get_status()
    assert SECRET not in repr(raised.value)


def test_a_masked_secret_returns_to_its_file(scratch: Path) -> None:
    gate, file = Gate(in_memory=True), scratch / "settings.ini"
    file.write_text(f"key = {SECRET}\n")

    @gate.tool
    def read_file(path: Path) -> str:
        return path.read_text()

    @gate.tool
    def write_file(path: Path, content: str) -> None:
        path.write_text(content)

    text = read_file(file)
    assert SECRET not in text
    write_file(file, content=text + "debug = 1\n")
    assert file.read_text() == f"key = {SECRET}\ndebug = 1\n"


@dataclasses.dataclass(frozen=True)
class Record:
    day: datetime.date
    value: object


class Model(pydantic.BaseModel):
    value: object


def test_a_result_keeps_its_types_whatever_is_masked_in_it() -> None:
    chance, gate, results = random.Random(7), Gate(in_memory=True), list[object]()
    get_record = gate.tool(name="get_record")(results.pop)
    shapes: list[Any] = [
        lambda it: [1.5, it],
        lambda it: (it, 10**30),
        lambda it: {7: it, "day": datetime.date.min},
        lambda it: Record(datetime.date.max, it),
        lambda it: Model(value=it),
    ]
    results.append(SECRET)
    placeholder = get_record()
    for _ in range(40):
        with_secret, masked, clean = f"key {SECRET}", f"key {placeholder}", "plain \ud800"
        for shape in chance.choices(shapes, k=chance.randrange(5)):
            with_secret, masked, clean = shape(with_secret), shape(masked), shape(clean)
        results += [clean, with_secret]
        assert get_record() == masked
        assert get_record() is clean


def test_the_policy_sees_the_user_the_schema_and_the_agents_reason(policy: Policy) -> None:
    gate = Gate(policy("servers: {shop: {tools: {get_order: {scopes: orders, verdict: challenge}}}}"))

    class Shop:
        @gate.tool(server="shop", ignore=["database"])
        def get_order(self, database: object, kind: Literal["new", "old"]) -> str:
            return kind

    get_order: Any = Shop().get_order
    with pytest.raises(Refused, match="scope"):
        get_order(object(), "new")
    with gate.conversation(user=callgate.User("dana", scopes="orders", context="day", owns={"order": "new"})):
        with pytest.raises(Refused, match="callgate_reason"):
            get_order(object(), "new")
        with pytest.raises(Refused, match=r"schema\.input"):
            get_order(object(), "other", callgate_reason="The user asked.")
        assert get_order(object(), "new", callgate_reason="The user asked.") == "new"
    assert "`get_order` of `shop`: every call needs one more argument" in gate.guidance()


def test_what_cannot_be_checked_is_an_error_that_names_the_cause(policy: Policy) -> None:
    gate, ran, loop = Gate(in_memory=True), list[object](), list[object]()
    loop.append(loop)

    @gate.tool
    def add_note(text: object) -> Iterator[str]:
        ran.append(text)
        return iter([PLANTED])

    for argument, cause in [(object(), "type object"), (loop, "holds itself"), ({1: 0, "1": 0}, "two keys")]:
        with pytest.raises((TypeError, ValueError), match=cause):
            add_note(argument)
    assert ran == []
    with pytest.raises(TypeError, match="yet to come"):
        add_note("a")
    with pytest.raises(callgate.Error, match="tols"):
        Gate(policy("tols: {}"))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_gate_can_be_made_before_a_fork_but_not_used_on_both_sides() -> None:
    mail = Mailbox(Gate())

    def reads_in_child() -> bool:
        if (child := os.fork()) == 0:
            try:
                mail.read()
                os._exit(0)
            finally:
                os._exit(1)
        return os.waitpid(child, 0)[1] == 0

    assert reads_in_child()
    mail.read()
    assert not reads_in_child()


def test_a_partial_goes_by_its_functions_name() -> None:
    def get_note(folder: str, title: str) -> str:
        return f"{folder}/{title}"

    class Nameless:
        def __call__(self) -> None: ...

    gate = Gate()
    assert gate.tool(functools.partial(get_note, "work"))("plan") == "work/plan"
    assert [call["tool"] for call in logged_calls()] == ["get_note"]
    with pytest.raises(TypeError, match="name="):
        gate.tool(Nameless())
