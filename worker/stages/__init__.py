"""One function for each kind of job: it joins the store to the science."""

# By name, so that the supervisor stays small and never imports torch.
STAGES = {
    "parse": "worker.stages.prepare:parse",
    "encode": "worker.stages.prepare:encode",
    "gather": "worker.stages.prepare:gather",
    "edges": "worker.stages.prepare:edges",
    "parser": "worker.stages.parser:train_parser",
    "graph": "worker.stages.prepare:graph",
    **{kind: f"worker.stages.knowledge:{kind}" for kind in ("wordnet", "link", "embed", "audit")},
    "trial": "worker.stages.train:trial",
    "final": "worker.stages.train:final",
}
