"""Runs the steps of jobs, in child processes or under Celery. Internal."""
