"""The paraphrase task: workers rewrite a shopping dialog's templated turns beside its scene.

Start at kind.py. importing/ brings dialogs in, checking/ compares a paraphrase with its template, background/ renders
and speaks dialogs, and releasing/ writes them into releases.
"""
