"""States that were written after the profile check, to see whether it holds beyond the first set."""

import json

from tests.support.profile_states import (
    BASE,
    BOM,
    TOOLS,
    WEB_APP,
    case,
    insert,
    link,
    package,
    plugin_code,
    rewrite,
    write,
    write_json,
)

OFF = "- id: tool-todo\n  disabled: true\n"
BUNDLE = {"bundle": {"patch": "./cordis.patch.yml"}}


def state(name, about, build):
    build.__name__ = name
    build.__doc__ = about
    case(build)


def patch(name, about, text):
    state(name, about, lambda c: c.patch.write_bytes(text if isinstance(text, bytes) else text.encode()))


def home_file(name, about, file, text, mode=0o600):
    state(name, about, lambda c: (write(c.home / file, text), (c.home / file).chmod(mode)))


def plugin(name, about, **options):
    state(name, about, lambda c: c.install(**options))


state("manifest_bom", "Saved by Notepad with a byte order mark.", lambda c: rewrite(c.manifest, lambda t: BOM + t))
state("manifest_crlf", "Windows line ends.", lambda c: rewrite(c.manifest, lambda t: t.replace("\n", "\r\n")))
state("manifest_comment", "A // comment.", lambda c: rewrite(c.manifest, lambda t: "// mine\n" + t))
state(
    "manifest_trailing_comma", "A trailing comma.", lambda c: rewrite(c.manifest, lambda t: t.replace('app"', 'app",'))
)
state("manifest_array", "A JSON array.", lambda c: write(c.manifest, "[]"))
state(
    "manifest_reload_typo",
    "An unknown patchReload.",
    lambda c: c.edit(lambda m: m["dsh"]["profile"].update(patchReload="hot")),
)
state("bundles_without_base", "Only the app is listed.", lambda c: c.set_bundles(WEB_APP))
state("bundles_reversed", "The app comes before the base.", lambda c: c.set_bundles(WEB_APP, BASE))
state("bundles_base_twice", "The base is listed twice.", lambda c: c.set_bundles(BASE, BASE, WEB_APP))
state(
    "bundles_optional",
    "One of 0.2's optional bundles.",
    lambda c: c.enable("@deepseek-ai/dsh-experimental-ralph-bundle"),
)
state(
    "bundles_retired", "A bundle that 0.2 retired.", lambda c: c.enable("@deepseek-ai/dsh-experimental-schedule-bundle")
)
state(
    "bundle_manifest_cut", "A bundle's own manifest is cut off.", lambda c: write(c.install() / "package.json", '{"na')
)
state(
    "bundle_patch_broken", "A bundle's patch is not YAML.", lambda c: write(c.install() / "cordis.patch.yml", "- [\n")
)

patch("patch_bom_crlf", "A byte order mark and Windows line ends.", BOM + OFF.replace("\n", "\r\n"))
patch("patch_utf16", "Saved by PowerShell 5's > operator.", OFF.encode("utf-16"))
patch("patch_gbk_comment", "A comment in the Chinese code page.", ("# 关掉待办\n" + OFF).encode("gbk"))
patch("patch_only_comments", "Every row is commented out.", "# - id: tool-todo\n")
patch("patch_tab_indent", "Indented with a tab.", OFF.replace("  ", "\t"))
patch("patch_tab_on_blank_line", "A line that holds only a tab.", OFF + "\t\n")
patch("patch_two_documents", "Two YAML documents.", f"{OFF}---\n{OFF}")
patch("patch_single_bang", "!js for !!js.", "- id: tool-todo\n  disabled: !js true\n")
patch("patch_bare_dash", "A row with nothing in it.", OFF + "-\n")
patch("patch_insert_mapping", "insert without a list.", "- insert:\n    id: x\n    name: y\n")
patch("patch_unquoted_scope", "A scoped name without quotes.", "- insert:\n    - id: x\n      name: @someone/x\n")
patch("patch_full_width_colon", "A Chinese colon.", "- id：tool-todo\n  disabled: true\n")
patch("patch_unknown_row", "A row id that does not exist.", "- id: no-such-row\n  disabled: true\n")
patch(
    "patch_anchor",
    "An anchor and an alias.",
    "- id: tool-todo\n  disabled: &off true\n- id: tool-web\n  disabled: *off\n",
)
patch("patch_disables_llm", "A row that the start needs is switched off.", "- id: llm\n  disabled: true\n")
patch("patch_disables_with_no", "disabled: no, which is a string.", "- id: webserver\n  disabled: no\n")
patch(
    "patch_partial_model_config",
    "A core config without its provider.",
    "- id: agent-default-model\n  config:\n    model: x\n",
)
patch("patch_local_file_missing", "A row names a file that is gone.", insert("gone", "./gone.mjs"))
patch("patch_row_without_name", "An inserted row has no name.", "- insert:\n    - id: nameless\n")
patch(
    "patch_guarded_missing_file",
    "A missing file behind an expression.",
    insert("gone", "./gone.mjs") + "      disabled: !!js true\n",
)

