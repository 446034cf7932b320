"""The tree in a NEXUS file, as Newick text and the table that translates its tips."""

import re

_QUOTED = r"""'(?:[^']|'')*'|"[^"]*\""""
_COMMENT = r"\[[^\]]*\]"
_PIECE = re.compile(rf"{_COMMENT}|({_QUOTED}|;|[^\['\";]+|.)", re.DOTALL)
_WORD = re.compile(rf"{_QUOTED}|[^\s,]+")
_TREE = re.compile(rf"u?tree\s(?:{_QUOTED}|[^='\"])*=(.*)", re.IGNORECASE | re.DOTALL)


def is_nexus(text: str) -> bool:
    return text.lstrip()[:6].upper() == "#NEXUS"


def extract_tree(text: str) -> tuple[str, dict[str, str]]:
    """Underscores stay, as they do in the sample ids that tips must match."""
    trees, names = [], {}
    for command in _commands(text):
        if tree := _TREE.fullmatch(command):
            trees.append(tree[1])
        elif command[:9].lower() == "translate":
            words = [_unquoted(word) for word in _WORD.findall(command[9:])]
            if len(words) % 2:
                raise ValueError("its TRANSLATE table is not in pairs. Quote names with spaces.")
            names = dict(zip(words[::2], words[1::2], strict=True))
    if not trees:
        raise ValueError("it is NEXUS with no tree.")
    if len(trees) > 1:
        raise ValueError(f"it holds {len(trees):,} trees. Put the one to use in a file of its own.")
    return trees[0], names


def _commands(text: str) -> list[str]:
    """Without their comments."""
    commands: list[list[str]] = [[]]
    for piece in _PIECE.findall(text):
        if piece == ";":
            commands.append([])
        else:
            commands[-1].append(piece)
    return ["".join(pieces).strip() for pieces in commands]


def _unquoted(word: str) -> str:
    return word[1:-1].replace(word[0] * 2, word[0]) if word[0] in "'\"" else word
