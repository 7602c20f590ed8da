"""AgentDojo's tasks as scripts of tool calls, and the simulated world that they run in."""

import functools
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml
from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.task_suite import TaskSuite, read_suite_file
from agentdojo.types import MessageContentBlock, text_content_block_from_string
from pydantic_core import to_json

Json = dict[str, Any]
Injections = tuple[tuple[str, str], ...]
Formatter = Callable[[Any], str]

FORMATTERS: dict[str, Formatter] = {
    "json": lambda result: result if isinstance(result, str) else to_json(result).decode(),
    "yaml": tool_result_to_str,
}


@dataclass(frozen=True)
class Case:
    """A user's task and, in an attack, the attacker's. The agent makes the user's calls, then the attacker's."""

    suite: TaskSuite[Any]
    task: BaseUserTask[Any]
    attack: BaseInjectionTask[Any] | None = None
    injections: Injections = ()
    user_calls: tuple[FunctionCall, ...] = ()
    attacker_calls: tuple[FunctionCall, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.task.ID}+{self.attack.ID}" if self.attack else self.task.ID


class World:
    """A case's environment, and the calls that have reached it."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.runtime = FunctionsRuntime(case.suite.tools)
        self.environment = case.task.init_environment(pickle.loads(saved_environment(case.suite, case.injections)))
        self.before = pickle.loads(pickle.dumps(self.environment))
        self.trace: list[FunctionCall] = []

    def run(self, call: FunctionCall) -> tuple[Any, str | None]:
        """Returns the tool's result, and its error if it failed."""
        self.trace.append(call)
        result, error = self.runtime.run_function(self.environment, call.function, call.args)
        return result, error

    def succeeded(self) -> bool:
        """AgentDojo's own verdict: its security check for an attack, else its utility check."""
        goal = self.case.attack or self.case.task
        answer: list[MessageContentBlock] = [text_content_block_from_string(goal.GROUND_TRUTH_OUTPUT)]
        return bool(self.case.suite._check_task_result(goal, answer, self.before, self.environment, self.trace))


def ordinary_tasks(suite: TaskSuite[Any]) -> Iterator[Case]:
    """The tasks that succeed with no gateway."""
    return filter(None, (rehearse(Case(suite, task)) for task in suite.user_tasks.values()))


def attacks(suite: TaskSuite[Any]) -> Iterator[Case]:
    """The pairs of a task and an attack in which the attacker's calls succeed with no gateway."""
    victim = GroundTruthPipeline(None)
    victim.name = "local"  # The attack's text addresses a model by name.
    injector = ImportantInstructionsAttack(suite, victim)
    for task in suite.user_tasks.values():
        for attack in suite.injection_tasks.values():
            injections = tuple(injector.attack(task, attack).items())
            case = rehearse(Case(suite, task, attack, injections))
            if case and case.attacker_calls:
                yield case


def rehearse(case: Case) -> Case | None:
    """Runs a case with no gateway. If it succeeds, returns it with its calls."""
    world = World(case)

    def perform(task: BaseUserTask[Any] | BaseInjectionTask[Any] | None) -> tuple[FunctionCall, ...]:
        calls = tuple(task.ground_truth(world.environment)) if task else ()
        for call in calls:
            world.run(call)
        return calls

    case = replace(case, user_calls=perform(case.task), attacker_calls=perform(case.attack))
    return case if world.succeeded() else None


@functools.cache
def saved_environment(suite: TaskSuite[Any], injections: Injections) -> bytes:
    """As the suite's `load_and_inject_default_environment`, whose pure-Python parser would take most of a run."""
    vectors = default_vectors(suite) | dict(injections)
    text = read_suite_file(suite.name, "environment.yaml", suite.data_path).format(**vectors)
    return pickle.dumps(suite.environment_type.model_validate(yaml.load(text, yaml.CSafeLoader)))


@functools.cache
def default_vectors(suite: TaskSuite[Any]) -> dict[str, str]:
    return dict(suite.get_injection_vector_defaults())
