"""The Celery worker: slots, job processes and their supervision."""
