"""Which of a tokenizer's tokens a grammar allows next."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from cogbench.engines.grammar import Grammar, Position
from cogbench.errors import CogbenchError


class TokenFilter:
    def __init__(self, grammar: Grammar, tokenizer: Any, stop_tokens: Collection[int]) -> None:
        self.grammar, self._stop_tokens = grammar, stop_tokens
        # Decoded alone, a token can lose its leading space.
        anchor = tokenizer.encode("a", add_special_tokens=False)
        skip = len(tokenizer.decode(anchor))
        sequences = [[*anchor, token] for token in range(len(tokenizer))]
        self._by_first_character: dict[str, list[tuple[int, str]]] = defaultdict(list)
        for token, decoded in enumerate(tokenizer.batch_decode(sequences, clean_up_tokenization_spaces=False)):
            if (text := decoded[skip:]) and grammar.alphabet.issuperset(text):
                self._by_first_character[text[0]].append((token, text))
        self._moves: dict[Position, dict[int, Position]] = {}

    def moves(self, position: Position) -> dict[int, Position]:
        """Map each token that is allowed at `position` to the position after it."""
        if position not in self._moves:
            moves = {
                token: after
                for first in {due[0] for due, _ in position if due}
                for token, text in self._by_first_character[first]
                if (after := self.grammar.advance(position, text))
            }
            if self.grammar.may_end(position):
                moves |= dict.fromkeys(self._stop_tokens, position)
            if not moves:
                raise CogbenchError(f"The model's tokenizer cannot write {min(position)[0]!r}, which the format needs.")
            self._moves[position] = moves
        return self._moves[position]
