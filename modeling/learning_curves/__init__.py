"""Learning curves: what more training data would gain, and what it would cost.

Start at job.py, which trains on the shares of shares.py, and ends with forecast.py and price.py.
"""
