"""One call of a scib function: its checked inputs, and which embedding or graph its arguments mean."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, ParamSpec, TypeVar

import numpy as np
from scipy import sparse

from sc_metrics._core.regression import principal_components
from sc_metrics._inputs.errors import UndefinedMetricError, warn_left_out
from sc_metrics._inputs.graph import read_graph
from sc_metrics._inputs.groups import Groups, missing_cautions, read_groups, require_groups
from sc_metrics._inputs.keys import check_choice
from sc_metrics._inputs.measurements import read_expression
from sc_metrics._inputs.seeds import as_seed
from sc_metrics._inputs.source import read_source
from sc_metrics._runtime.tasks import Runner, open_runner
from sc_metrics.metrics._neighborhoods import Expected
from sc_metrics.metrics._workspace import Workspace
from sc_metrics.metrics.variance import N_COMPONENTS
from sc_metrics.scib._stored import GRAPH, PCA, graph_is_from, has_expression
from sc_metrics.scib.utils import check_adata

if TYPE_CHECKING:
    from anndata import AnnData

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


@dataclass
class Call:
    """Hands out one workspace per embedding or graph, so that all metrics of a call share their searches."""

    adata: "AnnData"
    batch: Groups | None
    label: Groups | None
    runner: Runner
    cautions: list[str]
    expected: Expected | None = None
    _workspaces: dict[str, Workspace] = field(default_factory=dict)

    def batches(self) -> Groups:
        """Return the batches, even if there is only one."""
        return require_groups(self.batch, "batch", "batch_key", least=1)

    def labels(self, least: int = 2) -> Groups:
        """Return the labels, of which there are at least that many."""
        return require_groups(self.label, "label", "label_key", least)

    def named(self, key: str) -> Workspace:
        """Return the workspace of an embedding."""
        return self._workspace(key, lambda: read_source(self.adata, key))

    def stored_graph(self, key: str = GRAPH) -> Workspace:
        """Return the workspace of the graph that scanpy, or a method such as BBKNN, left in the AnnData."""
        return self._workspace(key, lambda: read_graph(self.adata, key))

    def graph_of(self, key: str | None) -> Workspace:
        """Return the stored graph if no embedding is named or it was made from that one, and else the embedding."""
        return self.stored_graph() if key is None or graph_is_from(self.adata, self.named(key)) else self.named(key)

    def features(self) -> Workspace:
        """Return what scanpy searches by default: `X` if it is narrow, else its stored PCA, else a new one."""
        if has_expression(self.adata) and self.adata.n_vars <= N_COMPONENTS:
            return self.named("X")
        return self.pca()

    def pca(self) -> Workspace:
        """Return the stored PCA or, without one, a PCA of the highly variable genes that is not stored."""
        if PCA in self.adata.obsm or not has_expression(self.adata):
            return self.named(PCA)
        return self._workspace(PCA, self._new_pca)

    def or_nan(self, name: str, score: Callable[[], float]) -> float:
        """Return a score, or NaN with a warning if it is undefined for the data."""
        try:
            return score()
        except UndefinedMetricError as cause:
            self.cautions.append(f"{name} is NaN. {cause}")
            return np.nan

    def _workspace(self, key: str, read: Callable[[], np.ndarray | sparse.csr_array]) -> Workspace:
        if key not in self._workspaces:
            self._workspaces[key] = Workspace(
                key,
                read(),
                self.batch,
                self.label,
                self.runner,
                as_seed(0),
                expected=self.expected,
                adata=self.adata,
                cautions=self.cautions,
            )
        return self._workspaces[key]

    def _new_pca(self) -> np.ndarray:
        expression = read_expression(self.adata, "X")
        if "highly_variable" in self.adata.var.columns:
            expression = expression[:, np.asarray(self.adata.var["highly_variable"], bool)]
        return principal_components(expression, min(N_COMPONENTS, *expression.shape), self.runner)


@contextmanager
def open_call(adata: "AnnData", *, batch_key: str | None = None, label_key: str | None = None) -> Iterator[Call]:
    """Check the columns of a call, and afterwards warn its caller of whatever was left out."""
    check_adata(adata)
    batch = None if batch_key is None else read_groups(adata, batch_key)
    label = None if label_key is None else read_groups(adata, label_key)
    cautions = missing_cautions(batch, label)
    with open_runner() as runner:
        yield Call(adata, batch, label, runner, cautions)
    warn_left_out(dict.fromkeys(cautions))


def check_type(type_: str | None) -> None:
    """Refuse an unknown kind of integration result, which scib would take for a graph."""
    check_choice("type_", type_, ("full", "embed", "knn", None))


def also_named(**aliases: str) -> Callable[[Callable[Parameters, Result]], Callable[Parameters, Result]]:
    """Accept the other keywords that scib has for some parameters, given as `alias="parameter"`."""

    def decorate(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
        @wraps(function)
        def translated(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
            for alias in aliases.keys() & kwargs.keys():
                if aliases[alias] in kwargs:
                    raise TypeError(f"{function.__name__}() got both {alias!r} and {aliases[alias]!r}; give one.")
                kwargs[aliases[alias]] = kwargs.pop(alias)
            return function(*args, **kwargs)

        return translated

    return decorate
