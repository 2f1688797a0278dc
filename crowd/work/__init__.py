"""Handing out items and taking in answers. Read `claim.py`, then `submit.py`, then `screening.py`."""

# Where the web server puts its `claim.RetrySeconds` function in each request's META.
RETRY_SECONDS_KEY = "deixis.retry_seconds"
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 3, 60
