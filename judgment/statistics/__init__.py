"""Statistics of judgments, as plain functions that need no Django.

`agreement` measures how well raters agree, `labels` aggregates their labels and says when an item has enough,
`intervals` estimates means and plans a study's size, and `systems` ranks systems.
"""
