"""Layers the patches into rows as DSH does, and finds the rows that would not work."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from tray_app.dsh.profile.bundles import WEB_APP, Layer, plugin_failure, unmet_requirement
from tray_app.dsh.profile.documents import Mapping, Script
from tray_app.dsh.profile.faults import Fault, Rejected, StartOutcome
from tray_app.dsh.profile.packages import OWN_SCOPE, Packages, local_file, split_specifier
from tray_app.model.problems import Unreadable
from tray_app.model.text import Message, msg
from tray_app.system.files import read_bytes

_MAX_ROWS = 20_000
_OUTCOMES = {"fails": StartOutcome.FAILS, "degraded": StartOutcome.DEGRADED}
_FIRST_NAME = re.compile(r"[\s!(]*([A-Za-z_$][\w$]*)")
# What an expression can begin with: JavaScript's own words and globals, and what every DSH context has.
_KNOWN_NAME = re.compile(
    r"[A-Z][a-z]\w*|JSON|URL\w*|true|false|null|undefined|typeof|void|new|this|function|async|await|import|if|try|var"
    r"|let|const|switch|global(This)?|process|console|crypto|performance|navigator|fetch|structuredClone|atob|btoa"
    r"|parse(Int|Float)|is(NaN|Finite)|(en|de)codeURI(Component)?|eval|ctx|root|get|fiber|loader|logger|baseUrl"
    r"|dshHomePath|profileContext|cmdlineArgs|launchEnvironment"
)


class SourcedValue(Struct, frozen=True):
    """A value and the place that last set it."""

    value: Any
    layer: Layer
    line: int | None = None


class PluginRow(Struct):
    """One plugin in DSH's configuration, after all patches so far."""

    id: str | None
    name: SourcedValue
    fields: dict[str, SourcedValue] = {}
    group: "PluginRow | None" = None

    @property
    def is_own(self) -> bool:
        """Whether one of DSH's own bundles added it."""
        return self.name.layer.own is not None

    def get(self, key: str) -> Any:
        return self.fields[key].value if key in self.fields else None

    @property
    def is_off(self) -> bool:
        """Whether it or its group is disabled. An expression counts as disabling it, since it may well be true."""
        return bool(self.get("disabled")) or bool(self.group and self.group.is_off)

    def fault(self, kind: str, outcome: StartOutcome, where: SourcedValue, cause: Message, fix: Message) -> Fault:
        """Makes a fault at the place of a setting. It names the user's bundle or row that could be switched off."""
        plugin = None
        if where.layer.bundle and where.layer.own is None:
            plugin = where.layer.bundle
        elif not self.is_own:
            plugin = self.id
        return Fault(kind, outcome, where.layer.file, cause, fix, line=where.line, plugin=plugin)


class Tree:
    """All rows that result from applying the layers in order."""

    def __init__(self, layers: list[Layer]) -> None:
        self.rows: list[PluginRow] = []
        self.by_id: dict[str, PluginRow] = {}
        self.repeated: list[tuple[PluginRow, PluginRow]] = []
        for layer in layers:
            if layer.own:
                self._apply_own(layer)
            for patch in layer.rows:
                self._apply(patch, layer)

    def _add(self, row: PluginRow) -> None:
        if len(self.rows) > _MAX_ROWS:
            raise Unreadable(msg("the patches add more than {count} rows", count=_MAX_ROWS))
        self.rows.append(row)
        if row.id:
            earlier = self.by_id.get(row.id)
            if earlier and earlier.group is row.group:
                self.repeated.append((earlier, row))
            self.by_id[row.id] = row

    def _apply_own(self, layer: Layer) -> None:
        assert layer.own
        for row_id, name in layer.own.rows.items():
            self._add(PluginRow(row_id, SourcedValue(name, layer)))
        for row_id, disabled in layer.own.disabled.items():
            if row_id in self.by_id:
                self.by_id[row_id].fields["disabled"] = SourcedValue(disabled, layer)

    def _insert(self, entries: list[Any], layer: Layer, line: int, group: PluginRow | None) -> None:
        for entry in entries:
            entry = entry if isinstance(entry, Mapping) else Mapping()
            fields = {key: SourcedValue(value, layer, entry.line) for key, value in entry.items()}
            name = SourcedValue(entry.get("name"), layer, entry.line or line)
            row = PluginRow(str(entry["id"]) if entry.get("id") else None, name, fields, group)
            self._add(row)
            if entry.get("group") and isinstance(entry.get("config"), list):
                self._insert(entry["config"], layer, line, row)

    def _apply(self, patch: Mapping, layer: Layer) -> None:
        """Applies one row of a patch. Like DSH, it ignores one that finds no row or names another package."""
        row = self.by_id.get(str(patch["id"])) if patch.get("id") else None
        if patch.get("insert") is not None:
            if not patch.get("id") or (row and row.get("group")):
                self._insert(patch["insert"], layer, patch.line, row)
        elif row and (not patch.get("name") or patch["name"] == row.name.value):
            row.fields |= {key: SourcedValue(value, layer, patch.line) for key, value in patch.items()}

    def mounted(self) -> list[PluginRow]:
        """Returns the rows that DSH would load: those that are neither disabled nor replaced by a later one."""
        replaced = {id(earlier) for earlier, _ in self.repeated}
        return [row for row in self.rows if not row.is_off and id(row) not in replaced]


