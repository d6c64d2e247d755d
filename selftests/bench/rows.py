"""One line of the report, and how its two sides are sampled."""

import operator
from dataclasses import dataclass
from statistics import median
from typing import Callable, Optional

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">=": operator.ge}
_LAYOUT = "{:<41}{:>16}  {:<11}{:>16}{:>7}  {}"
HEADER = _LAYOUT.format("", "osh", "beside", "", "ratio", "target")


@dataclass
class Row:
    label: str
    unit: str
    ours: float
    rival: str
    theirs: float
    # What the ratio of ours to theirs should be, such as ("<=", 1.5).
    target: Optional[tuple[str, float]] = None

    def __str__(self) -> str:
        ratio = self.ours / self.theirs
        verdict = ""
        if self.target:
            sign, bound = self.target
            met = _COMPARISONS[sign](ratio, bound)
            verdict = f"{sign} {bound:.2f} {'met' if met else 'MISSED'}"
        return _LAYOUT.format(self.label, self._amount(self.ours), self.rival,
                              self._amount(self.theirs), f"{ratio:.2f}", verdict).rstrip()

    def _amount(self, value: float) -> str:
        return f"{value:,.{0 if abs(value) >= 100 else 2}f} {self.unit}"


def interleave(rounds: int, *contenders: Callable[[], float]) -> list[float]:
    """The median of each. They take turns, in alternating order, so that drift hits them alike."""
    samples: list[list[float]] = [[] for _ in contenders]
    turns = list(zip(contenders, samples))
    for _ in range(rounds):
        for contender, taken in turns:
            taken.append(contender())
        turns.reverse()
    return [median(taken) for taken in samples]
