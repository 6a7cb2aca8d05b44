"""The forms for an edit and for an answer. Each takes one kind of value at a time, and says what it would send."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from django.http import QueryDict

from debugger.showing import exact_values, filled_fields, likely_answers, schema_errors, value_fields
from debugger.showing.filled_fields import AmbiguousText, FieldReader
from debugger.showing.schemas import Schema
from debugger.showing.value_fields import ValueField
from forkpoint.approvals import interrupt_payloads
from forkpoint.errors import ForkpointError, InvalidError, NotFoundError
from forkpoint.values.stored_value import same_json
from runs.actions import answers
from runs.models import Approval
from runs.queries import approvals, values

WITH_A_VALUE = ("edit", "respond")
_TITLES = {"yes-no": "Yes or no", "text": "Text", "number": "Number", "fields": "Form", "json": "JSON"}
_TYPES = {"yes-no": "boolean", "text": "string", "number": "number"}
_MOST_WORDED = 50
_OLD_FORM = "This form is out of date, so nothing was sent. Reload the page."


@dataclass(frozen=True)
class PendingAnswer:
    """What a form would send as it stands, or why it would be refused."""

    text: str = ""
    kind: str = ""
    problem: str = ""
    doubts: list[AmbiguousText] = field(default_factory=list)
    is_partial: bool = False  # without the values that are too large to edit


@dataclass(frozen=True)
class ApprovalForm:
    approval: Approval
    decision: str
    posted: QueryDict = field(default_factory=QueryDict)

    @cached_property
    def _asked(self) -> Any:
        return values.json_of(self.approval.value)

    @cached_property
    def _fields(self) -> dict[str, ValueField]:
        """By the kind of value, which is also the field's name."""
        return {it.name: it for it in (self._for_edit() if self.decision == "edit" else self._for_answer())}

    @property
    def kinds(self) -> list[tuple[str, ValueField]]:
        return [(_TITLES[name], it) for name, it in self._fields.items()]

    @cached_property
    def first_kind(self) -> str:
        likely = likely_answers.of(self._wording()) if self.approval.kind == "question" else "text"
        return likely if likely in self._fields and len(self._fields) > 2 else next(iter(self._fields))

    @property
    def is_written_out(self) -> bool:
        """Whether its one box already shows exactly what is sent."""
        return self.decision == "edit" and self.approval.kind in ("code", "plan")

    def value(self) -> Any:
        reader = FieldReader(self.posted)
        value = self._read(reader, self.posted.get("kind", ""))
        for doubt in reader.doubts:
            if not doubt.is_settled:
                raise filled_fields.refusal(doubt.field, self._objection(doubt))
        return value

    @cached_property
    def sending(self) -> PendingAnswer:
        reader = FieldReader(self.posted)
        try:
            value = self._read(reader, self.posted.get("kind", self.first_kind))
        except ForkpointError as error:
            return PendingAnswer(problem=str(error), doubts=reader.doubts)
        is_partial = isinstance(value, dict) and self.decision == "edit" and "json" not in self._fields
        if is_partial:
            value = {key: it for key, it in value.items() if not same_json(it, self._asked.get(key))}
        return PendingAnswer(
            exact_values.text(value), exact_values.kind(value), doubts=reader.doubts, is_partial=is_partial
        )

    def with_item(self, name: str) -> ValueField:
        """An item to add to a list, by the name that it will have."""
        lists, parts = QueryDict(mutable=True), name.split(".")[: 2 * value_fields.DEEPEST]
        for at in range(1, len(parts)):
            lists[".".join(parts[:at])] = parts[at]
        found = value_fields.find(replace(self, posted=lists)._chosen(parts[0]), name)
        if found is None:
            raise NotFoundError(_OLD_FORM)
        return found

    def _wording(self) -> Any:
        """The question without its nested values, which can be large."""
        asked = values.read(self.approval.value, values.glance())
        if asked.kind == "dict":
            return {key: it.scalar for key, it in asked.entries(0, _MOST_WORDED) if it.kind == "scalar"}
        return asked.scalar if asked.kind == "scalar" else None

    def _read(self, reader: FieldReader, kind: str) -> Any:
        whole = self._chosen(kind)
        value = reader.read(whole)
        try:
            answers.check(self.approval, answers.Choice(self.decision, value))
        except answers.SchemaError as error:
            path, words = schema_errors.explained(
                error.violation, "The edit" if self.decision == "edit" else whole.label
            )
            raise filled_fields.refusal(value_fields.at_path(whole, path), words) from error
        return value

    def _chosen(self, kind: str) -> ValueField:
        if kind not in self._fields:
            raise InvalidError(_OLD_FORM)
        return self._fields[kind]

    def _for_edit(self) -> list[ValueField]:
        approval = self.approval
        whole = ValueField(
            "fields", approval.kind.capitalize(), Schema.of(approval.schema), self._asked, is_required=True
        )
        fields = value_fields.expanded(whole, self.posted)
        if self.is_written_out:
            return [replace(fields, kind="code") if fields.kind == "text" else fields]
        raw = value_fields.as_json(replace(whole, name="json", label="All the values", schema=Schema()))
        if fields.kind == "json":
            return [raw]
        return [fields] if raw.kind == "kept" else [fields, raw]

    def _for_answer(self) -> list[ValueField]:
        approval, is_question = self.approval, self.approval.kind == "question"
        schema = Schema.of(approval.schema if is_question else None)
        whole = ValueField("json", "Your answer" if is_question else "The result to use", Schema(), is_required=True)
        raw = value_fields.as_json(whole)
        if approval.kind == "node":
            return [raw]
        if schema.choices or len(schema.types) == 1:
            only = value_fields.expanded(replace(whole, name="fields", schema=schema), self.posted)
            is_enough = only.kind in ("choice", "text", "number") and not schema.is_nullable
            return [raw] if only.kind == "json" else [only] if is_enough else [only, raw]
        plain = {
            name: value_fields.expanded(replace(whole, name=name, schema=Schema.of({"type": of})), self.posted)
            for name, of in _TYPES.items()
            if of in schema.types or not schema.types
        }
        if approval.form in interrupt_payloads.TEXT_ONLY:
            return [plain["text"]]
        return [plain["text"], raw] if approvals.is_prompt(approval) else [*plain.values(), raw]

    def _objection(self, doubt: AmbiguousText) -> str:
        other = "Yes or no" if "yes-no" in self._fields else "JSON" if "json" in self._fields else ""
        advice = f" To answer with a real yes or no, choose {other} above." if other else ""
        return f'Nothing was sent: "{doubt.word}" here is only text.{advice} To send it as text, tick the box.'
