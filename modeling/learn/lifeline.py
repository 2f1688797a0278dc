from jobs.child_process import exit_with_stdin

__all__ = ["exit_with_stdin"]
