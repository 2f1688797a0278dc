from django.apps import AppConfig


class ModelingConfig(AppConfig):
    name = "modeling"

    def ready(self) -> None:
        from crowd.privacy.erasure import register_eraser
        from crowd.sweeping import register_sweep_step
        from jobs.deletion import register_obstacles, register_owned_files
        from jobs.registry import register_job_type
        from modeling.actions import RUN_FILES, runs_needing_project, runs_needing_release
        from modeling.eraser import CACHED_FEATURES, RUNS_ERASER
        from modeling.learning_curves.actions import curves_needing_release
        from modeling.learning_curves.job import TRAIN_CURVE
        from modeling.models import Run
        from modeling.ranking.job import RANK
        from modeling.ranking.upkeep import RANKINGS_ERASER, rankings_needing_run, sweep_rankings
        from modeling.relevance.job import CHECK_RELEVANCE
        from modeling.topics_report import TOPICS
        from modeling.training_job import TRAIN
        from modeling.uploads import SCORE_UPLOAD
        from projects.models import Project
        from releases.models import Release
        from releases.outputs import register_report

        register_job_type(TRAIN)
        register_job_type(SCORE_UPLOAD)
        register_job_type(CHECK_RELEVANCE)
        register_job_type(TRAIN_CURVE)
        register_job_type(RANK)
        register_sweep_step(sweep_rankings)
        register_report(TOPICS)
        register_eraser(RUNS_ERASER)
        register_eraser(RANKINGS_ERASER)
        register_owned_files(RUN_FILES)
        register_owned_files(CACHED_FEATURES)
        register_obstacles(Run, rankings_needing_run)
        register_obstacles(Release, runs_needing_release)
        register_obstacles(Release, curves_needing_release)
        register_obstacles(Project, runs_needing_project)
