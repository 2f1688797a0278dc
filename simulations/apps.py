from django.apps import AppConfig


class SimulationsConfig(AppConfig):
    name = "simulations"

    def ready(self) -> None:
        from jobs.registry import register_job_type
        from simulations.job_types import DELETE_SIMULATION, JOIN_PARTS, SIMULATE, SIMULATE_PART

        for job_type in (SIMULATE, SIMULATE_PART, JOIN_PARTS, DELETE_SIMULATION):
            register_job_type(job_type)
