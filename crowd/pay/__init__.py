"""What workers are owed, and how it is paid.

Start at `ledger.py`. A submit adds an earning, `bonuses.py` adds bonuses and corrections, `rejections.py` takes pay
back, `repricing.py` mends a mistyped rate, and `takedowns.py` pays for an item that was taken from a worker's hands.
`payouts.py` gathers entries into payouts, and `balances.py` sums it all up for each worker.
"""
