"""All that the service and the workers share. Internal: users call it through HTTP or the CLI.

The contract, on SQLite and PostgreSQL alike:

- Each change is one transaction, and what it returns is on disk.
- Every change to a job holds that job's row lock, so the row's counts always match its points.
- Times come from the database's clock.
- A job is due when its counts say so. Hints to workers only save time.
- A step commits only under the fencing token of the job's latest claim.
"""
