"""A project's events, and the webhooks that are told of them.

Start with events.py, which records an event. delivery.py hands each to its webhooks and retries, request.py signs and
sends one, and actions.py has what an admin does.
"""
