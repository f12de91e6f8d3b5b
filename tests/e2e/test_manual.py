"""--help, --version, the man pages and completion, which are all made from --help."""

import os
import re
import subprocess

import harness
import pytest

COMMANDS = re.search(r"#compdef (.*)", (harness.SOURCE_DIR / "completion/_jitprof").read_text())[1]
SETUP = {
    "bash": "source /usr/share/bash-completion/bash_completion; source {}/jitprof.bash",
    "zsh": "fpath+=({}); autoload compinit; compinit -u -D",
}


def output(*argv, **run):
    return subprocess.run(argv, capture_output=True, text=True, check=True, **run).stdout


def test_every_command_is_completed():
    programs = harness.built("client").glob("jitprof-*")
    assert {"jitprofd", *(path.name for path in programs if path.is_file())} == {*COMMANDS.split()}


@pytest.mark.parametrize("name", COMMANDS.split())
def test_help_version_and_man_page(name):
    program = harness.program(name)
    usage = output(program, "--help")
    (source,) = harness.built("man").glob(f"{name}.?")
    page = output("man", "--no-hyphenation", "-l", source, env={**os.environ, "MANWIDTH": "200"})

    assert re.fullmatch(rf"{name} \d+\.\d+\.\d+\n", output(program, "--version"))
    assert "Examples:" in usage or "examples" in usage
    assert {"SYNOPSIS", "OPTIONS", "EXIT STATUS"} <= set(page.splitlines())
    options = set(re.findall(r"--[a-z-]+", usage)) - {"--help"}
    assert options <= set(re.findall(r"--[a-z-]+", page))


@pytest.mark.parametrize("shell", ["bash --norc", "zsh -f"])
def test_completion_in_a_real_shell(shell, tmp_path):
    def tmux(*arguments):
        return output(
            "tmux", "-S", tmp_path / "socket", "-f", "/dev/null", *arguments, env=environment
        )

    def complete(typed):
        """The mark is typed after the tab, so it shows once that has been dealt with."""
        tmux("send-keys", "C-u", "C-l", typed, "Tab", "@")
        pattern = rf"({re.escape(typed)}.*?) *@"
        return harness.wait_until(lambda: re.search(pattern, tmux("capture-pane", "-p")), typed)[1]

    folders = f"{harness.built('client')}:{harness.built('daemon')}:{os.defpath}"
    environment = {"PATH": folders, "HOME": str(tmp_path), "LANG": "C.UTF-8", "TERM": "xterm"}
    (tmp_path / "night.data").touch()
    tmux("new-session", "-d", "-x", "120", "-c", tmp_path, *shell.split())
    try:
        setup = SETUP[shell.split()[0]].format(harness.SOURCE_DIR / "completion")
        tmux("send-keys", f"{setup}; echo is$((1 + 1))", "Enter")
        harness.wait_until(lambda: "is2" in tmux("capture-pane", "-p"), "the shell is ready")
        for typed, rest in {
            "jitprof-report --tre": "e",
            "jitprof-report --format fol": "ded",
            "jitprof-report --by=thr": "ead",
            "jitprof-report --tree nig": "ht.data",
            "jitprof-annotate --format j": "son",
            "jitprof-ctl shu": "tdown",
            "jitprof-ctl dump --with": "-code",
            "jitprof-ctl dump -o nig": "ht.data",
            "jitprof-ctl set sto": "re-size",
            "jitprofd --store": "-size=",
            "jitprof-run -F 99 -- jitprof-ann": "otate",
        }.items():
            assert complete(typed) == typed + rest
    finally:
        tmux("kill-server")
