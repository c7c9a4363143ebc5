"""Lists the texts that a translation lacks: python tools/strings.py zh_Hans"""

import ast
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Only the command line reaches these.
NOT_IN_QGIS = (
    "batch",
    "cluster",
    "foreign",
    "datasets",
    "evaluate",
    "loop",
    "own_data",
    "recipe",
    "train",
    "torch_device",
)
# Values of fields, which the dock shows in the user's language.
WORDS = "high medium low unreviewed accepted rejected unsure changed missing"
STATES = "new lasted growing reverted"


def pattern(node: ast.AST) -> str | None:
    if isinstance(node, ast.JoinedStr):
        return "".join(
            str(part.value) if isinstance(part, ast.Constant) else "{}" for part in node.values
        )
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def in_code(node: ast.AST, is_engine: bool) -> Iterator[str]:
    """Arguments of tr and stage, listed names, and every sentence of the engine's."""
    if isinstance(node, ast.Call) and re.search(r"(^tr|\.stage)$", ast.unparse(node.func)):
        yield from filter(None, [pattern(node.args[0])])
    if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in ("KINDS", "BAND_NAMES"):
        yield from ast.literal_eval(node.value)
    if (
        isinstance(node, ast.Tuple)
        and len(node.elts) == 2
        and pattern(node.elts[0]) in ("TEXT", "REAL")
    ):
        yield from filter(None, [pattern(node.elts[1])])  # a field's label
    text = pattern(node)
    if is_engine and text and re.fullmatch(r"(?s)[A-Z{].* [a-z]+ .*(\.|[.:] \{\})", text):
        yield text
    elif not (isinstance(node, ast.Expr) and pattern(node.value)) and not (is_engine and text):
        for child in ast.iter_child_nodes(node):
            yield from in_code(child, is_engine)


def all_texts() -> list[str]:
    texts = [*WORDS.split(), *STATES.split(), "near miss"]
    for place in ("plugin.py", "ui/**/*.py", "service.py", "core/**/*.py", "models/**/*.py"):
        for path in sorted(ROOT.glob(place)):
            if path.stem not in NOT_IN_QGIS:
                tree = ast.parse(path.read_text(encoding="utf-8"))
                texts += in_code(tree, is_engine=not place.startswith(("plugin", "ui")))
    for name in ("changes", "alignment", "unseen"):
        style = (ROOT / "resources" / "styles" / f"{name}.qml").read_text(encoding="utf-8")
        texts += re.findall(r'(?:label|<alias field="\w+" name)="([^"]+)"', style)
    for path in sorted(ROOT.glob("resources/models/*/card.json")):
        card = json.loads(path.read_bytes())
        texts += [card["title"], card["detects"], *(score["data"] for score in card["scores"][:1])]
        texts += [data["terms"] for data in card["training_data"] if not data["open"]]
    return list(dict.fromkeys(texts))


if __name__ == "__main__":
    file = ROOT / "resources" / "i18n" / f"{sys.argv[1]}.json"
    known = json.loads(file.read_bytes()) if file.exists() else {}
    print(
        json.dumps(
            {text: "" for text in all_texts() if text not in known}, indent=1, ensure_ascii=False
        )
    )
