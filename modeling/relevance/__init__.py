"""Relevance checks: scoring a project's answers with models that did not train on them. Start at job.py."""
