"""The table of what this app registers with `jobs` and `projects`."""

from django.apps import AppConfig
from django.db.models.signals import post_migrate, pre_migrate


class CrowdConfig(AppConfig):
    name = "crowd"

    def ready(self) -> None:
        from crowd.access import hand_over_workers
        from crowd.batches.deleting import DELETE_BATCH
        from crowd.batches.opening import OPEN_BATCH
        from crowd.batches.raising import RAISE_ANSWERS
        from crowd.counters.digests import register_digest_part
        from crowd.counters.updating import stop_counting_for_migrations, update_in_sweep
        from crowd.dashboard.comparison import sum_measures
        from crowd.dashboard.question_summary import sum_questions
        from crowd.filters.jobs import APPLY_RULES, PREVIEW_RULES
        from crowd.housekeeping import DELETE_PROJECT, retry_deletions
        from crowd.imports.job import IMPORT, PREVIEW_TABLE
        from crowd.imports.replacing import (
            APPLY_REPLACEMENT,
            CORRECTED_FILES,
            PREVIEW_REPLACEMENT,
            REPLACEMENT_ERASER,
            discard_unconfirmed,
        )
        from crowd.imports.undo import LOOSE_FILES, UNDO_IMPORT
        from crowd.pay.ledger import has_recorded_amounts
        from crowd.pay.repricing import REPRICE
        from crowd.privacy.erasure import ERASE, register_eraser
        from crowd.privacy.text_erasure import TEXT_ERASER
        from crowd.quality.refresh import REFRESH_RANKING
        from crowd.review.bulk import DECIDE
        from crowd.review.removal import REMOVE_ITEMS
        from crowd.review.text_index import update_text_index_in_sweep
        from crowd.review.undo import UNDO_REVIEW
        from crowd.sweeping import register_sweep_step
        from jobs.deletion import FREE_FILES, register_owned_files
        from jobs.registry import register_job_type
        from projects.actions import register_currency_lock
        from projects.staff_members import register_hand_over

        for job_type in (IMPORT, OPEN_BATCH, PREVIEW_RULES, APPLY_RULES, DECIDE, UNDO_REVIEW, REFRESH_RANKING):
            register_job_type(job_type)
        for job_type in (UNDO_IMPORT, PREVIEW_TABLE, PREVIEW_REPLACEMENT, APPLY_REPLACEMENT):
            register_job_type(job_type)
        register_sweep_step(discard_unconfirmed)
        register_eraser(REPLACEMENT_ERASER)
        register_owned_files(CORRECTED_FILES)
        register_owned_files(LOOSE_FILES)
        register_job_type(ERASE)
        register_eraser(TEXT_ERASER)
        register_job_type(REMOVE_ITEMS)
        register_job_type(REPRICE)
        register_job_type(RAISE_ANSWERS)
        register_currency_lock(has_recorded_amounts)
        register_hand_over(hand_over_workers)
        for job_type in (DELETE_BATCH, DELETE_PROJECT, FREE_FILES):
            register_job_type(job_type)
        register_sweep_step(retry_deletions)
        register_sweep_step(update_in_sweep)
        register_sweep_step(update_text_index_in_sweep)
        register_digest_part("comparison", sum_measures)
        register_digest_part("questions", sum_questions)
        for signal in (pre_migrate, post_migrate):
            signal.connect(stop_counting_for_migrations, sender=self)
