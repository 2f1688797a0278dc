"""Checking that a paraphrase keeps the facts of its template. It needs no Django.

Start at checker.py, which runs each check_*.py. They compare the template's facts (facts.py) with the parsed paraphrase
(parsed_text.py), through comparison.py.
"""
