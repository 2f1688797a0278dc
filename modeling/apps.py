from django.apps import AppConfig


class ModelingConfig(AppConfig):
    name = "modeling"

    def ready(self) -> None:
        from crowd.privacy.erasure import register_eraser
        from jobs.registry import register_job_type
        from modeling.eraser import RUNS_ERASER
        from modeling.relevance.job import CHECK_RELEVANCE
        from modeling.topics_report import TOPICS
        from modeling.training_job import TRAIN
        from releases.outputs import register_report

        register_job_type(TRAIN)
        register_job_type(CHECK_RELEVANCE)
        register_report(TOPICS)
        register_eraser(RUNS_ERASER)
