"""Zero-shot runs through an OpenAI-compatible endpoint. They need no torch, so the job worker does them itself.

Start at `responder`. Django's settings import `config`, so this file must stay empty.
"""
