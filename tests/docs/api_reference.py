"""Generates the API reference from the source: `python tests/docs/api_reference.py`.

It replaces the text between a directive and the next `<!-- end -->` in each of PAGES:

- `<!-- entries MODULE: NAME CLASS[MEMBER,MEMBER] -->` gives a full entry for each name. A class
  shows the members in brackets, or else its public fields and documented methods.
- `<!-- index MODULE -->` gives one line for each public name that has no full entry. Names
  after a colon are omitted.

The source is parsed and not imported.
"""

import contextlib
import functools
import re
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / f"docs/{name}.md" for name in ("api", "protocols", "plugin-apis")]
REGION = re.compile(r"(<!-- (entries|index) ([\w.]+):?([^>]*)-->\n).*?(<!-- end -->)", re.DOTALL)
SELECTION = re.compile(r"(\w+)(?:\[(.*?)\])?", re.DOTALL)
MAX_VALUE_LENGTH = 70


@functools.cache
def load_packages():
    sources = [ROOT / "core/src", *ROOT.glob("plugins/*/src")]
    loader = griffe.GriffeLoader(search_paths=sources, allow_inspection=False)
    for package in {match[3].partition(".")[0] for match in find_directives()}:
        loader.load(package, try_relative_path=False)
    return loader.modules_collection


def find_directives():
    return [match for page in PAGES for match in REGION.finditer(page.read_text(encoding="utf-8"))]


def list_public_names(module):
    """Return `__all__`, or without one the definitions that have no leading underscore."""
    if module.exports:
        return module.exports
    own_members = (member for member in module.members.values() if not member.is_alias)
    return [member.name for member in own_members if is_api_definition(member)]


def is_api_definition(member):
    return member.is_public and not member.is_module and not member.name.startswith("dlx_")


def parse_docstring(definition):
    """Return the text of a docstring, and the items of its other sections by kind."""
    sections = definition.docstring.parse("google", warnings=False) if definition.docstring else []
    items = {section.kind.value: section.value for section in sections}
    text = "\n\n".join(section.value for section in sections if section.kind.value == "text")
    return text, items


def join_lines(text):
    return " ".join(text.split())


def format_item(code, description, depth=0):
    return f"{'  ' * depth}- `{code}`{': ' if description else ''}{join_lines(description)}"


def format_parameter(parameter, *, is_typed):
    prefix = {"variadic positional": "*", "variadic keyword": "**"}.get(parameter.kind.value, "")
    annotation = f": {parameter.annotation}" if is_typed and parameter.annotation else ""
    if prefix or parameter.default is None:
        return f"{prefix}{parameter.name}{annotation}"
    return f"{parameter.name}{annotation}{' = ' if annotation else '='}{parameter.default}"


def format_signature(function, *, is_typed):
    parts = []
    is_bound = function.parent.is_class and "staticmethod" not in function.labels
    for parameter in list(function.parameters)[is_bound:]:
        if parameter.kind.value == "keyword-only" and not any(part[0] == "*" for part in parts):
            parts.append("*")
        parts.append(format_parameter(parameter, is_typed=is_typed))
    if function.name == "__init__":
        return f"{function.parent.name}({', '.join(parts)})"
    owner = f"{function.parent.name}." if function.labels & {"classmethod", "staticmethod"} else ""
    returns = f" -> {function.returns}" if function.returns else ""
    return f"{owner}{function.name}({', '.join(parts)}){returns}"


def format_function(function, depth):
    """Return the signature, the text, and a list item for each parameter and outcome."""
    text, sections = parse_docstring(function)
    if function.name == "__init__" and not function.docstring:
        sections = parse_docstring(function.parent)[1]
    descriptions = {
        item.name.lstrip("*"): item.description for item in sections.get("parameters", ())
    }
    items = [
        format_item(
            format_parameter(parameter, is_typed=True).partition(" = ")[0],
            descriptions[parameter.name],
            depth,
        )
        for parameter in function.parameters
        if parameter.name in descriptions
    ]
    indent = "  " * depth
    for kind in ("returns", "yields"):
        if outcome := " ".join(item.description for item in sections.get(kind, ())):
            items.append(f"{indent}- {kind.title()}: {join_lines(outcome)}")
    for item in sections.get("raises", ()):
        items.append(f"{indent}- Raises `{item.annotation}`: {join_lines(item.description)}")
    return format_signature(function, is_typed=not descriptions), text, items


