"""Other heads for `finetune`, from the papers that hold SemEval's records."""
