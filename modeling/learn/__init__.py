"""Training and testing models, without Django. A run executes here, in a process of its own.

Start at train.py, the process's entry point, and settings.py. selection/ holds response selection and dialogs/ the
SIMMC-VR tasks; both use training_loop.py.
"""