def _loss_of(row: PluginRow, packages: Packages) -> StartOutcome:
    """What a start loses with one of DSH's own rows. That was measured on the web profile."""
    return _OUTCOMES.get(packages.release.survey.without_row.get(row.id or "", ""), StartOutcome.BOOTS)


def _repeated_ids(tree: Tree, packages: Packages) -> Iterator[Fault]:
    for earlier, later in tree.repeated:
        if packages.release.is_strict:
            outcome = StartOutcome.FAILS
        elif earlier.is_own and earlier.name.value == later.name.value:
            continue
        elif earlier.is_own:
            outcome = max(_loss_of(earlier, packages), StartOutcome.DEGRADED)
        elif earlier.name.value != later.name.value and not earlier.is_off:
            outcome = StartOutcome.DEGRADED
        else:
            continue
        cause = msg("the row id {id} is already taken by {name}", id=later.id, name=earlier.name.value)
        fix = msg("Remove the second row, or give it an id of its own.")
        if earlier.name.layer.bundle and earlier.name.layer.bundle == later.name.layer.bundle:
            fix = msg("List the bundle {name} only once.", name=later.name.layer.bundle)
        # The fault names no plugin, because switching the row off would not free its id.
        yield Fault("row-id", outcome, later.name.layer.file, cause, fix, line=later.name.line)


def _source_of(row: PluginRow, packages: Packages) -> str:
    """Returns the code of a row's entry file. It is empty if that file cannot be found."""
    name = str(row.name.value)
    patch_file = row.name.layer.file
    base = patch_file.parent if local_file(name, packages.target.dir) else packages.target.dir
    try:
        entry = packages.resolve(name, patch_file, base)
    except Rejected:
        return ""
    if entry is None or not entry.is_file():
        return ""
    return (read_bytes(entry) or b"").decode(errors="replace")


def _gives_services_of(other: PluginRow, row: PluginRow, packages: Packages) -> bool:
    """Whether `other` can replace `row`.

    It can if it is the same package, a sibling such as another `dsh-credentials-…`, or code that provides the same
    services by name or builds on that package.
    """
    name = str(other.name.value)
    package = str(row.name.value)
    services = packages.release.survey.services.get(row.id or "", [])
    family = package.rpartition("-")[0]
    if not services or family == f"{OWN_SCOPE}dsh":
        family = package
    if name == row.name.value or (packages.host_has(name) and name.startswith(f"{family}-")):
        return True
    if not services:
        return False
    code = _source_of(other, packages)
    if any(re.search(rf"""(provide\(|super\(\s*\w+,)\s*['"`]{service}['"`]""", code) for service in services):
        return True
    names_the_package = re.search(rf"""['"]({re.escape(family)}|{re.escape(package)})['"]""", code)
    return bool(names_the_package and re.search(r"\bextends\b|export \{ default|\.plugin\(", code))


def _changed_own_row(row: PluginRow, tree: Tree, packages: Packages, is_web: bool) -> Iterator[Fault]:
    """Yields a fault if a patch disables one of DSH's needed rows, or drops needed keys from its config."""
    disabled = row.fields.get("disabled")
    config = row.fields.get("config")
    if row.is_off:
        loss = _loss_of(row, packages)
        if disabled and disabled.layer.own is None and not isinstance(disabled.value, Script) and loss:
            if any(_gives_services_of(other, row, packages) for other in tree.mounted() if not other.is_own):
                return
            cause = msg("it disables {id}, which other parts of DSH need", id=row.id)
            outcome = loss if is_web else StartOutcome.DEGRADED
            yield row.fault("core-row-off", outcome, disabled, cause, msg("Remove that row from the patch."))
    elif config and not isinstance(config.value, Script):
        needed = packages.release.survey.without_key.get(row.id or "", {})
        missing = [key for key in needed if not isinstance(config.value, dict) or key not in config.value]
        if missing:
            cause = msg("it replaces the whole config of {id} and leaves out {keys}", id=row.id, keys=tuple(missing))
            fix = msg("Repeat the row's other settings; `dsh --dump-default-config` prints them.")
            yield row.fault("core-config", max(_OUTCOMES[needed[key]] for key in missing), config, cause, fix)


