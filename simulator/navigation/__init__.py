"""How the shopper walks through a shop. Start at route_planning.py."""
