"""Found ahead of the real package during `make quick`, in child processes too. See tests/needs.py."""

raise RuntimeError("A quick test imported panda3d. Mark it with `pytest.mark.renderer`.")
