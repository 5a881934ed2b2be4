"""Rules as text, in the user's own names."""

from collections.abc import Sequence
from dataclasses import dataclass

_BETWEEN = "ABCDE"  # the entities along a path from X to Y


@dataclass
class Wording:
    entities: Sequence[str]
    relations: Sequence[str]

    def atom(self, first: str, relation: int, second: str) -> str:
        """One step, turned the way that the graph has it."""
        inverse, relation = divmod(relation, len(self.relations))
        head, tail = (second, first) if inverse else (first, second)
        return f"{self.relations[relation]}({head}, {tail})"

    def path_rule(self, relation: int, steps: Sequence[int]) -> str:
        """It reads from the conclusion's head to its tail, whichever end was asked for."""
        size = len(self.relations)
        if relation >= size:
            relation, steps = relation - size, [(x + size) % (2 * size) for x in reversed(steps)]
        ends = ["X", *_BETWEEN[: len(steps) - 1], "Y"]
        body = ", ".join(self.atom(a, step, b) for a, step, b in zip(ends, steps, ends[1:]))
        return f"{self.atom('X', relation, 'Y')} ← {body}"

    def constant_rule(self, relation: int, answer: int, other: int, constant: int) -> str:
        free = "X" if relation < len(self.relations) else "Y"
        conclusion = self.atom(free, relation, self.entities[answer])
        return f"{conclusion} ← {self.atom(free, other, self.entities[constant])}"

    def already_has(self, entity: int, relation: int) -> str:
        end = "head" if relation < len(self.relations) else "tail"
        name = self.relations[relation % len(self.relations)]
        return f'{self.entities[entity]} is already the {end} of a "{name}" fact, and few have two'

    def fact(self, first: int, relation: int, second: int) -> list[str]:
        inverse, relation = divmod(relation, len(self.relations))
        head, tail = (second, first) if inverse else (first, second)
        return [self.entities[head], self.relations[relation], self.entities[tail]]
