"""A file that was written for another tool, where a key that Flowdeck lacks may only warn."""

from dataclasses import dataclass

from flowdeck.engine.flow.problems import Findings
from flowdeck.engine.flow.yaml_nodes import YamlNode


@dataclass(frozen=True)
class Dialect:
    tool: str
    # What shows it, as in "it has `roles`".
    sign: str

    def __str__(self) -> str:
        return f"read as {self.tool}'s, because {self.sign}"


def refuse_guard(findings: Findings, node: YamlNode, key: str, advice: str, dialect: Dialect | None) -> None:
    message = f"`{key}` looks like a guard, and Flowdeck would run without it. {advice} Or take it out."
    if dialect:
        message += f" The file is {dialect}, where other unknown keys only warn."
    findings.stop_new_runs(node.head, message)
