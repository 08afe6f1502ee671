"""The functions of a Python file, as nodes of its syntax tree."""

import ast


def functions(text: str) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    nodes = ast.walk(ast.parse(text))
    return [node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]


def function_at(text: str, line: int) -> ast.FunctionDef | ast.AsyncFunctionDef:
    for function in functions(text):
        if function.lineno == line:
            return function
    raise ValueError(f"no function starts at line {line}")
