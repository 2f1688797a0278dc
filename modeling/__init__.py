"""Baseline models on releases: runs, grids of runs, relevance checks and the topics report.

Start at actions.py, which queues a run, and training_job.py, which starts its process. The models are in learn/.
"""
