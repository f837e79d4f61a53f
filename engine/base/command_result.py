"""What a command left behind when it exited."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CommandResult:
    code: int
    stdout: str
    stderr: str

    @property
    def failure(self) -> str | None:
        if not self.code:
            return None
        how = f"exited with {self.code}" if self.code > 0 else f"was ended by signal {-self.code}"
        return f"the command {how}"
