import numpy as np
from hypothesis import strategies as st

from recli.shared.registry import GRAPHS
from recli.worker.inputs.parses import ROOT, Parses


def sentence(heads, subject=(0, 1), object=(0, 1), relations=None):
    return Parses(
        words=[f"w{token}{head}" for token, head in enumerate(heads)],
        relations=relations or ["dep"] * len(heads),
        lemmas=["w"] * len(heads),
        pos=[f"p{head % 2}" for head in heads],
        ner=["O"] * len(heads),
        types=["PER", ""],
        offsets=np.array([0, len(heads)]),
        heads=np.array(heads),
        spans=np.array([[subject, object]]),
        spaces=np.ones(len(heads), dtype=bool),
    )


@st.composite
def _forest(draw):
    length = draw(st.integers(1, 9))
    order, heads = draw(st.permutations(range(length))), [ROOT] * length
    for placed, token in enumerate(order):
        heads[token] = draw(st.sampled_from([*order[:placed][::-1], ROOT]))
    spans = st.lists(st.integers(0, length), min_size=2, max_size=2, unique=True).map(sorted)
    relations = draw(st.lists(st.sampled_from("abc"), min_size=length, max_size=length))
    return sentence(heads, draw(spans), draw(spans), relations)


parses = st.lists(_forest(), min_size=1, max_size=4).map(Parses.join)
graph_names = st.lists(st.sampled_from(list(GRAPHS)), min_size=1, max_size=3, unique=True).map(
    "+".join
)
prunings = st.sampled_from([None, None, 0, 1])
switches = st.fixed_dictionaries(
    {name: st.booleans() for name in ("reverse_edges", "self_loops", "edge_labels")}
)
