"""Found ahead of the real package during `make quick`, in child processes too. See tests/needs.py."""

raise RuntimeError("A quick test imported playwright. Mark it with `pytest.mark.browser`.")
