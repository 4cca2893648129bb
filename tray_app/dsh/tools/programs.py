"""What single programs do, whichever shell starts them."""

import contextlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from tray_app.dsh.launches import image_name
from tray_app.dsh.tools.effects import Effects, absolute, is_glob, paths_named_in, without_secret

UNKNOWN = "\0"  # stands in a word for what only running the command would tell
_READS = re.compile(
    r"ls|dir|cat|type|head|tail|wc|e?grep|rg|pwd|echo|printf|stat|file|which|du|df|diff|cmp|nl|cut|tr|true|false|:|date"
    r"|ps|pgrep|test|\[|sleep|jq|tree|basename|dirname|realpath|readlink|whoami|id|uname|printenv|set|exit|read|seq"
    r"|mkdir|mktemp|jobs|disown|(md5|sha\d+)sum|lsof|ss|netstat|gc|gci|sls|start-sleep|out-(string|null|host)"
    r"|(get|select|test|write|format|measure|sort|where|foreach|convertto|convertfrom|resolve|join|split)-\w+"
)
_WRITING_OPTION = re.compile(r"--(output|pre|ext-diff).*")
_READS_WITHOUT = {
    "find": re.compile(r"-(exec|ok|delete|fprint|fls).*"),
    "sort": re.compile(r"-\w*o.*"),
    "curl": re.compile(r"-\w*[oOcD].*|--(remote-name|dump-header|cookie-jar).*"),
}
_GIT_READS = re.compile(
    r"status|diff|log|show|rev-(parse|list)|ls-(files|remote|tree)|blame|grep|describe|shortlog|cat-file|merge-base"
    r"|add|push|fetch|branch|remote|tag|config|reflog|(stash|worktree) (list|show)"
)
_WRAPPERS = ("sudo", "env", "nohup", "setsid", "time", "timeout", "command", "builtin", "exec", "nice", "stdbuf")
_CHANGES_DIRECTORY = ("cd", "chdir", "pushd", "set-location", "push-location", "sl")
_KILLS = ("kill", "pkill", "killall", "stop-process", "stop-job", "taskkill")
_WRITES_OPERANDS = ("rm", "rmdir", "mv", "touch", "tee", "unlink", "remove-item", "move-item", "del")
_WRITES_FIRST = ("set-content", "add-content", "clear-content", "out-file", "tee-object")
_NOWHERE = re.compile(r"/dev/.*|\$null|nul", re.IGNORECASE)


def bounded(word: str) -> str:
    """A variable that is doubled again and again must not fill the memory. What is cut off counts as unknown."""
    return word if len(word) <= 4096 else word[:4096] + UNKNOWN


