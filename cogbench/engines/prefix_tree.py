"""Token sequences merged on their common prefixes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Nodes = NDArray[np.int64]


class PrefixTree:
    """A node is a token. Nodes are numbered depth first, so node j is i or an ancestor of it iff j <= i < ends[j].

    Attributes:
        tokens, depths, ends: per node.
        tails: shape (sequences, tail); the nodes of each sequence's last tokens.
    """

    def __init__(self, sequences: Sequence[list[int]], tail: int = 1) -> None:
        tokens, depths, closed = [], [], []
        self.tails = np.empty((len(sequences), tail), dtype=np.int64)
        previous = path = np.empty(0, dtype=np.int64)
        count = 0
        for index in sorted(range(len(sequences)), key=sequences.__getitem__):
            sequence = np.array(sequences[index], dtype=np.int64)
            overlap = min(len(sequence), len(previous))
            shared = int(np.argmax(np.append(sequence[:overlap] != previous[:overlap], True)))
            closed.append((path[shared:].copy(), count))
            tokens.append(sequence[shared:].copy())
            depths.append(np.arange(shared, len(sequence)))
            path = np.concatenate([path[:shared], count + np.arange(len(sequence) - shared)])
            count += len(sequence) - shared
            self.tails[index] = path.take(np.arange(len(path) - tail, len(path)), mode="clip")
            previous = sequence
        self.tokens, self.depths = np.concatenate(tokens), np.concatenate(depths)
        self.ends = np.full(count, count)
        for nodes, end in closed:
            self.ends[nodes] = end

    def __len__(self) -> int:
        return len(self.tokens)

    def visible(self, nodes: Nodes, keys: Nodes) -> NDArray[np.bool_]:
        """Shape (nodes, keys): which keys each node may attend to."""
        return (keys <= nodes[:, None]) & (nodes[:, None] < self.ends[keys])
