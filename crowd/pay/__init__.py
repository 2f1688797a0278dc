"""What workers are owed, and how it is paid.

Start at `ledger.py`. A submit adds an earning, `bonuses.py` adds bonuses and corrections, `rejections.py` takes pay
back, and `repricing.py` mends a mistyped rate. `payouts.py` gathers entries into payouts, and `balances.py` sums it all
up for each worker.
"""
