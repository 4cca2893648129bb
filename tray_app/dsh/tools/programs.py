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
# These programs only read, unless they are given one of these options.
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
_WRAPPER_ARGUMENT = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?")  # an option, an assignment or a duration
_CHANGES_DIRECTORY = ("cd", "chdir", "pushd", "set-location", "push-location", "sl")
_KILLS = ("kill", "pkill", "killall", "stop-process", "stop-job", "taskkill")
_WRITES_OPERANDS = ("rm", "rmdir", "mv", "touch", "tee", "unlink", "remove-item", "move-item", "del")
_WRITES_FIRST = ("set-content", "add-content", "clear-content", "out-file", "tee-object")
_NOWHERE = re.compile(r"/dev/.*|\$null|nul", re.IGNORECASE)


def bounded(word: str) -> str:
    """Cuts a long word short, so that a variable which is doubled again and again cannot fill the memory.

    The part that is cut off counts as unknown.
    """
    return word if len(word) <= 4096 else word[:4096] + UNKNOWN


class Shell:
    """The state of a shell while its script is walked."""

    def __init__(self, directory: str, run_script: Callable[["Shell", str, bool], None]) -> None:
        self.effects = Effects()
        self._run_script = run_script
        self.directory = directory
        self.is_lost = False  # True after a `cd` to a folder that cannot be told
        self.variables = dict.fromkeys(("HOME", "USERPROFILE"), os.path.expanduser("~"))
        self.running = 0  # the number of background programs that were neither waited for nor killed
        self._previous_directories: list[str] = []

    def variable(self, name: str) -> str:
        return self.directory if name == "PWD" else self.variables.get(name, UNKNOWN)

    @contextlib.contextmanager
    def subshell(self) -> Iterator[None]:
        """Restores the directory and the variables when the block ends."""
        before = self.directory, self.is_lost, dict(self.variables)
        yield
        self.directory, self.is_lost, self.variables = before

    def may_write_anything(self, texts: Iterable[str] = ()) -> None:
        """Notes that anything may be written in the current directory, and in the paths that these texts name."""
        self.effects.places.append(without_secret(self.directory))
        for text in texts:
            self.effects.places += paths_named_in(text, self.directory)
        self.effects.is_lost |= self.is_lost

    def writes(self, word: str) -> None:
        """Notes a write to the path that this word names. If the exact path is not known, a folder is noted."""
        if not word or _NOWHERE.fullmatch(word):
            return
        if UNKNOWN in word or len(word) > 1024 or (self.is_lost and not os.path.isabs(word)):
            self.may_write_anything([word.partition(UNKNOWN)[0]])
            return
        path = absolute(word, self.directory)
        if is_glob(path) or "{" in path:
            self.effects.places.append(without_secret(os.path.dirname(path.partition("{")[0])))
            return
        harmless = without_secret(path)
        if harmless == path:
            self.effects.targets.append(path)
        else:
            self.effects.places.append(harmless)

    def change_directory(self, word: str) -> None:
        before = self.directory
        if word == "-":
            self.directory = self._previous_directories.pop() if self._previous_directories else before
        elif UNKNOWN in word:
            self.is_lost = True
        else:
            self.directory = absolute(word, before)
            self.is_lost = self.is_lost and not os.path.isabs(word)
            self._previous_directories.append(before)

    def run(self, words: Sequence[str], script: str = "") -> None:
        """Notes what one command does. `script` is what the program is fed in a here-document."""
        if not words:
            return
        program = image_name(words[0])
        arguments = list(words[1:])
        operands = [word for word in arguments if not word.startswith("-")]
        if re.match(r"\.\.?[\\/]", words[0]):  # A program of the workspace may do anything, whatever it is called.
            self.may_write_anything([*words, script])
        elif program in _WRAPPERS:
            if program == "setsid":
                self.running += 1
            self.run(list(itertools.dropwhile(_WRAPPER_ARGUMENT.fullmatch, arguments)), script)
        elif program in _CHANGES_DIRECTORY:
            self.change_directory(_cd_destination(arguments, operands))
        elif program in ("popd", "pop-location"):
            self.change_directory("-")
        elif program in ("wait", "wait-job", "wait-process", *_KILLS):
            self._wait_or_kill(program, operands)
        elif program in ("bash", "sh", "zsh", "dash", "pwsh", "powershell"):
            self._run_shell(arguments, script, is_powershell=program in ("pwsh", "powershell"))
        elif program == "git":
            self._run_git(arguments)
        else:
            self._run_other(program, arguments, operands, script)

    def _wait_or_kill(self, program: str, operands: list[str]) -> None:
        if program in _KILLS and not self.running:  # It must be aimed at something that an earlier call started.
            self.effects.kills = True
        if program in ("wait", "kill") and operands and UNKNOWN not in operands:
            self.running = max(0, self.running - len(operands))
        else:
            self.running = 0

    def _run_other(self, program: str, arguments: list[str], operands: list[str], script: str) -> None:
        targets = _targets(program, arguments, operands)
        if targets is not None:
            for target in targets:
                self.writes(target)
            return
        if program in ("start-process", "start-job") and "-wait" not in map(str.lower, arguments):
            self.running += 1
        self.may_write_anything([*arguments, script])

    def _run_shell(self, arguments: list[str], script: str, is_powershell: bool) -> None:
        """Walks the script of a nested shell, if it is given with `-c` or in a here-document."""
        command = _words_after_command_flag(arguments)
        if command:
            script = " ".join(command) if is_powershell else command[0]
        elif not script or not all(word.startswith("-") for word in arguments):
            self.may_write_anything([*arguments, script])
            return
        with self.subshell():
            self._run_script(self, script.replace(UNKNOWN, "$UNKNOWN"), is_powershell)

    def _run_git(self, arguments: list[str]) -> None:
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
                self.effects.drops_stash |= arguments[:2] == ["stash", "drop"]
                self.may_write_anything(arguments)


def _cd_destination(arguments: list[str], operands: list[str]) -> str:
    if operands:
        return operands[-1]
    return "-" if "-" in arguments else "~"


def _words_after_command_flag(arguments: list[str]) -> list[str]:
    for position, word in enumerate(arguments):
        if re.fullmatch(r"-[a-z]*c|-[Cc]ommand", word):
            return arguments[position + 1 :]
    return []


def _edited_by_sed(arguments: list[str]) -> list[str] | None:
    """Returns the files that sed edits in place, or None if its script may write other files."""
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
    if not scripts:  # Without -e, the first operand is the script.
        scripts = files[:1]
        files = files[1:]
    if any(re.search(r"(^|[;/}\d])\s*[wW] \S", script) for script in scripts):
        return None
    return files if any(re.match(r"-[nErsz]*i|--in-place", word) for word in arguments) else []


def _targets(program: str, arguments: list[str], operands: list[str]) -> list[str] | None:
    """Returns all paths that the program writes, or None if that cannot be told."""
    if program == "sed":
        return _edited_by_sed(arguments)
    if program in _WRITES_OPERANDS:
        return operands
    if program in ("cp", "ln") and not any(re.match(r"-\w*t|--target", word) for word in arguments):
        return operands[-1:]
    if program in _WRITES_FIRST:
        named = [value for name, value in itertools.pairwise(arguments) if re.fullmatch(r"(?i)-\w*path", name)]
        if named:
            return named
        return arguments[:1] if operands and operands[0] == arguments[0] else None
    if program not in _READS_WITHOUT and not _READS.fullmatch(program):
        return None
    writing_option = _READS_WITHOUT.get(program, _WRITING_OPTION)
    return None if any(map(writing_option.fullmatch, arguments)) else []
