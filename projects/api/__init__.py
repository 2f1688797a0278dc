"""The base of every REST route (base.py), and the routes for projects and staff (views.py)."""
