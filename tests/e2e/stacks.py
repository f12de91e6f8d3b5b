"""Folded output, parsed for comparison with known answers."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Stack:
    process: str
    frames: tuple[str, ...]  # outermost first
    seconds: float

    def has(self, *names: str) -> bool:
        """Whether all of `names` are frames, in this order."""
        remaining = iter(self.frames)
        return all(name in remaining for name in names)

    def has_chain(self, *names: str) -> bool:
        """Whether each of `names` calls the next directly."""
        return any(self.frames[i : i + len(names)] == names for i in range(len(self.frames)))


class Stacks:
    def __init__(self, stacks: Iterable[Stack]) -> None:
        self.stacks = list(stacks)

    @classmethod
    def parse(cls, folded: str) -> "Stacks":
        stacks = []
        for line in folded.split("\n")[:-1]:
            path, microseconds = line.rsplit(" ", 1)
            process, *frames = path.split(";")
            stacks.append(Stack(process, tuple(frames), int(microseconds) / 1e6))
        return cls(stacks)

    def __iter__(self) -> Iterator[Stack]:
        return iter(self.stacks)

    def __repr__(self) -> str:
        """The heaviest stacks, which is what a failed assertion shows."""
        heaviest = sorted(self.stacks, key=lambda stack: -stack.seconds)[:8]
        lines = [f"{s.seconds:.3f} {s.process} {';'.join(s.frames[-12:])}" for s in heaviest]
        return "\n".join([f"{self.seconds:.3f} s in {len(self.stacks)} stacks", *lines])

    @property
    def seconds(self) -> float:
        return sum(stack.seconds for stack in self.stacks)

    @property
    def names(self) -> set[str]:
        return {frame for stack in self.stacks for frame in stack.frames}

    def where(self, wanted: Callable[[Stack], object]) -> "Stacks":
        return Stacks(filter(wanted, self.stacks))

    def having(self, *names: str) -> "Stacks":
        return self.where(lambda stack: stack.has(*names))

    def share(self, wanted: Callable[[Stack], object]) -> float:
        """Percent of the time."""
        return 100 * (self.where(wanted).seconds / self.seconds)

    def split(self, *names: str) -> list[float]:
        """How the time under any of `names` divides among them, in percent."""
        seconds = [self.having(name).seconds for name in names]
        assert any(seconds), f"none of {names} in {self}"
        return [100 * part / sum(seconds) for part in seconds]
