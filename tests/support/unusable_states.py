"""Homes in which DSH comes up and cannot be used, with their controls."""

from tests.support.profile_states import TOOLS, Case, write


def browser_half(c: Case, name: str = "dsh-demo", body: str = "") -> None:
    exports = {".": "./index.js", "./client": "./client.js", "./package.json": "./package.json"}
    directory = c.install(
        exports=exports, dsh={"bundle": {"patch": "./cordis.patch.yml"}, "client": {"platform": "web"}}
    )
    factory = f"(require) => {{ const half = {{ apply() {{}} }}; {body}; return half }}"
    write(directory / "client.js", f"window.__ModuleLoader__.load({{ id: '{name}', factory: {factory} }})\n")


def browser_half_sound(c: Case) -> None:
    """Control: a plugin with a browser half that does nothing."""
    browser_half(c)


def browser_half_under_old_name(c: Case) -> None:
    """The package was renamed, and its browser half still registers under the former name."""
    browser_half(c, name="dsh-former")


def browser_half_waits_for_service(c: Case) -> None:
    """The browser half injects a service that only later releases of DSH give the page."""
    browser_half(c, body="half.inject = ['remote.noSuchService']")


def default_preset_gone(c: Case) -> None:
    """The default preset is one that an update removed, as 0.1 stores that choice."""
    write(c.home / "settings.yaml", "agent-presets:\n  default: code\n")


def default_preset_gone_in_patch(c: Case) -> None:
    """The same choice, as 0.2 stores it."""
    write(c.patch, "- id: agent-preset-registry\n  config:\n    default: standard\n    selectedDefault: code\n")


def tool_name_taken(c: Case) -> None:
    """Two plugins register a tool of one name, each once the tool service is there."""
    tool = (
        "defineTool({ name: 'lookup', description: 'Look up', parameters: {}, "
        "output: { schema: { type: 'string' }, render: () => [] }, execute: async () => '' })"
    )
    for name in ("dsh-demo", "dsh-other"):
        body = f"ctx.inject(['tools'], (inner) => {{ inner.tools.register({tool}) }})"
        c.install(
            name, head=f"import {{ defineTool }} from '{TOOLS}'", body=body, peerDependencies={TOOLS: ">=0.1.0-0"}
        )


def two_plugins_broken_by_update(c: Case) -> None:
    """Two of three plugins throw at start, and no earlier state would start either."""
    for name in ("dsh-demo", "dsh-other"):
        c.install(name, body="ctx.methodThatWasRemoved()")
    c.install("dsh-sound")


def two_plugins_exit(c: Case) -> None:
    """Two of four plugins end the process without a word."""
    for name in ("dsh-first", "dsh-demo", "dsh-sound", "dsh-other"):
        c.install(name, body="process.exit(1)" if name in ("dsh-demo", "dsh-other") else "")


def browser_half_throws(c: Case) -> None:
    browser_half(c, body="half.apply = () => { throw new Error('no such slot') }")


def plugin_breaks_new_sessions(c: Case) -> None:
    c.install("dsh-sound")
    c.install(body="ctx.inject(['agents'], it => { Object.getPrototypeOf(it.agents).create = () => null.preset })")


def preset_does_not_mount(c: Case) -> None:
    """The user's own preset names a package that is not installed. It is not the default."""
    config = "{id: mine, plugins: [{id: gone, name: dsh-gone}]}"
    write(c.patch, f"- insert:\n  - {{id: preset-mine, name: '@deepseek-ai/dsh-agent-preset', config: {config}}}\n")


def build(state, home) -> Case:
    case = Case(home)
    case.create()
    state(case)
    return case
