"""The pages: the worker's (worker/), a marketplace's way in (entrances/) and the staff console (console/).

Templates, CSS and ES modules are served as they are, with no build step.
"""
