"""What jitprof-run turns on, what it leaves alone, and what it cleans up."""

import shutil
import signal
from pathlib import Path

import pytest
import splits
from commands import PIPES, finish
from conftest import required
from harness import built, program

PHP = " ".join(splits.PHP_JIT)
# These print their pid and whether they have a perf map.
PHP_PROBE = 'echo getmypid(), " ", (int)file_exists("/tmp/perf-" . getmypid() . ".map"), "\\n";'
RUBY_PROBE = """
def hot = 1
100.times { hot }
puts "#{$$} #{File.exist?("/tmp/perf-#{$$}.map") ? 1 : 0}"
"""


@pytest.fixture
def launch(idle, runtime):
    """Runs a command with PHP and Ruby on its PATH."""
    folders = [runtime(name, name).parent for name in ("php", "ruby")]
    idle.environment["PATH"] = ":".join([*map(str, folders), idle.environment["PATH"]])

    def launch(*arguments, **variables):
        options = {**PIPES, "text": True, "env": {**idle.environment, **variables}}
        return finish(idle.spawn(program("jitprof-run"), *arguments, **options))

    return launch


def write(session, name, text):
    path = session.root / name
    path.write_text(text)
    path.chmod(0o755)
    return path


def maps(session, done):
    """For each probe, whether it had a map and whether that is still there."""
    found = []
    for pid, had in map(str.split, done.stdout.splitlines()):
        session.adopt(int(pid))
        found.append((had == "1", Path(f"/tmp/perf-{pid}.map").exists()))
    return found


def variables(done):
    return dict(line.split("=", 1) for line in done.stdout.splitlines() if "=" in line)


def test_a_runtime_is_known_by_its_contents(idle, launch, runtime):
    ruby = runtime("ruby", "ruby")
    (idle.root / "lib").symlink_to(ruby.parents[1] / "lib")
    shutil.copy(ruby, idle.work / "billing")
    (idle.root / "ruby-link").symlink_to(idle.work / "billing")
    script = write(idle, "job", f"#!/usr/bin/env -S {idle.root}/ruby-link --yjit\n{RUBY_PROBE}")
    assert maps(idle, launch(script)) == [(True, False)]

    impostor = shutil.copy(shutil.which("printenv"), idle.work / "ruby")
    assert "RUBYOPT" not in variables(launch(impostor))


def test_children_of_nested_wrappers_are_cleaned_up_though_never_sampled(idle, launch):
    ruby = write(idle, "probe.rb", RUBY_PROBE)
    inner = write(idle, "inner", f"#!/bin/sh\ncd /\nruby --yjit {ruby}\nphp {PHP} -r '{PHP_PROBE}'")
    outer = write(idle, "outer", f"#!/bin/sh\n{inner}\n")
    assert maps(idle, launch("-F", 1, outer)) == [(True, False)] * 2


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_a_command_that_dies_is_cleaned_up(idle, launch, number):
    code = f"{PHP_PROBE} posix_kill(getmypid(), {number:d});"
    done = launch("prlimit", "--core=0", "php", *splits.PHP_JIT, "-r", code)
    assert done.returncode == -number
    assert maps(idle, done) == [(True, False)]


def test_files_that_are_the_users_stay(idle, launch, node):
    php = ["php", *splits.PHP_JIT, "-r", PHP_PROBE]
    assert maps(idle, launch("php", "-dopcache.jit_debug=16", *php[1:])) == [(True, True)]

    older = 'touch /tmp/perf-$$.map; sleep 0.1; exec "$@"'
    assert maps(idle, launch("sh", "-c", older, "sh", *php)) == [(True, True)]

    # Deno's switch makes the same file, and Node has its marker.
    asked = [node, "--perf-basic-prof", "-p", "`${process.pid} 1`"]
    assert maps(idle, launch(*asked)) == [(True, True)]
    assert maps(idle, launch("-F", 1, *asked)) == [(True, True)]


def test_a_map_that_a_later_program_makes_under_the_same_pid_stays(idle, launch):
    later = "sleep 0.05; touch /tmp/perf-$$.map; echo $$ 1"
    code = f"unlink('/tmp/perf-' . getmypid() . '.map'); pcntl_exec('/bin/sh', ['-c', '{later}']);"
    assert maps(idle, launch("php", *splits.PHP_JIT, "-r", code)) == [(True, True)]


def test_a_library_with_the_name_of_a_dump_stays(idle, launch, runtime):
    script = f"""
require("fs").copyFileSync("{built("agents/libjitprof.so")}", "jit-kernel.so");
require("bun:ffi").dlopen("./jit-kernel.so", {{jitprof_scope_leave: {{args: ["i32"]}}}});
"""
    assert launch(runtime("bun", "bun"), "-e", script, BUN_JSC_useJIT="0").returncode == 0
    assert (idle.work / "jit-kernel.so").exists()


