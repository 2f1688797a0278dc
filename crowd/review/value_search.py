"""Finding answers by the value that they give an added question, on both databases."""

import json
import re
from typing import Any

from django.db.models import BooleanField, Func, QuerySet, TextField, Value

from crowd.models import Answer
from crowd.questions import added_questions
from projects.errors import invalid
from projects.models import Project

_SCALE_VALUES = re.compile(r"(-?\d+)(?:\.\.(-?\d+))?")


class JsonText(Func):
    """The value of a JSON column's key as text, or NULL. Django's own gives "null" for a JSON null on SQLite."""

    output_field = TextField()

    def __init__(self, column: str, key: str) -> None:
        super().__init__(column, Value(key))

    def as_sqlite(self, compiler: Any, connection: Any, **options: Any) -> Any:
        template = "CAST(json_extract(%(expressions)s) AS TEXT)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=", '$.' || ")

    def as_postgresql(self, compiler: Any, connection: Any, **options: Any) -> Any:
        return self.as_sql(compiler, connection, template="(%(expressions)s::text)", arg_joiner=" ->> ")


class JsonHolds(Func):
    """Whether a JSON column's key has this text, or a list that holds it. Django has no such lookup on SQLite."""

    output_field = BooleanField()

    def __init__(self, column: str, key: str, text: str) -> None:
        super().__init__(column)
        self._key, self._text = key, text

    def as_sqlite(self, compiler: Any, connection: Any, **options: Any) -> Any:
        column, _ = compiler.compile(self.get_source_expressions()[0])
        return f"EXISTS (SELECT 1 FROM json_each({column}, %s) WHERE value = %s)", [f"$.{self._key}", self._text]

    def as_postgresql(self, compiler: Any, connection: Any, **options: Any) -> Any:
        column, _ = compiler.compile(self.get_source_expressions()[0])
        return f"({column} -> %s::text) @> %s::jsonb", [self._key, json.dumps(self._text)]


def answered_with(project: Project, answers: QuerySet[Answer], name: str, value: str) -> QuerySet[Answer]:
    """Keep the answers that give an added question this value, or any value if there is none."""
    questions = added_questions(project)
    if not (question := questions.get(name)):
        raise invalid(
            "question", f"Name one of the project's added questions: {', '.join(questions) or 'it has none'}."
        )
    answers = answers.alias(given=JsonText("data", name))
    if not value:
        return answers.filter(given__isnull=False)
    if question.type == "text":
        return answers.filter(given__icontains=value)
    if question.type == "choice":
        if value not in question.choices:
            raise invalid("value", f"The choices of “{name}” are: {', '.join(question.choices)}.")
        return answers.filter(JsonHolds("data", name, value))
    if question.type == "scale":
        steps = range(question.min, question.max + 1)
        if not (bounds := _SCALE_VALUES.fullmatch(value)):
            raise invalid("value", f"“{name}” is a scale, so give a whole number, or a range such as 1..3.")
        low, high = int(bounds[1]), int(bounds[2] or bounds[1])
        return answers.filter(given__in=[str(step) for step in steps if low <= step <= high])
    raise invalid("value", f"“{name}” is a {question.type}, so leave the value out to find all that have one.")
