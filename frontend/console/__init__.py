"""The staff console, with a module or folder for each subject. urls.py leads to every view; base.py is what
they share.
"""
