import ast
from pathlib import Path

import simulator.verification

ALLOWED = ("simulator.verification", "simulator.shop", "simulator.pose", "simulator.errors", "simulator.render.camera")


def test_the_checker_imports_nothing_of_the_generator():
    imported = set()
    for path in Path(simulator.verification.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") for alias in node.names}
    ours = {name for name in imported if name.startswith("simulator")}
    assert ours and {name for name in ours if not name.startswith(ALLOWED)} == set()
