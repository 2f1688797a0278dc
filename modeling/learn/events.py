from jobs.child_process import EventWriter, reserve_stdout

__all__ = ["EventWriter", "reserve_stdout"]
