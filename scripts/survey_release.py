"""Measure what a DSH release ships and which of its rows a start cannot do without.

    python -m scripts.survey_release PATH/TO/dsh resources/releases/0.2.json

The wheels keep their bundles inside one executable, where the profile check cannot read them, so it
works from this table. Every entry comes from a real start: one for each row switched off, and one
for each configuration key left out. That takes about a quarter of an hour. POSIX only.
"""

from __future__ import annotations

import json
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from tests.support import boot_oracle, profile_states
from tray_app.features.startup.stock import measure_stock_faults
from tray_app.model.actions import Progress
from tray_app.system import headless

INVENTORY = """\
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
export function apply() {
  const roots = [join(dirname(process.pkg.entrypoint), 'node_modules')]
  const packages = {}
  for (const root of roots) {
    const names = readdirSync(root).flatMap(n => n[0] === '@' ? readdirSync(join(root, n)).map(m => `${n}/${m}`) : [n])
    for (const name of names.filter(n => existsSync(join(root, n, 'package.json')))) {
      const patch = JSON.parse(readFileSync(join(root, name, 'package.json'), 'utf8')).dsh?.bundle?.patch ?? []
      packages[name] ??= [patch].flat().map(file => readFileSync(join(root, name, file), 'utf8'))
      if (existsSync(join(root, name, 'node_modules'))) roots.push(join(root, name, 'node_modules'))
    }
  }
  writeFileSync(new URL('./inventory.json', import.meta.url), JSON.stringify(packages))
  process.exit(0)
}
"""


SERVICES = """\
import { writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { pathToFileURL } from 'node:url'
export function apply(ctx) {
  ctx.get('loader').await().then(async () => {
    const file = createRequire(process.pkg.entrypoint).resolve('@deepseek-ai/dsh-session')
    const { KNOWN_SESSION_EVENT_TYPES, SESSION_FORMAT_VERSION } = await import(pathToFileURL(file))
    const services = {}
    for (const { name, fiber } of Reflect.ownKeys(ctx.reflect.store).map(key => ctx.reflect.store[key]))
      if (fiber.entry) (services[fiber.entry.options.id] ??= []).push(name)
    const found = { log_format: SESSION_FORMAT_VERSION, events: [...KNOWN_SESSION_EVENT_TYPES], services }
    writeFileSync(new URL('./services.json', import.meta.url), JSON.stringify(found))
    process.exit(0)
  })
}
"""


def run_dsh(dsh: str, home: Path, *arguments: str) -> str:
    environment = {"HOME": str(home), "DSH_HOME": str(home), "DSH_TELEMETRY_DISABLED": "1"}
    done = subprocess.run([dsh, *arguments], env=environment, input="", capture_output=True, text=True, timeout=60)
    return done.stdout


def outline(patches: list[str]) -> dict[str, Any]:
    """A bundle as the rows that it adds, and the rows that it switches off or on."""
    rows: dict[str, str] = {}
    disabled: dict[str, bool] = {}
    for patch in (patch for text in patches for patch in yaml.load(text, yaml.BaseLoader)):
        for row in patch.get("insert", [patch]):
            if "insert" in patch and "id" in row:
                rows[row["id"]] = row["name"]
            if row.get("disabled") in ("true", "false"):
                disabled[row["id"]] = row["disabled"] == "true"
    return {"rows": rows, "disabled": disabled}


def outcome(host: boot_oracle.Host, row_id: str, key: str, value: yaml.Node) -> str:
    def scalar(text: str) -> yaml.Node:
        return yaml.ScalarNode("tag:yaml.org,2002:str", text)

    row = yaml.MappingNode("tag:yaml.org,2002:map", [(scalar("id"), scalar(row_id)), (scalar(key), value)])
    text = yaml.serialize(yaml.SequenceNode("tag:yaml.org,2002:seq", [row]))
    profile_states.CASES["survey"] = lambda case: profile_states.write(case.patch, text)
    result: str = host.boot("survey")["outcome"]
    print(row_id, key, result, flush=True)
    return result


def needed_keys(host: boot_oracle.Host, row_id: str, config: yaml.MappingNode) -> Iterator[tuple[str, str]]:
    if outcome(host, row_id, "config", yaml.MappingNode(config.tag, [])) == "boots":
        return
    for pair in config.value:
        rest = yaml.MappingNode(config.tag, [other for other in config.value if other is not pair])
        result = outcome(host, row_id, "config", rest)
        if result != "boots":
            yield pair[0].value, result


def inventory(dsh: str, scratch: Path) -> dict[str, Any]:
    (scratch / "inventory.mjs").write_text(INVENTORY)
    (scratch / "inventory.yml").write_text(profile_states.insert("inventory", "./inventory.mjs"))
    run_dsh(dsh, scratch / "home", "--profile", "sdk", "--patch", str(scratch / "inventory.yml"))
    packages = json.loads((scratch / "inventory.json").read_text())
    return {
        "version": run_dsh(dsh, scratch / "home", "--version").strip(),
        "packages": sorted(packages),
        "bundles": {name: outline(patches) for name, patches in packages.items() if patches},
    }


def services(dsh: str, scratch: Path) -> dict[str, Any]:
    (scratch / "services.mjs").write_text(SERVICES)
    (scratch / "services.yml").write_text(boot_oracle.WHEEL_REPAIR + profile_states.insert("survey", "./services.mjs"))
    serving = ("--no-open", "--port", "0")
    run_dsh(dsh, scratch / "home", "--profile", "web", "--patch", str(scratch / "services.yml"), *serving)
    return json.loads((scratch / "services.json").read_text())


def trials(dsh: str, scratch: Path) -> dict[str, Any]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    boot_oracle.PATIENCE = 15
    boot_oracle.GRACE = 0.5
    host = boot_oracle.Host(dsh, scratch, port)
    without = {}
    keys = {}
    for node in yaml.compose(run_dsh(dsh, scratch / "home", "--profile", "web", "--dump-default-config")).value:
        row = {key.value: value for key, value in node.value}
        row_id = row["id"].value
        if "disabled" in row and row["disabled"].value == "true":
            continue
        result = outcome(host, row_id, "disabled", yaml.compose("true"))
        if result != "boots":
            without[row_id] = result
        if isinstance(row.get("config"), yaml.MappingNode) and (
            found := dict(needed_keys(host, row_id, row["config"]))
        ):
            keys[row_id] = found
    inactive = sorted(line.split()[0] for line in host.stock_trouble)
    return {"without_row": without, "without_key": keys, "inactive": inactive}


def page(dsh: str, scratch: Path) -> dict[str, Any]:
    assert headless.find_browser(), "the survey needs Chromium"
    (scratch / "repair.yml").write_text(boot_oracle.WHEEL_REPAIR)
    faults = measure_stock_faults((dsh,), (scratch / "repair.yml",), Progress())
    assert faults, "DSH did not start"
    return {"has_working_page": not faults.page_fails}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        program = str(Path(sys.argv[1]).absolute())
        scratch = Path(folder).resolve()
        table = (
            inventory(program, scratch) | trials(program, scratch) | page(program, scratch) | services(program, scratch)
        )
    Path(sys.argv[2]).write_text(json.dumps(table, indent=1) + "\n")