def _scripts(value: Any, seen: set[int]) -> Iterator[Script]:
    """Yields every `!!js` expression in a value. `seen` keeps a value with aliases from being visited twice."""
    if isinstance(value, Script):
        yield value
    elif isinstance(value, list | dict) and id(value) not in seen:
        seen.add(id(value))
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from _scripts(item, seen)


def _starts_with_undefined_name(script: Script, row: PluginRow) -> bool:
    match = _FIRST_NAME.match(script)
    if not match or "=>" in script:
        return False
    name = match[1]
    injected = row.get("inject")
    if _KNOWN_NAME.fullmatch(name) or (isinstance(injected, list | dict) and name in injected):
        return False
    is_injected_by_dsh = row.is_own and "." in script and name.endswith("Startup")
    return not is_injected_by_dsh


def _undefined_names(row: PluginRow, packages: Packages) -> Iterator[Fault]:
    evaluated_keys = ("disabled",) if row.is_off or row.get("group") else ("disabled", "config")
    for key in evaluated_keys:
        for script in _scripts(row.get(key), set()):
            if not _starts_with_undefined_name(script, row):
                continue
            outcome = plugin_failure(packages.release)
            if row.is_own:
                outcome = max(outcome, _loss_of(row, packages))
            where = SourcedValue(script, row.fields[key].layer, script.line)
            cause = msg("a !!js expression starts with a name that is not defined")
            yield row.fault("expression", outcome, where, cause, msg("Correct the expression."))


def _unloadable(row: PluginRow, packages: Packages, is_web: bool) -> Iterator[Fault]:
    """Yields a fault if DSH could not load the code of one of the user's rows."""
    specifier = row.name.value
    layer = row.name.layer
    failure = plugin_failure(packages.release)
    if not isinstance(specifier, str):
        yield row.fault("row-name", failure, row.name, msg("a row has no name"), msg("Give the row a name."))
        return
    plugin = layer.bundle or row.id
    fix = msg("Update or reinstall {name}, or disable it.", name=plugin or specifier)
    base: Path = layer.file.parent if local_file(specifier, layer.file.parent) else packages.target.dir
    try:
        if layer.bundle and base == packages.target.dir and not packages.find(split_specifier(specifier)[0], base):
            base = layer.file.parent  # A linked bundle brings its dependencies along.
        entry = packages.resolve(specifier, layer.file, base)
        if entry:
            packages.follow_imports(entry)
        package = packages.package_of(specifier)
        if package:
            unmet = unmet_requirement(package, packages)
            if unmet:
                raise Rejected(package / "package.json", unmet)
            if is_web and packages.missing_browser_half(package):
                cause = msg("it declares code for the page, but that file does not exist")
                yield Fault("browser-half", StartOutcome.FAILS, package / "package.json", cause, fix, plugin=plugin)
    except Rejected as error:
        line = row.name.line if error.file == layer.file else error.line
        yield Fault("plugin", failure, error.file, error.cause, fix, line=line, plugin=plugin)


def _second_copy(row: PluginRow, packages: Packages) -> Iterator[Fault]:
    """Yields a fault if the profile has a copy of one of DSH's packages. That copy is loaded instead of DSH's own."""
    name = split_specifier(row.name.value)[0]
    copy = packages.target.dir / "node_modules" / name
    if not name.startswith(OWN_SCOPE) or not copy.exists():
        return
    package = packages.find(name, packages.target.dir)
    if package is None or package == packages.in_installation(name):
        return
    if not packages.release.is_fully_known and not package.is_relative_to(packages.target.dir.resolve()):
        return  # It is a link out of the profile, perhaps to DSH's own installation.
    try:
        refused = unmet_requirement(package, packages) is not None
    except Rejected:
        refused = True
    breaks_tools = name == f"{OWN_SCOPE}dsh-tools"
    outcome = StartOutcome.NO_TOOLS if breaks_tools else StartOutcome.DEGRADED
    if refused:
        outcome = max(_loss_of(row, packages), outcome)
    cause = msg("a second copy of {name} hides DSH's own", name=name)
    fix = msg("Remove the plugin that depends on it. Disabling that plugin is not enough.")
    yield Fault("second-copy", outcome, copy, cause, fix, command=("why", name))


def row_faults(tree: Tree, packages: Packages) -> Iterator[Fault]:
    is_web = any(row.name.layer.bundle == WEB_APP for row in tree.rows)
    yield from _repeated_ids(tree, packages)
    for row in tree.rows:
        yield from _undefined_names(row, packages)
        if row.is_own:
            yield from _changed_own_row(row, tree, packages, is_web)
    has_copies = (packages.target.dir / "node_modules" / OWN_SCOPE).is_dir()
    for row in tree.mounted():
        if not row.is_own:
            yield from _unloadable(row, packages, is_web)
        elif has_copies:
            yield from _second_copy(row, packages)
