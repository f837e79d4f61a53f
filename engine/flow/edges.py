"""Where the tasks of a `workflow` lead. Tasks are given by their names in the graph, in file order."""

from flowdeck.engine.flow.steps import Task
from flowdeck.engine.language.conditions import DictCondition


def start_of(tasks: dict[str, Task]) -> str:
    return next((name for name, task in tasks.items() if task.is_start), next(iter(tasks)))


def plain_targets(tasks: dict[str, Task], name: str) -> list[str]:
    """Where a task leads when it decides nothing.

    With no `next_tasks` anywhere that is the task below it, but one branch never runs into another.
    """
    if any(task.next_tasks for task in tasks.values()):
        return tasks[name].next_tasks
    places = {name: place for place, name in enumerate(tasks)}
    branches = {
        target for place, task in enumerate(tasks.values()) for target in task.targets if places.get(target, 0) > place
    }
    return [following for following in list(tasks)[places[name] + 1 :][:1] if following not in branches]


def unreachable(tasks: dict[str, Task]) -> list[str]:
    """The tasks that nothing can lead to. None where code picks the way."""
    if any(task.routing is not None and not isinstance(task.routing, DictCondition) for task in tasks.values()):
        return []
    left, pending = dict(tasks), [start_of(tasks)]
    while pending:
        if task := left.pop(name := pending.pop(), None):
            pending += task.targets + plain_targets(tasks, name)
    return list(left)
