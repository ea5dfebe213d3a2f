"""What a graph layer says about itself."""

from torch import nn


class Layer(nn.Module):
    """It is made from the edge types and two widths, and called with the nodes and a `Block`."""

    typed: bool  # whether it tells edge types apart. Each layer must say
    reads_whole_graphs = False  # if it looks further than one hop
