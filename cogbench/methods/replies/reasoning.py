"""Removing a model's reasoning from its reply."""

import re

# Any short tag: <seed:think>, <|END_THINKING|>, ◁think▷, or capitals in square brackets, such as [/THINK].
_TAG = r"[<◁][^<>◁▷\n]{1,40}[>▷]|\[[A-Z/_ ]{1,40}]"
# What a tag is for is told from its words, so that the tags of a new model family are understood too.
_NAMES_REASONING = re.compile(r"think|thought|reason|analysis|reflect|scratch|monologue|deliberat|\bcot\b")
_NAMES_THINKING = re.compile(r"think|thought")
_NAMES_ANSWER = re.compile(r"response|answer|solution")
_STARTS, _ENDS = {"start", "begin"}, {"/", "end", "stop"}

# Markers that are not such tags, and the tag that each stands for.
_OTHER_MARKERS = {
    # gpt-oss, with its special tokens and after a server has dropped them.
    r"<\|channel\|>(?:analysis|commentary)|(?:\A|assistant)analysis(?=[A-Z])": "<think>",
    r"<\|channel\|>final[^\n]{0,40}?<\|message\|>|assistantfinal": "</think>",
    # Gemma.
    r"<\|channel>|<unused94>|\Athought\n": "<think>",
    r"<channel\|>|<unused95>": "</think>",
    # Apriel and Qwen open theirs in prose.
    r"\A\s*+(?:Here are my reasoning steps|Thinking Process):": "<think>",
    # Granite. Its second phrase is ordinary English, so it ends only what its first began.
    r"\A\s*+Here(?: is|'s) my thought process:": "<reasoning in prose>",
    r"Here(?: is|'s) my response:": "</reasoning in prose>",
}
_MARKER = re.compile("|".join(f"({pattern})" for pattern in _OTHER_MARKERS) + f"|{_TAG}")
_STANDS_FOR = list(_OTHER_MARKERS.values())


def without_reasoning(reply: str) -> str:
    """The text outside all reasoning. Empty if some reasoning never ends."""
    kept: list[str] = []
    unclosed: set[str] = set()
    position = 0
    for marker in _MARKER.finditer(reply):
        tag = _STANDS_FOR[marker.lastindex - 1] if marker.lastindex else marker[0]
        words = re.findall(r"/|[a-z]+", tag.lower())
        name = " ".join(word for word in words if word not in _STARTS | _ENDS)
        starts, ends = not _STARTS.isdisjoint(words), not _ENDS.isdisjoint(words)
        is_reasoning = _NAMES_REASONING.search(name)
        if not is_reasoning and not ((starts or (ends and "/" not in words)) and _NAMES_ANSWER.search(name)):
            continue
        if not unclosed:
            kept.append(reply[position : marker.start()])
        position = marker.end()
        if not is_reasoning:
            if starts:  # Such as [BEGIN FINAL RESPONSE]: whatever came before it was reasoning.
                kept, unclosed = [], set()
        elif not ends:
            unclosed.add(name)
        elif not unclosed:  # The prompt opened this reasoning.
            kept = []
        elif _NAMES_THINKING.search(name):  # Thinking is outermost, and an engine may open it under another name.
            unclosed.clear()
        else:
            unclosed.discard(name)
    return "" if unclosed else "\n".join([*kept, reply[position:]])