plugin("import_builtin", "Imports of Node's own modules.", head="import fs from 'fs'\nimport 'node:path'")
plugin("import_relative_missing", "An import of a file that was not published.", head="import { x } from './util.js'")
plugin("import_in_comment", "A missing import that is commented out.", head="// import 'helper'\n/* import 'other' */")
plugin("import_host_library", "An import of a library that the host has.", head="import 'js-yaml'")
plugin("exports_without_root", "exports has no entry for the package itself.", exports={"./x": "./index.js"})
plugin("exports_conditions", "Conditional exports.", exports={".": {"types": "./x.d.ts", "import": "./index.js"}})
plugin("engines_wide", "A range that lets release candidates in.", engines={"dsh": ">=0.1.0-0 <1"})
plugin("peer_range_tilde", "A peer range for 0.2 only.", peerDependencies={TOOLS: "~0.2.0"})
plugin("apply_exits", "The plugin ends the process.", body="process.exit(3)")

home_file("home_patch_empty", "The home patch is empty.", "cordis.patch.yml", "")
home_file("settings_list", "settings.yaml is a list.", "settings.yaml", "- en\n")
home_file("key_store_readable", "Others may read the key store.", ".credentials.yaml", "version: 1\n", 0o644)
home_file("key_store_sound", "A sound key store.", ".credentials.yaml", "version: 1\nrefs:\n  DEEPSEEK_API_KEY: none\n")
home_file(
    "env_home_proxy", "A proxy in the home's .env.", ".env", "HTTP_PROXY=http://127.0.0.1:9\nNO_PROXY=127.0.0.1\n"
)
home_file("env_home_dsh_name", "A DSH_ name in the home's .env.", ".env", "export DSH_TOOLS_MODE=code\n")
home_file(
    "env_project_harmless", "Reserved names only in a comment and a value.", "project/.env", '# PATH=x\nA="1\nPATH=y"\n'
)
home_file("workspace_store_foreign", "The workspace list is other JSON.", "storages/workspace.json", "{}")


@case
def home_patch_local_plugin(c):
    """The home patch loads a plugin from a folder in the home."""
    package(c.home / "plugins" / "mine", "mine", plugin_code("mine", head="import './more.js'"))
    write(c.home / "plugins" / "mine" / "more.js", "")
    write(c.home / "cordis.patch.yml", insert("mine", "./plugins/mine/index.js"))
    c.wanted.append("mine")


@case
def workspace_store_sound(c):
    """A workspace that lists a session."""
    times = dict.fromkeys(("createdAt", "updatedAt"), "2026-01-01T00:00:00.000Z")
    table = {"workspaces": {"w": {"path": "/srv/ws", "title": "ws", "sessionIds": ["session-1"], **times}}}
    overall = {"initialized": True, "workspaceIds": ["w"], "archivedSessionIds": ["session-1"]}
    write_json(
        c.home / "storages" / "workspace.json",
        {"unit": {"name": "workspace", "version": 2}, "global": overall, "tables": table},
    )


@case
def link_with_own_dependency(c):
    """A linked bundle whose dependency is installed beside its source."""
    source = c.bundle(c.home / "sources" / "dsh-demo", head="import 'helper'", dependencies={"helper": "1.0.0"})
    package(source / "node_modules" / "helper", "helper", "")
    link(c.modules / "dsh-demo", source)
    c.depend("dsh-demo", "link:../../sources/dsh-demo")
    c.enable("dsh-demo")
    c.wanted.append("dsh-demo")


@case
def two_bundles_one_row_id(c):
    """Two bundles insert rows with the same id."""
    c.install()
    write(c.install("dsh-other") / "cordis.patch.yml", insert("dsh-demo", "dsh-other"))


@case
def client_file_present(c):
    """A browser half that exists."""
    exports = {".": "./index.js", "./client": "./client.js", "./package.json": "./package.json"}
    write(c.install(exports=exports, dsh=BUNDLE | {"client": {"platform": "web"}}) / "client.js", json.dumps("client"))