def describe_attribute(attribute):
    """Return its docstring, its item in its class's docstring, its comment or its option help."""
    if attribute.docstring:
        return attribute.docstring.value
    for item in parse_docstring(attribute.parent)[1].get("attributes", ()):
        if item.name == attribute.name:
            return item.description
    if comment := attribute.lines[-1].partition("  # ")[2]:
        return comment
    previous_line = attribute.module.lines[attribute.lineno - 2].strip()
    if attribute.parent.is_class and previous_line.startswith("# "):
        return previous_line.removeprefix("# ")
    option_help = re.match(r"(?:dlx\.)?(?:option|component)\(.*'(.+\.)'", str(attribute.value))
    return option_help[1] if option_help else ""


def format_attribute(attribute):
    """Return its declaration, with its value if that is a short literal or type."""
    annotation = getattr(attribute, "annotation", None)
    declaration = f"{attribute.name}: {annotation}" if annotation else attribute.name
    parts = attribute.value.iterate() if isinstance(attribute.value, griffe.Expr) else ()
    is_literal = attribute.value and not any(isinstance(part, griffe.ExprName) for part in parts)
    is_default = "class-attribute" in attribute.labels or attribute.parent.is_module
    is_short = len(str(attribute.value)) <= MAX_VALUE_LENGTH
    if is_short and (attribute.is_type_alias or (is_literal and is_default)):
        return f"{declaration} = {attribute.value}"
    return declaration


def list_members(cls, names, module):
    if names is not None:
        return [cls.all_members[name] for name in re.findall(r"\w+", names)]
    # A public base class has its own entry.
    bases = [base for base in reversed(cls.mro()) if base.name not in list_public_names(module)]
    members = {name: member for each in [*bases, cls] for name, member in each.members.items()}
    return [
        member
        for name, member in members.items()
        if not re.fullmatch(r"_[^_].*|__(new|init|slots|str)__", name)
        and (is_protocol(cls) or member.docstring or is_field(member))
    ]


def is_protocol(cls):
    return any(str(base).startswith("Protocol") for base in cls.bases)


def is_field(member):
    return member.is_attribute and (member.annotation or "class-attribute" in member.labels)


def format_members(cls, names, module):
    for member in map(resolve_alias, list_members(cls, names, module)):
        if member.is_function:
            signature, text, items = format_function(member, depth=1)
            yield from [format_item(signature, text), *items]
        else:
            yield format_item(format_attribute(member), describe_attribute(member))


def format_entry(module, name, member_names):
    if name not in list_public_names(module):
        raise LookupError(f"{module.path} has no public name {name}. Edit its directive.")
    definition = resolve_alias(module.members[name])
    if definition.is_function:
        signature, text, items = format_function(definition, depth=0)
        text = f"`{signature}`\n\n{text}"
    else:
        text, _ = parse_docstring(definition)
        items = [*format_members(definition, member_names, module)]
        labels = ["Protocol."] if is_protocol(definition) else []
        bases = [base for base in map(str, definition.bases) if base in list_public_names(module)]
        text = " ".join([*labels, *(f"Extends `{base}`." for base in bases), text])
    return "\n\n".join(filter(None, [f"### `{module.path}.{name}`", text, "\n".join(items)]))


def format_index_line(module, name):
    with contextlib.suppress(griffe.AliasResolutionError):  # griffe skips tuple assignments.
        definition = resolve_alias(module.members[name])
        summary = parse_docstring(definition)[0].partition("\n\n")[0]
        if definition.package is not module.package:
            return format_item(name, f"The same as in `{definition.package.name}`.")
        if definition.is_function:
            return format_item(format_signature(definition, is_typed=False), summary)
        if definition.is_attribute or definition.is_type_alias:
            return format_item(format_attribute(definition), describe_attribute(definition))
        return format_item(name, summary)
    return format_item(name, "")


def resolve_alias(member):
    return member.final_target if member.is_alias else member


def format_region(match):
    directive, kind, module_path, selection, end = match.groups()
    module = load_packages()[module_path]
    if kind == "entries":
        entries = (format_entry(module, *each.groups()) for each in SELECTION.finditer(selection))
        return f"{directive}\n{'\n\n'.join(entries)}\n\n{end}"
    documented = {
        selected[1]
        for other in find_directives()
        if other[3] == module_path
        for selected in SELECTION.finditer(other[4])
    }
    names = [name for name in list_public_names(module) if name not in documented]
    return f"{directive}{''.join(f'{format_index_line(module, name)}\n' for name in names)}{end}"


def format_page(page):
    return REGION.sub(format_region, page.read_text(encoding="utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(format_page(page), encoding="utf-8")
