"""Requirements on scores, such as ``bras>=0.8``. They are parsed, and never run as code."""

import operator
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from sc_metrics._inputs.keys import check_key
from sc_metrics.evaluation.display import wrapped
from sc_metrics.evaluation.table import METRICS, SUMMARIES

if TYPE_CHECKING:
    from sc_metrics.evaluation.result import Evaluation

_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_GRAMMAR = re.compile(
    rf"""(?:(?P<embedding>.+?)\s*:\s*)? (?P<metric>\w+) \s* (?P<comparison>[<>]=?) \s*
    (?: (?P<number>[-+]?{_NUMBER}) | (?P<reference>baseline|ceiling) \s* (?P<offset>[-+]\s*{_NUMBER})? )""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Requirement:
    """A bound on one score. `reference` is "baseline", "ceiling" or None, and `offset` is added to it."""

    text: str
    embedding: str | None
    metric: str
    comparison: str
    reference: str | None
    offset: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        """Read a requirement, or say how one is written."""
        if not (isinstance(text, str) and (parts := _GRAMMAR.fullmatch(text.strip()))):
            raise ValueError(
                f"Cannot read the requirement {text!r}. Give each comparison on its own, such as 'bras>=0.8', "
                "'leiden_ari>=baseline-0.05' or 'cilisi>=ceiling-0.1'. In a shell it needs quotes."
            )
        check_key(parts["metric"], [*METRICS, *SUMMARIES], "the list of metrics")
        offset = float("".join((parts["number"] or parts["offset"] or "0").split()))
        bound = parts[0][parts.start("metric") :]
        return cls(bound, parts["embedding"], parts["metric"], parts["comparison"], parts["reference"], offset)

    def embeddings(self, scored: Iterable[str], baseline: str | None) -> list[str]:
        """Return the embeddings that must meet it: the one that it names, or else all but the baseline."""
        if self.reference == "baseline" and baseline is None:
            raise ValueError(f"{self.text!r} needs a baseline, but none was named.")
        if self.embedding is not None:
            check_key(self.embedding, scored, "the scored embeddings")
            return [self.embedding]
        if not (others := [key for key in scored if key != baseline]):
            raise ValueError(f"{self.text!r} applies to every embedding but the baseline, and there is no other.")
        return others

    def limit(self, evaluation: "Evaluation", embedding: str) -> float:
        """Return the number with which an embedding's score is compared."""
        if self.reference == "baseline":
            return evaluation.scores.loc[evaluation.baseline, self.metric] + self.offset
        if self.reference == "ceiling":
            if evaluation.ceilings is None or self.metric not in evaluation.ceilings:
                raise ValueError(f"{self.text!r} needs a ceiling, but the scores have none for {self.metric}.")
            return evaluation.ceilings.loc[embedding, self.metric] + self.offset
        return self.offset


@dataclass(frozen=True, eq=False)
class Verdict:
    """The result of :meth:`Evaluation.check`. It is true when every requirement holds.

    Attributes
    ----------
    table
        A row per ``requirement`` and ``embedding``, with the ``score``, the ``limit`` that it was compared with,
        and whether it ``passed``. NaN never passes.
    """

    table: pd.DataFrame

    @property
    def passed(self) -> bool:
        """Whether every requirement holds."""
        return bool(self.table["passed"].all())

    @property
    def summary(self) -> str:
        """The outcome in one sentence."""
        outcome, count = ("Passed", len(self.table)) if self.passed else ("Failed", (~self.table["passed"]).sum())
        return f"{outcome} {count} of {len(self.table)} checks."

    def lines(self) -> list[tuple[bool, str]]:
        """Return each check's outcome, with its numbers in words."""
        return [
            (row.passed, f"{row.embedding}: {row.requirement} ({_compared(row.score, row.limit)})")
            for row in self.table.itertuples()
        ]

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [wrapped(line, "pass  " if passed else "FAIL  ") for passed, line in self.lines()]
        return "\n".join([*lines, self.summary])


def check(evaluation: "Evaluation", requirements: Iterable[str]) -> Verdict:
    """Test each requirement on the embeddings that it applies to."""
    rows = []
    for requirement in map(Requirement.parse, requirements):
        for name in metrics_behind(requirement.metric):
            if name not in evaluation.scores:
                raise ValueError(f"{requirement.text!r} needs {name}, which was not among the metrics that were run.")
        for key in requirement.embeddings(evaluation.scores.index, evaluation.baseline):
            score, limit = evaluation.scores.loc[key, requirement.metric], requirement.limit(evaluation, key)
            rows.append((requirement.text, key, score, limit, _COMPARISONS[requirement.comparison](score, limit)))
    if not rows:
        raise ValueError("There is nothing to check. Give at least one requirement, such as 'bras>=0.8'.")
    return Verdict(pd.DataFrame(rows, columns=["requirement", "embedding", "score", "limit", "passed"]))


def metrics_behind(name: str) -> list[str]:
    """Return the metrics that a summary is made of, or just the metric itself."""
    return [metric for part in SUMMARIES[name] for metric in metrics_behind(part)] if name in SUMMARIES else [name]


def _compared(score: float, limit: float) -> str:
    """Show enough digits that a near miss does not look like a tie."""
    digits = next((digits for digits in range(3, 17) if f"{score:.{digits}f}" != f"{limit:.{digits}f}"), 3)
    return f"score {score:.{digits}f}, limit {limit:.{digits}f}".replace("nan", "undefined")
