import importlib
import pkgutil
import re
import sys
import types

from scripts import findings
from tests.support import places
from tray_app import features
from tray_app.engine.stored import OwnFile
from tray_app.features.app_report import report
from tray_app.model.findings import Kind
from tray_app.service import Service


def test_the_table_of_findings_is_current():
    assert findings.PAGE.read_text("utf-8") == findings.page(), "run scripts/dev.py findings"


def test_each_own_file_is_in_the_manual():
    page = (places.ROOT / "docs/files.md").read_text("utf-8")
    assert [
        file for file in OwnFile if not re.search(rf"^\| {file.path.parent.name} .*`{file.path.name}`", page, re.M)
    ] == []


def test_the_walk_through_adds_a_finding_that_its_action_settles(home, closeout, monkeypatch):
    [code] = re.findall(r"```python\n(.*?)```", (places.ROOT / "docs/development.md").read_text("utf-8"), re.DOTALL)
    module = types.ModuleType("heap_dumps")
    monkeypatch.setitem(sys.modules, "heap_dumps", module)
    exec(code, vars(module))
    checks = (*report.CHECKS, module.CHECK)
    for owner in ("tray_app.features.app_report", "tray_app.features.app_report.report"):
        monkeypatch.setattr(f"{owner}.CHECKS", checks)
    dump = home / "Heap.1.heapsnapshot"
    dump.write_text("{}")
    answer = closeout("app", "--explain")
    assert answer.one("heap-dump")["next"] == "closeout settle heap-dump"
    assert "heap-dump" in answer["explain"][-1]
    assert closeout("settle", "heap-dump", "--dry-run").code == 0
    assert dump.exists()
    assert closeout("settle", "heap-dump", "--yes").code == 0
    assert "heap-dump" not in closeout("app").ids()


def test_every_kind_of_finding_that_a_feature_declares_is_listed():
    names = [module.name for module in pkgutil.walk_packages(features.__path__, "tray_app.features.")]
    values = [value for name in names for value in vars(importlib.import_module(name)).values()]
    assert {value.id for value in values if isinstance(value, Kind)} <= {kind.id for kind in Service().kinds()}


def test_each_link_in_the_manual_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (*places.ROOT.glob("*.md"), *places.ROOT.glob("docs/*.md")):
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, name, anchor))
    assert broken == []
