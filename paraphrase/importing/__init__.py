"""Importing dialogs from files or from a simulation. Each source reads scenes, and hands its dialogs to store.py."""