def test_php_is_asked_with_the_rights_that_it_ran_with(idle, launch):
    """Each start logs a bad setting. The command removes the log; the question makes the next."""
    log = idle.work / "php.log"
    write(idle, "php.ini", f"extension=missing\nlog_errors=1\nerror_log={log}\ndisplay_errors=0\n")
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    code = f"{PHP_PROBE} unlink('{log}');"
    done = launch(*nobody, "php", *splits.PHP_JIT, "-r", code, PHPRC=idle.root)
    if done.returncode in (126, 127):
        pytest.skip("PHP is closed to other users")
    assert maps(idle, done) == [(True, False)]
    assert log.stat().st_uid == 65534


def test_a_map_that_php_ini_asks_for_stays(idle, launch):
    ini = write(idle, "php.ini", "opcache.jit_debug=0x10\n")
    done = launch("php", "-c", ini, *splits.PHP_JIT, "-r", PHP_PROBE)
    assert maps(idle, done) == [(True, True)]
    done = launch("php", *splits.PHP_JIT, "-r", PHP_PROBE, PHPRC=idle.root)
    assert maps(idle, done) == [(True, True)]


def test_the_users_settings_are_kept(idle, launch):
    write(idle, "own.ini", "precision=5\n")
    assert launch("php", "-r", "echo M_PI;", PHP_INI_SCAN_DIR=idle.root).stdout == "3.1416"

    code = 'print $VERBOSE.inspect, ENV["RUBYOPT"]'
    assert launch("ruby", "-e", code, RUBYOPT="-W0").stdout == "nil-W0"

    seen = variables(launch("printenv", ENABLE_JITPROFILING="0", DENO_V8_FLAGS="--expose-gc"))
    assert seen["ENABLE_JITPROFILING"] == "0"
    assert seen["DENO_V8_FLAGS"].startswith("--expose-gc,--perf")


def test_a_scripts_default_for_a_variable_holds(idle, launch):
    write(idle, "own.ini", "precision=5\n")
    script = f"export PHP_INI_SCAN_DIR=${{PHP_INI_SCAN_DIR:-{idle.root}}}; php -r 'echo M_PI;'"
    done = launch("sh", "-c", script)
    assert done.stdout == "3.1416"
    assert "has a default for PHP_INI_SCAN_DIR" in done.stderr
    assert "LUA_INIT" in variables(launch("sh", "-c", 'LUA_INIT="${LUA_INIT:-} " printenv'))


def test_bun_with_a_folder_for_dumps_still_runs(idle, launch, runtime):
    script = "let sum = 0; for (let i = 0; i < 1e6; i++) sum += i"
    done = launch(runtime("bun", "bun"), "-e", script, BUN_JSC_jitDumpDirectory=idle.work)
    assert done.returncode == 0


def test_a_jit_that_is_off_stays_off(idle, launch):
    busy = "0 while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 0.3"
    done = launch("ruby", "-e", f"{busy}; p RubyVM::YJIT.enabled?", "--", "--yjit")
    assert done.stdout == "false\n"
    assert "`--yjit`" in done.stderr
    assert maps(idle, launch("ruby", "-e", f"RubyVM::YJIT.enable\n{RUBY_PROBE}")) == [(True, False)]


def test_a_version_that_would_reject_a_switch_does_not_get_it(idle, launch, runtime):
    """The older Ruby is this one without the text of the option, which then rejects it."""
    ruby = runtime("ruby", "ruby")
    library = next((ruby.parents[1] / "lib").glob("libruby.so.?.?"))
    (idle.root / "lib").mkdir()
    (idle.root / "bin").mkdir()
    shutil.copy(ruby, idle.root / "bin")
    older = library.read_bytes().replace(b"--yjit-perf", b"--yjit-xxxx")
    (idle.root / "lib" / library.name).write_bytes(older)
    script = "true ruby; printenv"
    assert "RUBYOPT" in variables(launch("sh", "-c", script))
    assert "RUBYOPT" not in variables(launch("sh", "-c", f"PATH={idle.root}/bin:$PATH; {script}"))
    assert "RUBYOPT" not in variables(launch("printenv"))


def test_dotnet_gets_its_switch_only_where_that_is_safe(idle, launch):
    done = launch(*required(splits.dotnet, idle.root))
    assert (done.returncode, done.stdout) == (0, "ready\nright\n")
    assert "warning" not in done.stderr
    assert any("Split::Main" in name for name in idle.folded("jitprof.data").names)
    (process,) = idle.report("jitprof.data", "--by", "process")["rows"][:1]
    assert not list(Path("/tmp").glob(f"[jp]*-{process['pid']}.*"))

    unsafe = required(splits.dotnet_home, "dotnet") / "dotnet"
    done = launch("sh", "-c", f"true {unsafe}; printenv")
    assert "DOTNET_PerfMapEnabled" not in variables(done)
    assert "can deadlock" in done.stderr


def test_a_map_that_is_never_flushed_gives_names(idle, launch):
    done = launch("prlimit", "--cpu=1", *required(splits.mono, idle.root), 600)
    assert done.returncode == -signal.SIGKILL
    assert splits.named_percent(idle.folded("jitprof.data")) >= 99
