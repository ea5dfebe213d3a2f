"""A function for each kind of job, which joins the store to the pipeline or to a training."""

# By name, so that the supervisor stays small and never imports torch.
STAGES = {
    kind: f"recli.worker.{module}:{kind}"
    for module, kinds in {
        "stages.pipeline_jobs": ("parse", "encode", "gather", "edges", "graph"),
        "stages.kg": ("wordnet", "link", "embed", "audit"),
        "stages.train": ("trial", "final"),
        **{f"stages.{kind}": (kind,) for kind in ("refit", "parser", "tagger")},
        "extraction.jobs": ("strict", "extract"),  # these run exported models
    }.items()
    for kind in kinds
}
