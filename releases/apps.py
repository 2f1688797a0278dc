from django.apps import AppConfig


class ReleasesConfig(AppConfig):
    name = "releases"

    def ready(self) -> None:
        from crowd.batches.choice import register_release_splits
        from crowd.privacy.erasure import register_eraser
        from crowd.privacy.withdrawal import register_before_erasure
        from jobs.deletion import OwnedFiles, folders_by_id, register_owned_files
        from jobs.registry import register_job_type
        from releases.builder import FREEZE
        from releases.eraser import RELEASES_ERASER
        from releases.exports.formats import CSV, HUGGING_FACE, JSONL
        from releases.models import Output, Release
        from releases.outputs import EXPORT, MODEL_REPORT, REPORT, register_export, register_report
        from releases.reissuing import REISSUE
        from releases.reports.comparison import COMPARISON
        from releases.reports.leaks import LEAKS
        from releases.reports.statistics import STATISTICS
        from releases.split_items import FrozenSplits
        from releases.worker_names import erase_name_from_answers

        for job_type in (FREEZE, REISSUE, EXPORT, REPORT, MODEL_REPORT):
            register_job_type(job_type)
        for export in (HUGGING_FACE, JSONL, CSV):
            register_export(export)
        for report in (STATISTICS, LEAKS, COMPARISON):
            register_report(report)
        register_before_erasure(erase_name_from_answers)
        register_eraser(RELEASES_ERASER)
        register_owned_files(OwnedFiles(Release, folders_by_id("releases")))
        register_owned_files(OwnedFiles(Output, folders_by_id("outputs")))
        register_release_splits(FrozenSplits())
