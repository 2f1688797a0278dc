"""The one chart engine, for reports and the console, and tables as LaTeX.

Each chart is a function that returns SVG text. Start at `canvas.py`, on which they all draw.
"""
