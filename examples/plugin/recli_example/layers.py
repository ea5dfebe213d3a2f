from collections.abc import Sequence

from torch_geometric.nn import ChebConv, FiLMConv


def cheb(types: Sequence[str], inputs: int, outputs: int) -> ChebConv:
    return ChebConv(inputs, outputs, K=2)


def film(types: Sequence[str], inputs: int, outputs: int) -> FiLMConv:
    return FiLMConv(inputs, outputs, num_relations=max(len(types), 1))
