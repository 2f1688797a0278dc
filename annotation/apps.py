from django.apps import AppConfig


class AnnotationConfig(AppConfig):
    name = "annotation"

    def ready(self) -> None:
        from annotation.erasing import PICTURE_ERASER, PICTURE_FILES, files_in_use
        from annotation.gaze import GazeKind
        from annotation.importing.gazefollow import compare_gazefollow, import_gazefollow
        from annotation.importing.photos import import_photos
        from annotation.importing.pictures import PictureUndoer
        from annotation.importing.table import POINT_UNITS, import_table
        from annotation.importing.table_comparison import compare_table
        from annotation.importing.vfd import import_vfd
        from annotation.importing.vfd_comparison import compare_vfd
        from annotation.importing.vfd_selection import import_selection
        from annotation.kinds import ResponseKind, UtteranceKind
        from annotation.releasing.writer import AnswersWriter, SelectionWriter
        from crowd.imports import ColumnChoice, ImportFormat, MediaFormat, ReleaseFormat, register_import_format
        from crowd.imports.undo_plan import register_undoer
        from crowd.kinds import register_kind
        from crowd.privacy.erasure import register_eraser
        from formats.any_table import FIELDS, first_rows, match_columns, parse_columns
        from jobs.deletion import register_owned_files
        from projects.content_store import register_file_user
        from releases.writers import register_writer

        register_kind(UtteranceKind())
        register_kind(ResponseKind())
        register_kind(GazeKind())
        register_writer(SelectionWriter())
        register_writer(AnswersWriter())
        register_eraser(PICTURE_ERASER)
        register_file_user(files_in_use)
        register_owned_files(PICTURE_FILES)
        # The console offers the formats in this order.
        register_import_format(
            ImportFormat(
                "table",
                "table: any columns",
                import_table,
                options={"points": POINT_UNITS},
                compare=compare_table,
                columns=ColumnChoice(FIELDS, parse_columns, match_columns, first_rows),
            )
        )
        register_import_format(MediaFormat("photos", "photos: unmarked photographs", import_photos))
        register_import_format(
            ImportFormat("gazefollow", "gazefollow: eye and gaze points", import_gazefollow, compare=compare_gazefollow)
        )
        register_import_format(ImportFormat("vfd", "vfd: utterances and responses", import_vfd, compare=compare_vfd))
        register_import_format(
            ReleaseFormat("vfd-selection", "vfd-selection: published splits, as a release", import_selection)
        )
        register_undoer(PictureUndoer)
