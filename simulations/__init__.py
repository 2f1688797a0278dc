"""The Django app that runs the `simulator` package as jobs and stores its output. Start at job_types.py."""
