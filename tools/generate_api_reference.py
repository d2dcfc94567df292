"""Writes docs/api.md from the signatures and docstrings of `cocut.__all__`."""

import ast
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import cocut

REFERENCE_PATH = Path(__file__).parents[1] / "docs" / "api.md"
MAX_SIGNATURE_LENGTH = 88
HEADER = """# API reference

`python tools/generate_api_reference.py` generates this page. [Commands and API](usage.md#python)
has examples, and lists the forms that photos and seeds may take. A member that no other page
of the manual mentions may change between releases."""


def render_reference() -> str:
    blocks = [HEADER]
    for name in sorted(cocut.__all__, key=lambda name: (name[0].isupper(), name)):
        value = getattr(cocut, name)
        blocks.append(f"## `cocut.{name}`")
        if inspect.isclass(value):
            blocks += render_class(value)
        else:
            node = parse_definition(value)
            blocks += [f"```python\n{format_signature(node)}\n```", *render_docstring(node)]
    return "\n\n".join(blocks) + "\n"


def parse_definition(value: object) -> ast.FunctionDef | ast.ClassDef:
    """The source keeps the names of type aliases, which evaluated annotations would expand."""
    return ast.parse(inspect.getsource(value)).body[0]


def format_signature(node: ast.FunctionDef) -> str:
    parameters = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(node.args)).replace("=", " = ")
    if len(parameters) > MAX_SIGNATURE_LENGTH:
        lines = re.split(r", (?=\*|\w+:)", parameters)
        parameters = "".join(f"\n    {line}," for line in lines) + "\n"
    return f"{node.name}({parameters}) -> {ast.unparse(node.returns)}"


def render_docstring(node: ast.FunctionDef | ast.ClassDef) -> Iterator[str]:
    """Yield Markdown blocks. A section of `names : description` lines becomes a list."""
    for paragraph in filter(None, (ast.get_docstring(node) or "").split("\n\n")):
        if section := re.fullmatch(r"(\w+)\n-+\n(.*)", paragraph, re.DOTALL):
            yield f"**{section[1]}**"
            yield re.sub(r"(?m)^(\S.*?) : ", r"- `\1`: ", section[2])
        else:
            yield paragraph


def render_class(public_class: type) -> Iterator[str]:
    """Yield the class's docstring, then its public members, inherited ones included."""
    classes = [base for base in public_class.__mro__ if base.__module__.startswith("cocut.")]
    yield from render_docstring(parse_definition(public_class))
    members = [node for base in reversed(classes) for node in parse_definition(base).body]
    if fields := [
        f"{node.target.id}: {ast.unparse(node.annotation)}"
        for node in members
        if isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_")
    ]:
        yield "\n".join(["```python", *fields, "```"])
    for node in members:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            yield f"### `{public_class.__name__}.{node.name}`"
            if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
                yield f"A property of type `{ast.unparse(node.returns)}`."
            else:
                yield f"```python\n{format_signature(node)}\n```"
            yield from render_docstring(node)


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_reference(), encoding="utf-8", newline="\n")
