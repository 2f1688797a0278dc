from django.apps import AppConfig


class SimulationsConfig(AppConfig):
    name = "simulations"

    def ready(self) -> None:
        from jobs.deletion import OwnedFiles, register_owned_files
        from jobs.registry import register_job_type
        from simulations.job_types import DELETE_SIMULATION, JOIN_PARTS, SIMULATE, SIMULATE_PART
        from simulations.models import Simulation

        for job_type in (SIMULATE, SIMULATE_PART, JOIN_PARTS, DELETE_SIMULATION):
            register_job_type(job_type)
        register_owned_files(OwnedFiles(Simulation, lambda rows: rows.values_list("storage_folder", flat=True)))
