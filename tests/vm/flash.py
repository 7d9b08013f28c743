"""Runs in a box: flashes the board again and again, as a developer's script would."""

import contextlib
import glob
import os
import random
import struct
import sys
import time

import serial

DRIVE = "/media/tester/RPI-RP2"


def firmware(number):
    return random.Random(number).randbytes(256 * 40)


def as_uf2(program):
    count = len(program) // 256
    return b"".join(
        struct.pack("<8I", 0x0A324655, 0x9E5D5157, 0, 256 * block, 256, block, count, 0)
        + program[256 * block : 256 * (block + 1)].ljust(476, b"\0")
        + struct.pack("<I", 0x0AB16F30)
        for block in range(count)
    )


def wait_for(find):
    while not (found := find()):
        assert set(glob.glob("/media/*/*")) <= {DRIVE}, "another drive is visible"
        time.sleep(0.05)
    return found


def find_port():
    return wait_for(lambda: glob.glob("/dev/ttyACM*"))[0]


def flash(number):
    serial.Serial(find_port(), 1200).close()
    wait_for(lambda: os.path.ismount(DRIVE))
    # The board restarts as soon as it has the last block, which may fail the copy's end.
    with contextlib.suppress(OSError), open(f"{DRIVE}/program.uf2", "wb", buffering=0) as file:
        file.write(as_uf2(firmware(number)))
        os.fsync(file.fileno())
    wait_for(lambda: not os.path.exists(DRIVE))
    port = find_port()
    sys.stdin.readline()  # not before the board has printed all of it
    with serial.Serial(port, 115200) as board:
        message = b""
        while not message.endswith(b"ready\r\n"):
            message += board.read(board.in_waiting or 1)
    print(message.hex(), flush=True)


if __name__ == "__main__":
    for round_number in range(int(sys.argv[1])):
        flash(round_number)
