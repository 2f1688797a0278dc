"""The REST views and their serializers, a module for each subject. `work.py` has the routes that workers call."""
