"""The fields of an options class, with their types resolved."""

import annotationlib
import functools
import typing
from pathlib import Path
from typing import Any

import attrs


@functools.cache
def resolve_fields(cls: type) -> tuple[attrs.Attribute[Any], ...]:
    """Return the fields of `cls` with forward references resolved.

    A component field's type is left as it is, because it may name a heavy import.
    """
    annotations: dict[str, tuple[Any, type]] = {}
    for base in reversed(cls.__mro__):
        declared = annotationlib.get_annotations(base, format=annotationlib.Format.FORWARDREF)
        annotations |= {name: (annotation, base) for name, annotation in declared.items()}
    fields = []
    for field in attrs.fields(cls):
        annotation, owner = annotations.get(field.name, (field.type, cls))
        if isinstance(annotation, str) and "kind" not in field.metadata:
            annotation = annotationlib.ForwardRef(annotation, owner=owner).evaluate()
        if field.init:
            fields.append(field.evolve(type=annotation))
    return tuple(fields)


def accepts_path(annotation: Any) -> bool:
    """Return whether `annotation` is `Path` or a union that includes it."""
    if isinstance(annotation, typing.TypeAliasType):
        return accepts_path(annotation.__value__)
    return annotation is Path or Path in typing.get_args(annotation)
