"""How work is done: the Celery app, the job supervisor and the science."""
