"""Every op that the engine defines is in the manual, and among the fuzzer's seeds."""

import re

from ai_edge_litert import schema_py_generated as schema

from tests.engine.native.support import ROOT
from tests.engine.native.test_safety import seeds

BUILTINS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def defined_ops():
    files = (ROOT / "larq_compute_engine/native/ops").glob("*.cc")
    source = "".join(file.read_text() for file in files)
    tables = re.findall(r"OpDefinition kOps\[\] = \{(.*?)\};", source, re.DOTALL)
    assert len(tables) == source.count("OpFamily Family() {")
    return set(re.findall(r'"(\w+)"', "".join(tables)))


def ops_of(file):
    model = schema.ModelT.InitFromPackedBuf(file, 0)
    for op in model.subgraphs[0].operators:
        code = model.operatorCodes[op.opcodeIndex]
        builtin = BUILTINS[max(code.builtinCode, code.deprecatedBuiltinCode)]
        yield code.customCode.decode() if builtin == "CUSTOM" else builtin


def test_the_fuzzer_is_seeded_with_every_op(lce, without_litert):
    seeded = set()
    for file in seeds():
        lce.Interpreter(file)  # A seed that is refused would never reach its kernels.
        seeded.update(ops_of(file))
    assert seeded == defined_ops()


def test_the_manual_lists_every_op():
    page = (ROOT / "docs/running-models.md").read_text(encoding="utf-8")
    section = page.partition("\n## Ops\n")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\|(.*?)\|", section, re.MULTILINE)
    assert set(re.findall(r"`(\w+)`", "".join(first_cells))) == defined_ops()
