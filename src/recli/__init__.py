"""Find the graph, layer and settings that work best for relation extraction on your data.

>>> import recli
>>> project = recli.Project(home="experiments")
>>> grid = project.submit_grid(
...     "demo", graphs=["none", "syn"], features=["glove"], trials=0, seeds=2, name="first"
... )
>>> model = recli.load(grid.export("best-model"))
>>> model.predict(["<e1>Ada</e1> was born in <e2>London</e2>."]).columns.tolist()
['id', 'predicted', 'confidence']
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recli.grid import Grid, GridFailed
    from recli.model import Model, load
    from recli.project import Project
    from recli.shared.errors import InputError, RecliError, Unavailable
    from recli.shared.versions import __version__

__all__ = [
    "Grid",
    "GridFailed",
    "InputError",
    "Model",
    "Project",
    "RecliError",
    "Unavailable",
    "__version__",
    "load",
]

# Each is imported when it is first used, so that the command starts at once.
_MODULES = {
    **dict.fromkeys(("Grid", "GridFailed"), "grid"),
    **dict.fromkeys(("Model", "load"), "model"),
    **dict.fromkeys(("InputError", "RecliError", "Unavailable"), "shared.errors"),
    "Project": "project",
    "__version__": "shared.versions",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'recli' has no attribute {name!r}")
        return getattr(import_module(f"recli.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
