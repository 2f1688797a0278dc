"""The tests, in folders that mirror the product's packages. `conftest.py` has the fixtures that all of them share."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
