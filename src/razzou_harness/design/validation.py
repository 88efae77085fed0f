"""Validates one JSON document against a model, and tells each fault in plain words."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError

from .lines import line_numbers
from .problems import DesignError, Faults, Location, Problem, field_path, nearest, show, suggest
from .values import Model

M = TypeVar("M", bound=Model)

_WANTED = {
    "string_type": "text in double quotes",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list in [ ]",
    "dict_type": "an object in { }",
    "model_type": "an object in { }",
}


class Report:
    """Collects the faults of every file, so that the owner gets them all at once. Given the files, it adds lines."""

    def __init__(self, files: Mapping[str, bytes] | None = None, *, most_errors: int | None = None) -> None:
        self.errors: list[Problem] = []
        self.warnings: list[Problem] = []
        self._files, self._most_errors = files or {}, most_errors
        self._lines: dict[str, dict[Location, int]] = {}

    def error(self, file: str, location: Location, message: str) -> None:
        """Raises DesignError past the most errors, since the search for each one's fix takes time."""
        if len(self.errors) == self._most_errors:
            rest = Problem("harness/", "", f"has more than these {len(self.errors)} faults; mend them to see the rest")
            raise DesignError([*self.errors, rest])
        self.errors.append(Problem(file, field_path(location), message, self._line(file, location)))

    def warn(self, file: str, location: Location, message: str) -> None:
        self.warnings.append(Problem(file, field_path(location), message))

    def _line(self, file: str, location: Location) -> int | None:
        """For what is missing, the line of what should hold it. In a file of one line it would say nothing."""
        if not location or not re.search(rb"[\r\n]", self._files.get(file, b"")):
            return None
        if file not in self._lines:
            self._lines[file] = line_numbers(self._files[file])
        places = (location[:end] for end in range(len(location), 0, -1))
        return next(filter(None, map(self._lines[file].get, places)), None)


def validate(model: type[M], document: object, file: str, report: Report, at: Location = ()) -> M | None:
    for location, owner in _unknown_keys(model, document, at):
        fix = suggest(location[-1], [field.alias or name for name, field in owner.model_fields.items()])
        if owner.model_config.get("extra") == "forbid":
            report.error(file, location, f"is not a known key; {fix}")
        else:
            report.warn(file, location, f"is not a known key, and is ignored; {fix}")
    try:
        return model.model_validate(document, by_name=False)
    except ValidationError as failure:
        for error in failure.errors(include_url=False):
            location = (*at, *(step for step in error["loc"] if step != "[key]"))
            cause = error.get("ctx", {}).get("error")
            if isinstance(cause, Faults):
                for below, message in cause.faults:
                    report.error(file, location + below, message)
            elif error["type"] != "extra_forbidden":
                report.error(file, location, str(cause) if cause else _explain(model, error))
        return None


def _unknown_keys(model: type[Model], value: object, at: Location) -> Iterator[tuple[Location, type[Model]]]:
    if not isinstance(value, dict):
        return
    fields = {field.alias: field for field in model.model_fields.values()}
    for key, item in value.items():
        if key not in fields:
            if at or key != "$schema":
                yield (*at, key), model
        elif inner := _model_in(fields[key].annotation):
            if get_origin(fields[key].annotation) is dict:
                for name, element in item.items() if isinstance(item, dict) else ():
                    yield from _unknown_keys(inner, element, (*at, key, name))
                continue
            yield from _unknown_keys(inner, item, (*at, key))
            for index, element in enumerate(item if isinstance(item, list) else ()):
                yield from _unknown_keys(inner, element, (*at, key, index))


def _model_in(annotation: Any) -> type[Model] | None:
    """The model in `M`, `list[M]`, `dict[str, M]` or `M | None`."""
    options = (annotation, *get_args(annotation))
    return next((option for option in options if isinstance(option, type) and issubclass(option, Model)), None)


def _explain(model: type[Model], error: Mapping[str, Any]) -> str:
    kind, value, limits = error["type"], error["input"], error.get("ctx", {})
    if kind == "missing":
        return _missing(model, error["loc"], value)
    if kind == "literal_error":
        return f"cannot be {show(value)}; " + suggest(value, re.findall("'(.*?)'", limits["expected"]))
    if kind == "greater_than_equal":
        return f"{show(value)} is too low; the nearest valid value is {limits['ge']:g}"
    if kind == "greater_than":
        return f"{show(value)} is too low; give more than {limits['gt']:g}"
    if kind == "less_than_equal":
        return f"{show(value)} is too high; the nearest valid value is {limits['le']:g}"
    if kind == "too_short":
        return "is empty; give at least one entry"
    if kind == "list_type" and error["loc"][-1:] == ("command",) and isinstance(value, str):
        return f'must be a list of arguments; write them apart, or use ["bash", "-c", {show(value)}]'
    return f"must be {_WANTED.get(kind, 'another kind of value')}, not {show(value)}{_respelling(kind, value)}"


def _missing(model: type[Model], location: Location, given: Mapping[str, object]) -> str:
    steps = iter(location)
    for step in steps:
        if isinstance(step, str):
            fields = {field.alias: field for field in model.model_fields.values()}
            field = fields[step]
            model = _model_in(field.annotation) or model
            if get_origin(field.annotation) is dict:
                next(steps, None)  # the owner's own key
    if misspelt := nearest(str(location[-1]), (key for key in given if key not in fields), cutoff=0.7):
        return f"is missing; is {show(misspelt)} a misspelling of it?"
    if choices := [choice for choice in get_args(field.annotation) if isinstance(choice, str)]:
        return f"is missing; {suggest(None, choices)}"
    return f"is missing; add it ({field.description})"


def _respelling(kind: str, value: object) -> str:
    if kind == "list_type" and isinstance(value, str):
        return f"; write [{show(value)}]"
    if kind == "string_type" and isinstance(value, int | float):
        return f'; write "{show(value)}"'
    if kind == "int_type" and isinstance(value, float):
        return f"; write {show(round(value))}"
    literal = {"int_type": r"-?\d{1,9}", "float_type": r"-?\d{1,9}(\.\d{1,9})?", "bool_type": "true|false"}.get(kind)
    if literal and isinstance(value, str) and re.fullmatch(literal, value.strip().lower()):
        return f"; write {value.strip().lower()} without quotes"
    return ""
