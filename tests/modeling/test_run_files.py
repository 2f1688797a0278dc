import json

from modeling.learn.run_files import write_json_lines


def test_a_row_stays_one_line_for_readers_that_also_break_at_unicode_separators(tmp_path):
    rows = [{"text": "one\u2028two\x85三"}, {"text": "four\n"}]
    write_json_lines(path := tmp_path / "rows.jsonl", iter(rows))
    assert list(map(json.loads, path.read_text(encoding="utf-8").splitlines())) == rows
