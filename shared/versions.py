"""The versions that say whether two processes would compute the same thing."""

from recli.shared.hashing import content_key

__version__ = "0.1.0"

# Raise a stage's number whenever its output changes. Its artifacts, and everything computed from
# them, then get new keys.
STAGE_VERSIONS = {
    "parse": 3,
    "encode": 2,
    "gather": 1,
    "edges": 1,
    "graph": 3,
    "parser": 1,
    "train": 6,
    "refit": 1,
    "tagger": 1,
    "strict": 1,
    "extract": 1,
    "wordnet": 1,
    "link": 1,
    "embed": 1,
    "audit": 1,
}

# A worker takes only the jobs of grids that were submitted with the same code.
CODE = f"{__version__}+{content_key(STAGE_VERSIONS)[:6]}"
