"""Sampling on a prefix tree: a prompt is read once, and so is a partial reply that several samples share."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from cogbench.engines import progress
from cogbench.engines.hf.prefix_tree import Nodes, PrefixTree
from cogbench.engines.hf.streams import Stream, TokenPicker, branch
from cogbench.engines.hf.tree_model import TreeModel, TreeWalk

# All replies attend to one shared cache. It holds at most as many of their tokens as this many passes do.
_PASSES_IN_CACHE = 16


def decode_on_tree(model: TreeModel, picker: TokenPicker, streams: Sequence[list[Stream]]) -> None:
    """Finish all the streams. `streams[i]` are those of one prompt."""
    tree = PrefixTree([of_prompt[0].request.content for of_prompt in streams])
    at_leaf: dict[int, list[Stream]] = defaultdict(list)
    for leaf, of_prompt in zip(tree.tails[:, 0].tolist(), streams, strict=True):
        at_leaf[leaf] += of_prompt
    longest = max(of_prompt[0].request.max_tokens for of_prompt in streams)
    width = min(model.tokens_per_pass, _PASSES_IN_CACHE * model.tokens_per_pass // longest)
    walk = TreeWalk(model, tree)
    with model.running():
        for leaves in _batches(sorted(at_leaf), max(1, width // picker.sampling.replies), 4 * model.tokens_per_pass):
            share, passes = len(leaves) / len(at_leaf), []
            with progress.part(share / 2):
                while walk.done <= leaves[-1]:
                    passes.append(walk.advance(leaves[-1] + 1, leaves))
            logits = torch.cat(passes)
            with progress.part(share / 2):
                for start in range(0, max(len(at_leaf[leaf]) for leaf in leaves), width):
                    groups = [at_leaf[leaf][start : start + width] for leaf in leaves]
                    _decode(model, picker, tree, walk, leaves, logits, groups)
            walk.forget_finished_branches()


def _batches(leaves: list[int], most_leaves: int, most_nodes: int) -> list[Nodes]:
    batches = [[leaves[0]]]
    for leaf in leaves[1:]:
        if len(batches[-1]) == most_leaves or leaf - batches[-1][0] > most_nodes:
            batches.append([])
        batches[-1].append(leaf)
    return [np.array(batch) for batch in batches]


def _decode(
    model: TreeModel,
    picker: TokenPicker,
    tree: PrefixTree,
    walk: TreeWalk,
    leaves: Nodes,
    logits: torch.Tensor,
    groups: list[list[Stream]],
) -> None:
    """Finish the streams at these leaves. A group of equal streams splits where they pick different tokens."""
    rows = [row for row, group in enumerate(groups) if group]
    groups, logits, leaves = [groups[row] for row in rows], logits[rows], leaves[rows]
    positions, visible = tree.depths[leaves], tree.visible(leaves, walk.keys)
    past = walk.past.fork()
    while True:
        picker.pick(logits, groups)
        branches = branch(groups)
        if not branches:
            return
        parents, tokens = np.array(list(branches)).T.copy()
        groups, positions, visible = list(branches.values()), positions[parents] + 1, visible[parents]
        if (needed := visible.max(axis=0)).mean() < 0.8:
            past.keep(needed)
            visible = visible[:, needed]
        visible = np.hstack([visible, np.eye(len(groups), dtype=bool)])
        with progress.part(1 / groups[0][0].request.max_tokens):
            logits = model.read(past, tokens, positions, visible, np.arange(len(groups)))
