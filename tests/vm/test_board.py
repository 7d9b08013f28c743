"""A serial port and a drive that take turns, on a real kernel."""

import os
import select
import subprocess
import termios
import textwrap
import time
from pathlib import Path

import pytest

import flash
from board import CONTROL_LINES, FTDI_FRAMING, LINE_CODING, boot_message
from harness import proceed, wait_until

PICO = ("--device", "pico=usb:1-1")
PORT = "/dev/ttyACM0"
# After this, agentbox says that a port is still root's. Emulated, udev can take longer.
UDEV_PATIENCE_SECONDS = 10


def serial_log(caller):
    return "".join(log.read_text() for log in caller.state.glob("runs/*/*/serial.log"))


def port_is_raw():
    """The kernel raises DTR inside open(), before any program can turn the port's echo off."""
    fd = os.open(PORT, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        return not termios.tcgetattr(fd)[3] & termios.ECHO
    finally:
        os.close(fd)


def test_twenty_flashes_in_a_row(user, board):
    user.write("flash.py", Path(flash.__file__).read_text())
    late_ports = 0
    with user(*PICO).start("exec python3 flash.py 20") as running:
        for number in range(20):
            wait_until(
                lambda: board.wire.was_touched() or running.poll(), lambda: serial_log(user)[-999:]
            )
            assert running.poll() is None, running.stderr.read()
            assert board.take_flash(Path(flash.DRIVE), user.account.uid) == flash.firmware(number)
            plugged_at = time.monotonic()
            board.start()
            # Like most boards, it prints once DTR is up. No program has the port open yet.
            wait_until(board.wire.dtr_is_up)
            late_ports += time.monotonic() - plugged_at > UDEV_PATIENCE_SECONDS
            wait_until(port_is_raw)
            board.print(boot_message(number))
            wait_until(lambda: received(user).count("ready") > number)
            assert not select.select([board.uart], [], [], 0)[0], "the board got an echo"
            running.stdin.write("\n")
            running.stdin.flush()
            assert bytes.fromhex(running.stdout.readline()) == boot_message(number)
        assert running.wait(120) == 0
        notices = running.stderr.readlines()
    assert len(notices) <= late_ports and all("with a udev rule" in line for line in notices)
    added = [event["path"] for event in user.events("device") if event["action"] == "add"]
    assert added.count(flash.DRIVE) == 20 and len(added) == 41


def received(caller):
    return "".join(
        line.split(" < ", 1)[1] for line in serial_log(caller).splitlines() if " < " in line
    )


def python(program):
    return ["python3", "-c", "import fcntl, serial, struct, termios\n" + textwrap.dedent(program)]


CLIENTS = {
    "pyserial": python(
        """
        port = serial.Serial("/dev/ttyACM0", 250000, bytesize=7, parity="E", stopbits=2)
        port.dtr = False; port.rts = False; port.dtr = True
        port.write(b"x"); port.flush(); port.send_break()
        port.parity = "M"; port.baudrate = 57600
        print(port.cts, port.dsr, port.cd, port.ri, port.out_waiting, termios.tcgetattr(port.fd))
        """
    ),
    "picocom": f"picocom -q -b 74880 -y o --lower-dtr --lower-rts --exit-after 50 {PORT}".split(),
    # The two sequences with which esptool enters a bootloader, and the one that leaves it.
    "esptool": python(
        """
        port = serial.Serial("/dev/ttyACM0", 115200, exclusive=True)
        def both(dtr, rts):
            lines = struct.unpack("I", fcntl.ioctl(port.fd, termios.TIOCMGET, bytes(4)))[0]
            lines = lines & ~6 | dtr * termios.TIOCM_DTR | rts * termios.TIOCM_RTS
            fcntl.ioctl(port.fd, termios.TIOCMSET, struct.pack("I", lines))
        def set_rts(state):
            port.rts = state; port.dtr = port.dtr
        for dtr, rts in (0, 0), (1, 1), (0, 1), (1, 0), (0, 0): both(dtr, rts)
        port.dtr = False; set_rts(True); port.dtr = True; set_rts(False); port.dtr = False
        set_rts(True); set_rts(False); port.dtr = True
        """
    ),
}


def on_the_wire(board, run):
    """From a fresh plug-in. Requests that repeat the one before change nothing."""
    board.stop()
    board.start()
    wait_until(lambda: os.path.exists(PORT) and Path(PORT).group() == "dialout")
    board.wire.requests.clear()
    result = run()
    assert result.ok, result
    # A last request, from here, shows that the tap has caught up.
    subprocess.run(["stty", "-F", PORT, "300"], check=True)
    requests = board.wire.requests
    marker = wait_until(
        lambda: [at for at, (_, _, data) in enumerate(requests) if data.startswith("2c01")]
    )[0]
    return result.out, [
        now for before, now in zip([None] + requests, requests[:marker]) if now != before
    ]


@pytest.mark.parametrize("client", CLIENTS)
def test_clients_put_the_same_requests_on_the_wire(user, board, client):
    outside = on_the_wire(board, lambda: user.host(*CLIENTS[client]))
    inside = on_the_wire(board, lambda: user(*PICO).run(*CLIENTS[client]))
    assert inside == outside and len(inside[1]) >= 5
    assert {kind for kind, _, _ in inside[1]} == {LINE_CODING, CONTROL_LINES}


def test_a_break_reaches_the_wire(user, machine):
    """The emulated board cannot take one, so this is the FTDI adapter."""
    client = python(
        """
        port = serial.Serial("/dev/ttyUSB0")
        port.send_break(); port.break_condition = True; port.break_condition = False
        port.bytesize = 7
        """
    )
    requests = machine.wire.requests
    for run in (user.host, user("--device", "ftdi=usb:3-1.2").run):
        assert user.host("stty", "-F", "/dev/ttyUSB0", "sane", "-hupcl").ok
        requests.clear()
        assert run(*client).ok
        wait_until(lambda: (FTDI_FRAMING, 0x4008, "") in requests and requests[-1][1] == 7)
        framing = [value for kind, value, _ in requests if kind == FTDI_FRAMING]
        assert framing[framing.index(0x4008) :] == [0x4008, 8, 0x4008, 8, 7]


def test_waiting_for_a_modem_line_does_not_stop_data(user, board):
    program = """
        import threading
        port = serial.Serial("/dev/ttyACM0")
        request = port.fd, termios.TIOCMIWAIT, termios.TIOCM_CD
        waiter = threading.Thread(target=fcntl.ioctl, args=request)
        while not port.cd: pass
        waiter.start()
        call = f"/proc/self/task/{waiter.native_id}/syscall"
        while hex(termios.TIOCMIWAIT) not in open(call).read(): pass
        assert port.cd  # answered after the wait has begun
        port.write(b"?")
        print(port.read(1), waiter.is_alive(), flush=True)
        waiter.join(); print(port.cd)
    """
    user.write("wait.py", python(program)[2])
    with user(*PICO).start("python3 wait.py") as running:
        assert os.read(board.uart, 1) == b"?"
        board.print(b"!")
        assert running.stdout.readline() == "b'!' True\n"
        board.disconnect()
        assert running.stdout.readline() == "False\n"


def test_a_board_that_comes_later_or_under_another_name_is_listed(user, unplugged):
    listing = "python3 -m serial.tools.list_ports -v; ls /dev/serial/by-id; exec 3<> /dev/ttyACM?"
    wait = "until test -e /dev/ttyACM$n; do sleep 0.1; done"
    script = f"for n in 0 1; do {wait}; {listing}; echo end; done"
    with user(*PICO).start(script) as running:
        for number in range(2):
            unplugged.start()
            seen = "".join(iter(running.stdout.readline, "end\n"))
            assert seen.startswith(f"/dev/ttyACM{number}") and seen.count("/dev/tty") == 1
            assert "USB VID:PID=2E8A:000A SER=BOARD LOCATION=1-1" in seen
            name = seen.split()[-1]
            wait_until(Path("/dev/serial/by-id", name).exists)
            # A program outside that hangs on to the old port makes the kernel pick a new name.
            if number == 0:
                wait_until(unplugged.wire.dtr_is_up)
                old = os.open(PORT, os.O_RDWR | os.O_NONBLOCK)
                unplugged.stop()
    os.close(old)


def test_a_port_of_another_group_names_it(user, stranger, board):
    assert stranger(*PICO).sh("true").refused("group dialout", "usermod -aG dialout")
    assert user(*PICO).sh(f"echo hi > {PORT}").ok
    assert os.read(board.uart, 9) == b"hi\n"


def test_a_port_that_is_in_use_says_by_whom(user, board):
    use = f"exec 3<> {PORT}; stty <&3"
    with open(PORT) as port, subprocess.Popen(
        ["sleep", "999"], **user.options(stdin=port)
    ) as holder:
        refused = user(*PICO).sh(use)
        holder.kill()
    assert refused.failed_with(f"in use by sleep (process {holder.pid})")


def test_a_port_is_one_boxs_at_a_time(user, board):
    use = f"exec 3<> {PORT}; stty speed <&3"
    with user(*PICO).start(f"{use}; read") as first:
        first.stdout.readline()
        assert user(*PICO).sh(use).failed_with(f"in use by another box (process {first.pid})")
        assert user.host("stty", "-F", PORT).failed_with("busy")
        assert proceed(first).ok
    assert user(*PICO).sh(use).ok


def test_unplugging_in_mid_write_is_an_error_and_the_next_plug_in_works(user, board):
    again = f"until echo again > {PORT}; do sleep 0.1; done 2> /dev/null"
    with user(*PICO).start(
        f"cat /dev/zero > {PORT}; echo failed $?; read; {again}; read"
    ) as running:
        os.read(board.uart, 1)
        board.stop()
        assert running.stdout.readline() == "failed 1\n"
        wait_until(lambda: "remove" in [event["action"] for event in user.events("device")])
        board.start()
        running.stdin.write("\n")
        running.stdin.flush()
        # The gadget driver can keep zeros from before, so the log has to show that we sent none.
        heard = b""
        while not heard.endswith(b"\n"):
            heard += os.read(board.uart, 4096)
        assert heard.lstrip(b"\0") == b"again\n"
        assert "Input/output error" in proceed(running).err
    since_plugged_in = serial_log(user).split(" # opened\n", 2)[2]
    assert "again" in since_plugged_in and "\\x00" not in since_plugged_in


def test_a_devices_strings_stay_text(user, unplugged):
    unplugged.program.name("../../..", "\x1b[2J /x", '"$(id)\u202e')
    unplugged.start()
    wait_until(lambda: os.path.exists(PORT) and Path(PORT).group() == "dialout")
    assert user(*PICO).sh("ls /dev/serial/by-id").out == "usb-.._.._..___2J__x____id____-if00\n"
    for words in (["devices"], ["devices", "--json"]):
        listing = user.agentbox(*words).out
        assert "[2J" in listing and listing.replace("\n", "").isprintable()
