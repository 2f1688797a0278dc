"""Filter rules, which mark junk answers so that releases leave them out.

Start with `rules`, which says what a rule is and what it hits. `editing` changes a project's rules.
"""
