"""Background jobs. The job's row is the truth, and Celery carries only its id.

Start with registry.py, which defines a job type. actions.py enqueues a job, runner.py runs it, and recovery.py retries
one that was lost.
"""
