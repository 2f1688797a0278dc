from django.apps import AppConfig


class JudgmentConfig(AppConfig):
    name = "judgment"

    def ready(self) -> None:
        from crowd.kinds import register_kind
        from crowd.privacy.erasure import register_eraser
        from crowd.sweeping import register_sweep_step
        from jobs.deletion import register_obstacles
        from jobs.registry import register_job_type
        from judgment.consensus import compare_all_changes
        from judgment.items import JUDGED_ERASER, files_in_use, update_items_of_the_withdrawn
        from judgment.kind import JudgmentKind
        from judgment.lazy_results import COMPUTE_RESULTS, card_tables, human_rows
        from judgment.settings import batches_needing
        from judgment.votes import DECIDE_BY_VOTES
        from modeling.models import Run
        from modeling.result_tables import register_human_rows
        from projects.content_store import register_file_user
        from releases.models import Release
        from releases.writers import register_card_findings

        register_kind(JudgmentKind())
        register_eraser(JUDGED_ERASER)
        register_sweep_step(update_items_of_the_withdrawn)
        register_file_user(files_in_use)
        register_obstacles(Release, batches_needing)
        register_obstacles(Run, batches_needing)
        register_sweep_step(compare_all_changes)
        register_job_type(DECIDE_BY_VOTES)
        register_job_type(COMPUTE_RESULTS)
        register_human_rows(human_rows)
        register_card_findings(card_tables)
