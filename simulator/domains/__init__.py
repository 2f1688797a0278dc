"""Reads and checks a domain's folder, and arranges shops from it. Start at loading.py."""
