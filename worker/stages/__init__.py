"""A function for each kind of job, which joins the store to the pipeline or to a training."""

# By name, so that the supervisor stays small and never imports torch.
STAGES = {
    kind: f"recli.worker.stages.{module}:{kind}"
    for module, kinds in {
        "pipeline_jobs": ("parse", "encode", "gather", "edges", "graph"),
        "kg": ("wordnet", "link", "embed", "audit"),
        "train": ("trial", "final"),
        "refit": ("refit",),
        "parser": ("parser",),
    }.items()
    for kind in kinds
}
