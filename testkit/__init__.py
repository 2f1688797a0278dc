"""What both the tests and the benchmarks need: API clients, real servers and generated data. It is not shipped.

Start with `lab.py`, which drives the API as an admin and workers do, and `server.py`, which runs a real Deixis.
"""
