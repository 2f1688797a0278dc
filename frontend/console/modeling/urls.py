from django.urls import path

from frontend.console.modeling import grids, relevance, results, runs

within_project = [
    path("runs/", runs.run_list, name="runs"),
    path("runs/<id:run_id>/", runs.run_detail, name="run"),
    path("runs/<id:run_id>/resume/", runs.resume, name="resume_run"),
    path("runs/<id:run_id>/dialogs/", runs.test_dialog, name="test_dialog"),
    path("runs/compare/", results.compare, name="compare_runs"),
    path("runs/questions/", results.questions, name="test_questions"),
    path("runs/grids/", grids.grid_list, name="grids"),
    path("runs/grids/<id:grid_id>/", grids.grid_detail, name="grid"),
    path("relevance/", relevance.relevance, name="relevance"),
]
