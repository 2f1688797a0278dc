from django.apps import AppConfig


class ParaphraseConfig(AppConfig):
    name = "paraphrase"

    def ready(self) -> None:
        from crowd.imports import ImportFormat, register_import_format
        from crowd.imports.undo_plan import register_undoer
        from crowd.kinds import register_kind
        from crowd.privacy.erasure import register_eraser
        from crowd.sweeping import register_sweep_step
        from jobs.deletion import OwnedFiles, folders_by_id, register_owned_files
        from jobs.registry import register_job_type
        from paraphrase.background.rendering import RENDER, RENDER_PART, prepare_scenes
        from paraphrase.background.speech import SPEAK, SPEAK_PART, speak_accepted
        from paraphrase.erasing import DIALOG_ERASER, SPEECH_ERASER, files_in_use
        from paraphrase.importing.dialogs_format import compare_dialogs, import_dialogs
        from paraphrase.importing.from_simulation import ADD_SIMULATION
        from paraphrase.importing.scenes import DialogUndoer
        from paraphrase.importing.simmc_format import compare_simmc, import_simmc
        from paraphrase.importing.store import TEXT_CHOICES
        from paraphrase.kind import ParaphraseKind
        from paraphrase.releasing.writer import DialogWriter
        from projects.content_store import register_file_user
        from projects.models import Project
        from releases.writers import register_writer

        register_kind(ParaphraseKind())
        register_writer(DialogWriter())
        register_eraser(DIALOG_ERASER)
        register_eraser(SPEECH_ERASER)
        register_file_user(files_in_use)
        for job_type in (ADD_SIMULATION, RENDER, RENDER_PART, SPEAK, SPEAK_PART):
            register_job_type(job_type)
        register_sweep_step(speak_accepted)
        options = {"text": TEXT_CHOICES}
        register_import_format(
            ImportFormat("simmc", "simmc: SIMMC 2.0 or 2.1 dialogs", import_simmc, options, compare=compare_simmc)
        )
        register_import_format(
            ImportFormat(
                "dialogs", "dialogs: simulated, or your own", import_dialogs, options, prepare_scenes, compare_dialogs
            )
        )
        register_undoer(DialogUndoer)
        register_owned_files(OwnedFiles(Project, folders_by_id("dialogs")))
