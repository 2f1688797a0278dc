"""Reading and writing SIMMC 2.0 and 2.1 files. Start with `dialogs`; `scenes` and `catalogue` read what dialogs refer
to.
"""
