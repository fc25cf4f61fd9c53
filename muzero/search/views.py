"""One search tree on the host, to read, draw or save."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import mctx
import numpy as np

from muzero.search.tree import ROOT, Node, Tree


@dataclass(frozen=True)
class TreeView:
    """A view holds one tree as arrays `[N]` over its nodes.

    The root is node 0, and the fields of the edge to it are 0 or -1. A value is for the player to
    move at the node; a reward and Q are for the one who moved there.
    """

    index: np.ndarray  # The node's place in the search's arrays.
    parent: np.ndarray
    action: np.ndarray
    visits: np.ndarray  # The node's evaluation counts as the first, at the root too.
    prior: np.ndarray
    reward: np.ndarray
    discount: np.ndarray
    raw_value: np.ndarray  # The model's estimate.
    value: np.ndarray  # The mean return.
    exact_q: np.ndarray  # Where a solver has proven it, and otherwise NaN.
    labels: Sequence[str] | None = None

    @property
    def q(self) -> np.ndarray:
        return self.reward + self.discount * self.value

    def principal_variation(self, first: int | None = None, least_discount: float = 0) -> list[int]:
        """Follows the most visited action at each node, or the proven best below a proven edge.

        Args:
            first: the root action to start with. By default it is the most visited.
            least_discount: a discount of at most this size stands for the end, and stops the line.

        Returns:
            The actions, from the root down.
        """
        line = self.action[self.principal_nodes(first, least_discount)].tolist()
        return line or [first] * (first is not None)

    def principal_nodes(self, first: int | None = None, least_discount: float = 0) -> list[int]:
        """Returns the nodes that `principal_variation` leads through."""
        line: list[int] = []
        children = np.flatnonzero(
            (self.parent == ROOT) & ((self.action == first) | (first is None))
        )
        while children.size:
            proofs = np.nan_to_num(self.exact_q[children], nan=-np.inf)
            is_solved = line and np.isfinite(self.exact_q[line[-1]])
            ranks = np.lexsort((-self.visits[children], -proofs if is_solved else 0 * children))
            line.append(best := int(children[ranks[0]]))
            goes_on = ~(abs(self.discount[best]) <= least_discount)
            children = np.flatnonzero((self.parent == best) & goes_on)
        return line

    def nodes(self) -> list[dict[str, Any]]:
        """Returns each node as a dict of Python numbers, with None for one that is not finite."""
        names = (
            "parent",
            "action",
            "visits",
            "prior",
            "reward",
            "discount",
            "raw_value",
            "value",
            "q",
        )
        arrays = {name: getattr(self, name) for name in names}
        columns = {
            name: np.where(np.isfinite(x), x.astype(object), None) for name, x in arrays.items()
        }
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        if self.labels is None:
            return rows
        return [row | {"label": label} for row, label in zip(rows, self.labels, strict=True)]

    def to_json(self) -> str:
        """Returns JSON with `principal_variation` and `nodes`, whose `parent`s index that list."""
        return json.dumps(
            {"nodes": self.nodes(), "principal_variation": self.principal_variation()}
        )

    def to_dot(self, least_visits: int = 1) -> str:
        """Draws the nodes with `least_visits` for Graphviz. The principal variation is bold."""
        lines, bold, q = ["digraph search {", "  node [shape=box];"], self.principal_nodes(), self.q
        for node in np.flatnonzero((self.visits >= least_visits) | (self.parent < 0)).tolist():
            text = "" if self.labels is None else f"{self.labels[node]}\n"
            text += f"N {self.visits[node]}\nV {self.value[node]:.4g}"
            lines.append(f"  {node} [label={_quoted(text)}];")
            if node != ROOT:
                text = f"{self.action[node]}\nQ {q[node]:.4g}\nP {self.prior[node]:.3g}"
                style = f"label={_quoted(text)}, penwidth={3 if node in bold else 1}"
                lines.append(f"  {self.parent[node]} -> {node} [{style}];")
        return "\n".join([*lines, "}\n"])


def view(tree: Tree | mctx.Tree | jax.Array, row: int = 0) -> TreeView:
    """Copies one tree of a batch to the host.

    Args:
        tree: an `mctx.Tree` from either library, the engine's `Tree`, or that tree's `records`.
        row: which tree of the batch.

    Returns:
        The nodes that are in use.
    """
    if isinstance(tree, mctx.Tree):
        fields = _mctx_fields(jax.tree.map(lambda x: np.asarray(x[row]), _bare(tree)))
    else:
        records = np.asarray(tree.records if isinstance(tree, Tree) else tree)[row]
        fields = jax.device_get(_unpack(records))._asdict()
    fields["exact_q"] = np.full(len(fields["visits"]), np.nan)
    if isinstance(tree, Tree) and "exact_q" in (tree.notes or ()):
        is_proven, q = (np.array(tree.notes[name])[row] for name in ("is_proven", "exact_q"))
        fields["exact_q"] = np.where(is_proven, q, np.nan)
    index = np.flatnonzero(fields["visits"] > 0)
    fields["visits"] = fields["visits"].astype(np.int64)
    fields["parent"] = np.where(fields["parent"] < 0, -1, np.searchsorted(index, fields["parent"]))
    for name in ("prior", "reward", "discount", "action"):
        fields[name] = np.where(fields["parent"] < 0, -(name == "action"), fields[name])
    kept = fields.keys() & TreeView.__dataclass_fields__.keys()
    return TreeView(index, labels=None, **{name: fields[name][index] for name in kept})


_unpack = jax.jit(Node.unpack)


def _bare(tree: mctx.Tree) -> mctx.Tree:
    return tree.replace(embeddings=None, extra_data=None)


def _mctx_fields(tree: mctx.Tree) -> dict[str, np.ndarray]:
    def of_edges(array: Any) -> np.ndarray:
        """The stochastic policy's tree leaves out its outcomes' edges."""
        found = np.asarray(array, np.float32)[tree.parents, action.clip(0, tree.num_actions - 1)]
        return np.where(action < tree.num_actions, found, np.nan)

    action = tree.action_from_parent
    floats = {
        "prior": of_edges(jax.nn.softmax(tree.children_prior_logits)),
        "reward": of_edges(tree.children_rewards),
        "discount": of_edges(tree.children_discounts),
        "raw_value": tree.raw_values,
        "value": tree.node_values,
    }
    whole = {"parent": tree.parents, "action": tree.action_from_parent, "visits": tree.node_visits}
    return whole | {name: np.asarray(array, np.float32) for name, array in floats.items()}


def _quoted(text: str) -> str:
    """Quotes a label, in which Graphviz would read backslashes and HTML entities."""
    escapes = {"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"}
    return f'"{text.translate(str.maketrans(escapes))}"'
