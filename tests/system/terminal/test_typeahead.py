"""Keys that are typed before or during a short run reach the command, or the shell."""

import os
import shlex
import termios

import pytest

from screen import Screen, can_return_keys

# Most distributions turn TIOCSTI off. It is also refused on a terminal that is not one's own.
KERNELS = pytest.mark.parametrize("prefix", ["", "setsid -w"], ids=["as it is", "no TIOCSTI"])


def typed_around(user, prefix, script):
    """The calling script then shows the next line that it gets."""
    os.mkfifo(user.home / "gate", 0o666)
    command = shlex.join(user().words("bash", "-c", script))
    return Screen(user, ["/bin/sh", "-c", f"cat ~/gate; {prefix} {command}; read a; echo shell-$a"])


@KERNELS
@pytest.mark.parametrize(
    "script, shown",
    [
        ("true", "shell-one"),
        ("sleep 2.5", "shell-one"),
        ("read a; echo box-$a", "box-one\nshell-two"),
    ],
)
def test_lines_typed_before_a_run(user, prefix, script, shown):
    with typed_around(user, prefix, script) as screen:
        screen.type("one\rtwo\r")
        screen.shows("two")
        (user.home / "gate").write_text("")
        screen.shows(shown)


@KERNELS
def test_keys_typed_during_a_run(user, prefix):
    with typed_around(user, prefix, "echo up; until test -e go; do sleep 0.01; done") as screen:
        (user.home / "gate").write_text("")
        screen.shows("up")
        screen.type("onx\x7fe t")
        user.write("go")
        screen.until(lambda: screen.modes()[3] & termios.ECHO)
        screen.type("wo\r")
        screen.shows("shell-one two")


@KERNELS
@pytest.mark.parametrize("script", ["read -t 99 a", "stty raw; read -n 3 a"])
def test_a_command_that_waits_in_any_way_gets_its_keys(user, prefix, script):
    with typed_around(user, prefix, f"echo up; {script}; echo box-$a") as screen:
        (user.home / "gate").write_text("")
        screen.shows("up")
        screen.type("one\r")
        screen.shows("box-one")


@pytest.mark.parametrize("key, shown", [("\x1d", "Nothing is waiting"), ("\x03", "interrupted")])
def test_the_panels_key_and_ctrl_c_do_not_wait_with_the_others(user, key, shown):
    """The box ends before the terminal would be taken for any other key."""
    script = "trap 'echo interrupted' INT; echo up; sleep 1.5"
    with typed_around(user, "setsid -w", script) as screen:
        (user.home / "gate").write_text("")
        screen.shows("up")
        screen.type(key)
        screen.shows(shown)


def test_the_shell_gets_no_answer_that_the_box_left_unread(user):
    script = r"stty -icanon -echo; printf '\e[6n'; until read -t 0; do sleep 0.01; done; echo done"
    with typed_around(user, "", script) as screen:
        (user.home / "gate").write_text("")
        screen.until(lambda: screen.lines() and b"\x1b[6n" in screen.received)
        screen.type("\x1b[3;4R")
        screen.shows("done")
        screen.until(lambda: not screen.is_raw())
        screen.type("mine\r")
        screen.shows("shell-mine")


@pytest.mark.parametrize(
    "copy, pasted, shown",
    [
        ("", "error: planted\r", "shell-error: planted"),
        ("", "\x1b[200~error: planted\r\x1b[201~", "shell-mine"),
        (r"\e]52;c;YQ==\a", "error: planted\r", "shell-mine"),
    ],
    ids=["control", "bracketed", "after the box has set the clipboard"],
)
def test_a_box_cannot_leave_the_shell_a_paste(user, copy, pasted, shown):
    script = f"stty raw; echo up; read -n1; printf '{copy}copied'; until read -t 0; do :; done"
    with typed_around(user, "", script) as screen:
        (user.home / "gate").write_text("")
        screen.shows("up")
        screen.type("k")
        screen.shows("copied")
        screen.type(pasted)
        screen.until(lambda: screen.modes()[3] & termios.ECHO)
        screen.type("mine\r")
        # Without TIOCSTI nothing is ever given back.
        screen.shows(shown if can_return_keys() else "shell-mine")
