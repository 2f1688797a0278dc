from formats.errors import Problem
from formats.worker_lists import ListedWorker, read_worker_list
from tests.formats.files import opened


def read(text):
    return list(read_worker_list(opened(text), ["prolific_id"]))


def test_prolifics_own_export_names_its_participants_and_not_its_submissions():
    export = f"Submission id,Participant id,Status,Completion code\n{'b' * 24},{'a' * 24},APPROVED,C0DE\n"
    assert read(export) == [ListedWorker(2, {"prolific_id": "a" * 24})]


def test_a_cell_past_the_limit_is_a_problem_of_its_row():
    assert read(f"name\n{'a' * 2001}\nMei\n") == [
        Problem(2, "The name is longer than 2,000 characters."),
        ListedWorker(3, {"name": "Mei"}),
    ]
