"""am-parser's output: a graph fragment for each word, and a tree of operations that joins them.

The tree is not the graph. A fragment's edges end in named slots, its *sources*, and evaluating
the tree says which word fills each (Groschwitz et al. 2018).
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from recli.shared.errors import InputError
from recli.shared.semantics.parsed import Block, Edge, Parsed, blocks

_FRAGMENT, _TYPE, _HEAD, _OPERATION = 6, 8, 9, 10
_ARTIFICIAL_ROOT = "ART-ROOT"
_PIECES = re.compile(r'"[^"]*"|[()/]|[^\s()/]+')
_PSD_ARGUMENT = re.compile(r"[A-Z]+-arg|[A-Z]+\.member|CPR")

Node = tuple[int, str]  # a word, and a source of its fragment; "root" is the word itself


@dataclass
class _Fragment:
    edges: list[tuple[str, str, str]] = field(default_factory=list)  # between sources
    sources: set[str] = field(default_factory=set)
    # For each source, the sources that its argument leaves open, and their names out here.
    renames: dict[str, dict[str, str]] = field(default_factory=dict)


def read_amconll(path: Path, text: str) -> Iterator[Parsed]:
    for block in blocks(path, text):
        block.check_columns(12, 13)
        block.check_numbering(range(len(block.rows)))
        words = [row[1] for row in block.rows]
        if words[-1] == _ARTIFICIAL_ROOT:
            words.pop()
        edges = _evaluate(block)
        if edges is not None:
            edges = _share_among_conjuncts([e for e in edges if max(e[:2]) < len(words)])
        yield Parsed(block.where, words, edges)


def _evaluate(block: Block) -> list[Edge] | None:
    """`None` for a missing or ill-typed tree, which the parser leaves when it gives up."""
    fragments = {
        word: _fragment(block, word)
        for word, row in enumerate(block.rows)
        if row[_FRAGMENT].startswith("(") and row[_OPERATION] != "IGNORE"
    }
    same: dict[Node, Node] = {}

    def find(node: Node) -> Node:
        while node in same:
            node = same[node]
        return node

    def merge(one: Node, other: Node) -> None:
        kept, dropped = sorted((find(one), find(other)), key=lambda node: node[1] != "root")
        if kept != dropped:
            same[dropped] = kept

    filled: dict[int, set[str]] = defaultdict(set)
    attached = []
    for word in fragments:
        row = block.rows[word]
        if not row[_HEAD].isdecimal() or int(row[_HEAD]) > len(block.rows):
            raise block.error(word, f"the head {row[_HEAD]!r} is not a word of this sentence.")
        operation, _, source = row[_OPERATION].partition("_")
        if operation in ("APP", "MOD"):
            attached.append((word, int(row[_HEAD]) - 1, operation, source))
            filled[int(row[_HEAD]) - 1 if operation == "APP" else word].add(source)
    for word, head, operation, source in attached:
        if head not in fragments:
            return None
        holder, filler = (head, word) if operation == "APP" else (word, head)
        if source not in fragments[holder].sources:
            return None
        merge((holder, source), (filler, "root"))
        renames = fragments[head].renames.get(source, {}) if operation == "APP" else {}
        for still_open in fragments[word].sources - filled[word]:
            merge((word, still_open), (head, renames.get(still_open, still_open)))

    edges = []
    for word, fragment in fragments.items():
        for start, end, label in fragment.edges:
            (source_word, start), (target_word, end) = find((word, start)), find((word, end))
            if (start, end) != ("root", "root"):
                return None
            edges.append((source_word, target_word, label))
    return edges if attached else None


def _fragment(block: Block, word: int) -> _Fragment:
    row, fragment = block.rows[word], _Fragment()
    try:
        _read_graph(row[_FRAGMENT], fragment)
        _read_type(row[_TYPE], fragment)
    except IndexError, KeyError, InputError:
        raise block.error(
            word,
            f"cannot read the fragment {row[_FRAGMENT]} with the type {row[_TYPE]}. recli takes "
            "DM, PAS and PSD, where each word is one node, and not AMR or EDS.",
        ) from None
    return fragment


def _read_graph(written: str, fragment: _Fragment) -> None:
    """Such as `(i_4<root> / --LEX-- :ARG1 (i_3<s>) :RSTR-of (i_6<mod>))`."""
    source_of, edges = {}, []
    open_nodes: list[str] = []
    label, previous = "", ""
    for piece in _PIECES.findall(written):
        if piece == ")":
            open_nodes.pop()
        elif piece.startswith(":") and previous != "/":
            label = piece[1:]
        elif piece not in "(/" and previous != "/":
            node, _, source = piece.rstrip(">").partition("<")
            if source:
                source_of[node] = source
            if label:
                ends = (node, open_nodes[-1]) if label.endswith("-of") else (open_nodes[-1], node)
                edges.append((*ends, label.removesuffix("-of")))
            open_nodes += [node] if previous == "(" else []
            label = ""
        previous = piece
    if open_nodes:
        raise InputError
    fragment.edges = [(source_of[start], source_of[end], label) for start, end, label in edges]
    fragment.sources = set(source_of.values()) - {"root"}


def _read_type(written: str, fragment: _Fragment) -> None:
    """Such as `(o(s_UNIFY_o2()), s())`: the argument at `o` has an `s`, which is our `o2`."""
    parents, last = [], ""
    for piece in re.findall(r"[()]|[^\s(),]+", written) if written != "_" else ():
        if piece == "(":
            parents.append(last)
        elif piece == ")":
            parents.pop()
        else:
            inside, _, outside = piece.partition("_UNIFY_")
            last = outside or inside
            fragment.sources.add(last)
            fragment.renames.setdefault(parents[-1], {})[inside] = last


def _share_among_conjuncts(edges: list[Edge]) -> list[Edge]:
    """For PSD, am-parser moves an edge that all conjuncts share to their conjunction. Undo that."""
    members = defaultdict(list)
    for source, target, label in edges:
        if label.endswith(".member"):
            members[source].append(target)
    pending = list(dict.fromkeys(edges))
    seen, shared = set(pending), []
    for source, target, label in pending:
        # The end to move is the one whose fragment does not own the edge.
        is_argument = bool(_PSD_ARGUMENT.fullmatch(label))
        conjuncts = members[target if is_argument else source]
        if len(conjuncts) < 2 or label.endswith(".member"):
            shared.append((source, target, label))
            continue
        moved = [(source, c, label) if is_argument else (c, target, label) for c in conjuncts]
        pending += [edge for edge in moved if edge not in seen]
        seen.update(moved)
    return shared
