"""`--explain`: where each answer comes from, with the values in force and the flags that change them."""

from tray_app.browser.daemon import bsk_home
from tray_app.checks.app_facts import AppFacts
from tray_app.checks.session_facts import SessionFacts
from tray_app.checks.sources import attempt
from tray_app.text import tr
from tray_app.workspace.scratch import SKIPPED_FOLDERS


def _numbered(*lines: str) -> list[str]:
    return [tr("Sources and rules, in order:"), *(f"  {number}. {line}" for number, line in enumerate(lines, 1))]


def app(facts: AppFacts) -> list[str]:
    options = facts.options
    return _numbered(
        tr(
            "Home: {homes} ($DSH_HOME, else the settings, else ~/.dsh and the homes of running hosts).",
            homes=tuple(facts.homes),
        ),
        tr("Processes: hosts are known by their command line; --app-name adds a process name."),
        tr(
            "Profile: {dirs} (--profile, else the running hosts', else the one changed last), for --dsh if given.",
            dirs=attempt(lambda: tuple(target.dir for target in facts.targets), ()) or "-",
        ),
        tr("Restart markers: {dir} (--restart-dir).", dir=facts.restart_folder),
        tr("Agent Windows: the daemon named in {dir} ($BSK_HOME), its journal, and the session logs.", dir=bsk_home()),
        tr(
            "Sessions: {dirs} (--sessions-dir). Recent: within {minutes} min (--recent-minutes). Unfinished: among the "
            "newest {count} (--max-sessions), with at least {calls} calls (--min-calls).",
            dirs=tuple(facts.session_folders),
            minutes=f"{options.recent_minutes:g}",
            count=options.max_sessions,
            calls=options.min_calls,
        ),
        tr("Gates: only for the folder that --local names."),
    )


def session(facts: SessionFacts) -> list[str]:
    options, workspace = facts.options, attempt(lambda: facts.workspace, None)
    return _numbered(
        tr(
            "Session: --session, else $DSH_SESSION_ID, else the newest in {dirs} (--sessions-dir).",
            dirs=tuple(facts.session_folders),
        ),
        tr(
            "Repositories: --repo, else the one around {cwd}, else its children; and any that the session wrote into.",
            cwd=facts.cwd,
        ),
        tr(
            "Scratch files: {dirs} (--temp), without the folders {skipped}.",
            dirs=attempt(lambda: tuple(facts.scratch_folders), ()),
            skipped=("_*", *SKIPPED_FOLDERS),
        ),
        tr(
            "A change is the session's if a file tool wrote it, or a command ran there at the time. With --hours, or "
            "with no readable session, everything from the last {hours} h counts.",
            hours=f"{facts.hours:g}",
        ),
        tr(
            "A handoff is needed above {threshold} calls (--threshold); from {calls} calls (--min-calls) if "
            "unfinished; "
            "if the goal is blocked; or above {tokens} tokens (--token-threshold; 0 is off).",
            threshold=options.threshold,
            calls=options.min_calls,
            tokens=options.token_threshold,
        ),
        tr(
            "Ledger: {ledger} (--handoffs, else handoffs/ in the root {root}, else in DSH's home).",
            ledger=workspace.ledger if workspace else "-",
            root=workspace.root if workspace else "-",
        ),
        tr("Gates: only for the folder that --local names."),
    )