class Shell:
    """The state of a shell while its script is walked."""

    def __init__(self, directory: str, run_script: Callable[["Shell", str, bool], None]) -> None:
        self.effects = Effects()
        self._run_script = run_script
        self.directory = directory
        self.is_lost = False
        self.variables = dict.fromkeys(("HOME", "USERPROFILE"), os.path.expanduser("~"))
        self.running = 0  # started with `&`, and neither waited for nor killed
        self._earlier: list[str] = []

    def variable(self, name: str) -> str:
        return self.directory if name == "PWD" else self.variables.get(name, UNKNOWN)

    @contextlib.contextmanager
    def subshell(self) -> Iterator[None]:
        before = self.directory, self.is_lost, dict(self.variables)
        yield
        self.directory, self.is_lost, self.variables = before

    def may_write_anything(self, texts: Iterable[str] = ()) -> None:
        self.effects.places.append(without_secret(self.directory))
        self.effects.places += (path for text in texts for path in paths_named_in(text, self.directory))
        self.effects.is_lost |= self.is_lost

    def writes(self, word: str) -> None:
        if not word or _NOWHERE.fullmatch(word):
            return
        if UNKNOWN in word or len(word) > 1024 or (self.is_lost and not os.path.isabs(word)):
            self.may_write_anything([word.partition(UNKNOWN)[0]])
        elif is_glob(path := absolute(word, self.directory)) or "{" in path:
            self.effects.places.append(without_secret(os.path.dirname(path.partition("{")[0])))
        elif (harmless := without_secret(path)) != path:
            self.effects.places.append(harmless)
        else:
            self.effects.targets.append(path)

    def change_directory(self, word: str) -> None:
        before = self.directory
        if word == "-":
            self.directory = self._earlier.pop() if self._earlier else before
        elif UNKNOWN in word:
            self.is_lost = True
        else:
            self.directory = absolute(word, before)
            self.is_lost = self.is_lost and not os.path.isabs(word)
            self._earlier.append(before)

    def run(self, words: Sequence[str], script: str = "") -> None:
        """`script` is what the program is fed in a here-document."""
        program = image_name(words[0]) if words else ""
        arguments = list(words[1:])
        operands = [word for word in arguments if not word.startswith("-")]
        if not words:
            return
        if re.match(r"\.\.?[\\/]", words[0]):  # the workspace's own, whatever it is called
            self.may_write_anything([*words, script])
        elif program in _WRAPPERS:
            self.running += program == "setsid"
            self.run(list(itertools.dropwhile(re.compile(r"-.*|\w+=.*|[\d.]+[smh]?").fullmatch, arguments)), script)
        elif program in _CHANGES_DIRECTORY:
            self.change_directory(operands[-1] if operands else "-" if "-" in arguments else "~")
        elif program in ("popd", "pop-location"):
            self.change_directory("-")
        elif program in ("wait", "wait-job", "wait-process", *_KILLS):
            self.effects.kills |= program in _KILLS and not self.running
            is_counted = program in ("wait", "kill") and operands and UNKNOWN not in operands
            self.running = max(0, self.running - len(operands)) if is_counted else 0
        elif program in ("bash", "sh", "zsh", "dash", "pwsh", "powershell"):
            self._shell(program.startswith("p"), arguments, script)
        elif program == "git":
            self._git(arguments)
        elif (targets := _targets(program, arguments, operands)) is not None:
            for target in targets:
                self.writes(target)
        else:
            self.running += program in ("start-process", "start-job") and "-wait" not in map(str.lower, arguments)
            self.may_write_anything([*arguments, script])

    def _shell(self, is_powershell: bool, arguments: list[str], script: str) -> None:
        flag = next((at for at, word in enumerate(arguments) if re.fullmatch(r"-[a-z]*c|-[Cc]ommand", word)), None)
        if flag is not None and arguments[flag + 1 :]:
            script = " ".join(arguments[flag + 1 :]) if is_powershell else arguments[flag + 1]
        elif not script or not all(word.startswith("-") for word in arguments):
            self.may_write_anything([*arguments, script])
            return
        with self.subshell():
            self._run_script(self, script.replace(UNKNOWN, "$UNKNOWN"), is_powershell)

    def _git(self, arguments: list[str]) -> None:
        with self.subshell():
            while arguments and arguments[0].startswith("-"):
                option, *arguments = arguments
                if option in ("-C", "-c") and arguments:
                    value, *arguments = arguments
                    self.change_directory(value if option == "-C" else ".")
                elif option.startswith(("--work-tree", "--git-dir")):
                    self.may_write_anything([option, *arguments[:1]])
            only_reads = _GIT_READS.fullmatch("".join(arguments[:1])) or _GIT_READS.fullmatch(" ".join(arguments[:2]))
            if arguments[:1] == ["commit"] and not self.is_lost:
                self.effects.commits.append(without_secret(self.directory))
            elif not only_reads or any(map(_WRITING_OPTION.fullmatch, arguments)):
                self.effects.uses_git = True
                self.may_write_anything(arguments)


def _edited_by_sed(arguments: list[str]) -> list[str] | None:
    files = []
    scripts = []
    words = iter(arguments)
    for word in words:
        if re.fullmatch(r"-[nErsz]*e|--expression", word):
            scripts.append(next(words, ""))
        elif re.match(r"-[nErsz]*f|--file|--expression=|-e.", word):
            return None
        elif word and not word.startswith("-"):
            files.append(word)
    scripts, files = (scripts, files) if scripts else (files[:1], files[1:])
    if any(re.search(r"(^|[;/}\d])\s*[wW] \S", script) for script in scripts):
        return None
    return files if any(re.match(r"-[nErsz]*i|--in-place", word) for word in arguments) else []


def _targets(program: str, arguments: list[str], operands: list[str]) -> list[str] | None:
    """All that the program writes; None if that cannot be told."""
    if program == "sed":
        return _edited_by_sed(arguments)
    if program in _WRITES_OPERANDS:
        return operands
    if program in ("cp", "ln") and not any(re.match(r"-\w*t|--target", word) for word in arguments):
        return operands[-1:]
    if program in _WRITES_FIRST:
        named = [value for name, value in itertools.pairwise(arguments) if re.fullmatch(r"(?i)-\w*path", name)]
        return named or (arguments[:1] if operands and operands[0] == arguments[0] else None)
    writing = _READS_WITHOUT.get(program) or (_WRITING_OPTION if _READS.fullmatch(program) else None)
    return [] if writing and not any(map(writing.fullmatch, arguments)) else None
