"""The console's pages for balances, the ledger and payouts, and the dashboards' charts. Start at `balances.py`."""
