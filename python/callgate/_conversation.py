"""One context of the model."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self, TypeVar

from . import _native
from ._errors import Error
from ._native import Call, Permit, Question, Server

if TYPE_CHECKING:
    from ._gate import Gate

T = TypeVar("T")

entered: ContextVar[tuple["Conversation", ...]] = ContextVar("callgate.conversations", default=())


@dataclass(frozen=True)
class User:
    """Who the agent works for, as your application has authenticated them."""

    name: str
    scopes: Sequence[str] = ()
    context: Sequence[str] = ()
    """Flags that the deployment sets, such as `change-window`."""
    owns: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The user's own resources by kind, such as `account`."""

    def __post_init__(self) -> None:
        # A string is a sequence of strings too. As in a policy, it stands for a list of one.
        def listed(names: Sequence[str]) -> Sequence[str]:
            return (names,) if isinstance(names, str) else names

        object.__setattr__(self, "scopes", listed(self.scopes))
        object.__setattr__(self, "context", listed(self.context))
        object.__setattr__(self, "owns", {kind: listed(names) for kind, names in self.owns.items()})


class Conversation:
    """What one context of the model has read and done. Calls inside its `with` block belong to it.

    It can be entered any number of times, in any thread or task.
    """

    def __init__(
        self, gate: "Gate", native: _native.Conversation, user: User | None = None, vouches: bool = True
    ) -> None:
        self.gate = gate
        self._native, self._user, self._vouches = native, user, vouches
        self._messages: list[str] = []

    @property
    def name(self) -> str:
        """Its name in the log."""
        return self._native.name

    @property
    def user(self) -> str:
        return self._native.user

    def __enter__(self) -> Self:
        entered.set((*entered.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        entered.set(entered.get()[:-1])

    def user_says(self, message: str) -> None:
        """Passes on a message from the user. What they typed counts as their own choice."""
        self._native.user_says(message)
        self._messages.append(message)

    def agent_says(self, reasoning: str, confidence: float | None = None) -> None:
        """Passes on the model's reasoning, and its confidence from 0 to 1, for the calls that follow.

        Both are recorded and scored, and can only count against a call.
        """
        self._native.agent_says(reasoning, confidence)

    def read(self, source: str, text: str) -> str:
        """Screens outside text that reaches the model without a call, such as a retrieved document."""
        return self._native.read(source, text)

    def _decide(self, server: Server, call: Call) -> Permit:
        while isinstance(decision := self._native.check(server, call), Question):
            answer = self.gate._approve(decision) if self.gate._approve else None
            if inspect.isawaitable(answer):
                getattr(answer, "close", lambda: None)()
                raise Error("the `approve` callback is async, so the tool must be too")
            decision._settle(answer)
        return decision

    async def _decide_async(self, server: Server, call: Call) -> Permit:
        while isinstance(decision := await self._check_async(server, call), Question):
            # A plain callback may wait for a person, so it gets a thread.
            answer = await asyncio.to_thread(self.gate._approve, decision) if self.gate._approve else None
            await self._step(decision._settle, await answer if inspect.isawaitable(answer) else answer)
        return decision

    async def _check_async(self, server: Server, call: Call) -> Permit | Question:
        return self._native.check_at_once(server, call) or await asyncio.to_thread(self._native.check, server, call)

    async def _step(self, step: Callable[..., T], *arguments: object) -> T:
        """Runs a step that writes to the log. A thread costs more than that, unless the log is on another machine."""
        return await asyncio.to_thread(step, *arguments) if self._native.waits_for_log else step(*arguments)
