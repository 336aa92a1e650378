"""Token sequences merged on their common prefixes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Nodes = NDArray[np.int64]


class PrefixTree:
    """A tree with a token in each node. Nodes are numbered depth first, so those below a node directly follow it.

    Attributes:
        tokens: each node's token.
        depths: each node's position in its sequences.
        ends: for each node, the number of the first later node that is not below it.
        tails: the nodes of each sequence's last `tail` tokens, with the shape (sequences, tail).
    """

    def __init__(self, sequences: Sequence[list[int]], tail: int = 1) -> None:
        arrays = [np.array(sequence, dtype=">u4") for sequence in sequences]
        # As big-endian bytes they sort in the same order, and far faster.
        order = sorted(range(len(arrays)), key=lambda index: arrays[index].tobytes())
        self.tails = np.empty((len(sequences), tail), dtype=np.int64)
        numbers = np.arange(max(tail, *map(len, arrays)))
        tokens, depths, closed, path, previous, count = [], [], [], numbers.copy(), arrays[0][:0], 0
        for index in order:
            sequence = arrays[index]
            differing = (sequence[: len(previous)] != previous[: len(sequence)]).nonzero()[0]
            shared = int(differing[0]) if len(differing) else min(len(sequence), len(previous))
            closed.append((path[shared : len(previous)].copy(), count))
            tokens.append(sequence[shared:])
            depths.append(numbers[shared : len(sequence)])
            path[shared : len(sequence)] = depths[-1] + (count - shared)
            count += len(sequence) - shared
            self.tails[index] = path.take(numbers[:tail] + (len(sequence) - tail), mode="clip")
            previous = sequence
        self.tokens, self.depths = np.concatenate(tokens).astype(np.int64), np.concatenate(depths)
        self.ends = np.full(count, count)
        for nodes, end in closed:
            self.ends[nodes] = end

    def __len__(self) -> int:
        return len(self.tokens)

    def visible(self, nodes: Nodes, keys: Nodes) -> NDArray[np.bool_]:
        """Flag the keys that each node may attend to: itself and its ancestors. The shape is (nodes, keys)."""
        return (keys <= nodes[:, None]) & (nodes[:, None] < self.ends[keys])
