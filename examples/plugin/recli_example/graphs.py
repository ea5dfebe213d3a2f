from recli.plugins import Graph, Parses


def skip(parses: Parses) -> Graph:
    """Joins each token to the second after it."""
    return Graph.of_edges(
        (token, token + 2, "second") for sentence in parses.ranges() for token in sentence[:-2]
    )
