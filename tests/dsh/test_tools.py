import os

import pytest

from tray_app.dsh.tools.calls import effects_of


def summary(command, is_powershell=False):
    effects = effects_of(command, os.path.abspath("/ws"), is_powershell)
    words = [*(f"in {place}" for place in dict.fromkeys(effects.places)), *effects.targets]
    words += [f"commit {place}" for place in effects.commits] + ["detaches"] * effects.detaches
    text = ", ".join(words + ["lost"] * effects.is_lost).replace(os.path.expanduser("~"), "~")
    return text.replace(os.path.abspath("/"), "/").replace(os.sep, "/")


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("git status | head; grep -n '>' a; find . -name x; sed -n 1p a 2>/dev/null >&2", ""),
        ("sleep 1 & sleep 1 & wait", ""),
        ("npm run dev &", "in /ws, detaches"),
        ("npm run dev & P=$!; curl -s localhost; kill $P", "in /ws"),
        ("a & P=$!; b & wait $P", "in /ws, detaches"),
        ("make # &", "in /ws"),
        ("echo $((1 & 2)) 'a & b'", ""),
        ('grep "<<<<<<< HEAD" a\nsed -i s/a/b/ a', "/ws/a"),
        ("sed -i -e s/a/b/ -e 2d a b", "/ws/a, /ws/b"),
        ('D=../lib; cd "$D" && make', "in /lib"),
        ('cd "$HOME/a b"; echo > c; cd ~/d; touch e', "~/a b/c, ~/d/e"),
        ("(cd sub; make); echo > a", "in /ws/sub, /ws/a"),
        ("bash -lc 'cd ../lib && make'", "in /lib"),
        ("for d in ../lib*/; do (cd $d && make); done", "in /lib*"),
        ("rm src/*.o", "in /ws/src"),
        ("python - <<END\nopen('../lib/a')\nEND", "in /ws, in /lib/a"),
        ("bash <<END\ncd /lib\nmake\nEND", "in /lib"),
        ("cat > a <<END\n/etc/passwd\nEND", "/ws/a"),
        ("git add -A && git -C ../lib commit -m x && git push", "commit /lib"),
        ("echo $(make)", "in /ws"),
        ('cd "$(cat where)" && make', "in /ws, lost"),
        ("ls (", "in /ws"),
        ("sudo timeout 5 env A=1 ./ls", "in /ws"),
    ],
)
def test_where_a_bash_command_writes(command, expected):
    assert summary(command) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("Get-ChildItem | Select-Object -First 1; git status > $null", ""),
        ("$d = \"$HOME\\lib\"; Set-Location $d; Set-Content -Path a.txt -Value 'x'", "~/lib/a.txt"),
        ("cd ..\\lib; npm test > out.txt", "in /lib, /lib/out.txt"),
        ("Get-ChildItem | ForEach-Object { Remove-Item $_ }", "in /ws"),
        ("[IO.File]::WriteAllText('a', 'b')", "in /ws"),
        ("Start-Process node", "in /ws, detaches"),
    ],
)
def test_where_a_powershell_command_writes(command, expected):
    assert summary(command, True) == expected


@pytest.mark.parametrize("command", ["(" * 30_000, "ls;" * 50_000, "$(" * 3000 + ")" * 3000], ids=len)
def test_a_command_past_the_limits_can_write(command):
    assert "in /ws" in summary(command)
