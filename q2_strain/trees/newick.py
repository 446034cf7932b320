"""Newick text to and from `Tree`. Tip labels are kept exactly, underscores included."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from q2_strain.runtime.encoding import encoding_of
from q2_strain.trees.nexus import extract_tree, is_nexus
from q2_strain.trees.tree import MAX_TIPS, Tree

_TOKEN = re.compile(
    r"""\s+ | \[[^\]]*\]
    | (?P<mark>[(),:;])
    | '(?P<single>(?:[^']|'')*)'
    | "(?P<double>[^"]*)"
    | (?P<bare>[^\s(),:;\[\]'"](?:[^(),:;\[\]\r\n]*[^\s(),:;\[\]])?)
    | (?P<stray>.)""",
    re.VERBOSE,
)
_OPENING = re.compile(r"(?:\s|\[[^\]]*\])*\(")
_NEEDS_QUOTES = re.compile(r"""[\s(),:;\[\]'"]""")


def looks_like_newick(text: str) -> bool:
    return _OPENING.match(text) is not None


def read_newick(path: Path, source: str | None = None) -> Tree:
    """Read the one tree of a Newick or NEXUS file. `source` is what errors call it."""
    try:
        with path.open("rb") as file:
            text = path.read_text(encoding=encoding_of(file))
        return parse_newick(*extract_tree(text)) if is_nexus(text) else parse_newick(text)
    except ValueError as error:
        raise ValueError(f"Cannot read {source or path.name}: {error}") from None


def parse_newick(text: str, translation: Mapping[str, str] | None = None) -> Tree:
    """Parse one tree. Comments and the labels of inner nodes are ignored."""
    if not looks_like_newick(text):
        raise ValueError("it is not a Newick tree, which starts with '('. Save the tree as Newick.")
    parent, length, labels = _read_nodes(text)
    inner = set(parent)
    tips = [node for node in range(len(parent)) if node not in inner]
    length[0] = 0.0
    names = tuple(labels.get(tip, "") for tip in tips)
    if translation:
        names = tuple(translation.get(name, name) for name in names)
    tree = Tree(np.array(parent), np.array(length), names)
    _check_names(tree)
    _check_lengths(tree)
    return tree


def format_newick(tree: Tree) -> str:
    """The tree as one line, with lengths at full precision."""
    parent, length = tree.parent.tolist(), tree.length.tolist()
    names = dict(zip(tree.tips.tolist(), tree.names, strict=True))
    parts = []
    for node, following in enumerate([*parent[1:], 0]):
        if node not in names:
            parts.append("(")
            continue
        parts.append(f"{_quoted(names[node])}:{length[node]!r}")
        above = parent[node]
        while above > following:
            parts.append(f"):{length[above]!r}")
            above = parent[above]
        parts.append(",")
    body = "".join(parts[:-1])
    return f"{body});\n" if len(parent) > 1 else f"({body});\n"


def _quoted(name: str) -> str:
    return "'" + name.replace("'", "''") + "'" if _NEEDS_QUOTES.search(name) else name


def _read_nodes(text: str) -> tuple[list[int], list[float], dict[int, str]]:
    parent, length = [-1], [math.nan]
    labels: dict[int, str] = {}
    node, n_tips = 0, 1
    state = "node"  # then "label", "colon", "length", and at last "end"
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        if kind is None:
            continue
        value = token[kind]
        if state == "end":
            if value in "(,":
                raise ValueError("it holds more than one tree. Put each in a file of its own.")
            raise _misplaced(text, token, "nothing may follow the closing ';'")
        if state == "colon":
            try:
                length[node], state = float(value), "length"
            except ValueError:
                raise _misplaced(text, token, "a length must follow ':'") from None
        elif kind in ("bare", "single", "double") and state in ("node", "closed"):
            labels[node] = value.replace("''", "'") if kind == "single" else value
            state = "label"
        elif kind != "mark":
            raise _misplaced(text, token, "check the quotes and commas there")
        elif value == ":" and state != "length":
            state = "colon"
        elif (value == "(" and state == "node") or (value == "," and node):
            n_tips += value == ","
            if n_tips > MAX_TIPS:
                raise ValueError(f"it has over {MAX_TIPS:,} tips, the limit. Prune it.")
            parent.append(node if value == "(" else parent[node])
            length.append(math.nan)
            node, state = len(parent) - 1, "node"
        elif value == ")" and node:
            node, state = parent[node], "closed"
        elif value == ";" and not node:
            state = "end"
        else:
            raise _misplaced(text, token, "check the brackets, and quote labels that hold ():,;")
    if node:
        raise ValueError("it ends before its brackets close. Is the file cut off?")
    return parent, length, labels


def _misplaced(text: str, token: re.Match[str], advice: str) -> ValueError:
    before = text[max(token.start() - 30, 0) : token.start()]
    return ValueError(
        f"unexpected {token[0][:30]!r} at character {token.start() + 1}, "
        f"after {before!r}; {advice}."
    )


def _check_names(tree: Tree) -> None:
    if "" in tree.names:
        position = tree.names.index("")
        after = f", after {tree.names[position - 1]!r}," if position else ""
        raise ValueError(
            f"tip {position + 1}{after} has no name. Label every tip with its sample id."
        )
    name, count = Counter(tree.names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"the tip {name!r} occurs {count} times. Give each tip a name of its own.")


def _check_lengths(tree: Tree) -> None:
    for is_bad, problem, mend in (
        (~np.isfinite(tree.length), "has no length", "Use a tree with branch lengths"),
        (tree.length < 0, "has a negative length", "Set such lengths to 0"),
    ):
        if is_bad.any():
            start, stop = (ends[np.argmax(is_bad)] for ends in tree.spans)
            first, last = tree.names[start], tree.names[stop - 1]
            place = (
                f"the tip {first!r}" if first == last else f"the clade from {first!r} to {last!r}"
            )
            raise ValueError(
                f"the branch to {place} {problem} ({is_bad.sum():,} of "
                f"{is_bad.size - 1:,} branches are so). {mend}."
            )
