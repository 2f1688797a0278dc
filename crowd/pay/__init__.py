"""What workers are owed, and how it is paid.

Start at `ledger.py`. A submit adds an earning, `bonuses.py` adds bonuses and corrections, and `rejections.py` takes pay
back. `payouts.py` gathers entries into payouts, and `balances.py` sums it all up for each worker.
"""
