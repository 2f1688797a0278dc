"""The console's pages for balances, the ledger and payouts. Start at `balances.py`."""
