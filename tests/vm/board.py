"""An emulated UF2 board: two USB gadgets that take turns on one controller, and a wire tap."""

import os
import re
import struct
import subprocess
import threading
import time
import tty
from pathlib import Path

from harness import wait_until

UF2_START = struct.pack("<II", 0x0A324655, 0x9E5D5157)
LINE_CODING, CONTROL_LINES, FTDI_FRAMING = "21 20", "21 22", "40 04"
REQUEST = r" S Co:\S+ s (21 2[02]|40 04) (\w+) \w+ \w+ \d+(?: = (.*))?"


def boot_message(number):
    return "".join(f"boot {number} line {line}\r\n" for line in range(400)).encode() + b"ready\r\n"


def make_drive(image, label):
    image.unlink(missing_ok=True)
    subprocess.run(["mkfs.vfat", "-n", label, "-C", image, "512"], check=True, capture_output=True)
    return image


def mount_drive(port, point, uid):
    """What a desktop does."""
    [disk] = wait_until(
        lambda: list(Path(f"/sys/bus/usb/devices/{port}/").glob("*/host*/*/*/block/*"))
    )
    wait_until(Path("/dev", disk.name).exists)
    point.mkdir(parents=True, exist_ok=True)
    wait_until(
        lambda: not subprocess.run(
            ["/run/busybox", "mount", "-t", "vfat", "-o", f"uid={uid}", f"/dev/{disk.name}", point]
        ).returncode
    )


def unmount_drive(point):
    subprocess.run(["/run/busybox", "umount", "-l", point], check=True)
    point.rmdir()


class Gadget:
    def __init__(self, name, controller, product_id, function):
        self.folder = Path("/sys/kernel/config/usb_gadget", name)
        self.controller, self.port = f"dummy_udc.{controller}", f"{controller + 1}-1"
        self.function = self.folder / "functions" / f"{function}.{name}"
        for folder in (
            self.folder,
            self.folder / "strings/0x409",
            self.folder / "configs/c.1",
            self.function,
        ):
            folder.mkdir()
        (self.folder / "idVendor").write_text("0x2e8a")
        (self.folder / "idProduct").write_text(product_id)
        self.name("Test Lab", name, name.upper())
        (self.folder / "configs/c.1/f").symlink_to(self.function)

    def name(self, *texts):
        for key, text in zip(("manufacturer", "product", "serialnumber"), texts):
            (self.folder / "strings/0x409" / key).write_text(text)

    def plug(self, image=None):
        if image:
            (self.function / "lun.0/file").write_text(str(image))
        (self.folder / "UDC").write_text(self.controller)

    def unplug(self):
        if (self.folder / "UDC").read_text().strip():
            (self.folder / "UDC").write_text("\n")
            wait_until(lambda: not Path("/sys/bus/usb/devices", self.port).exists())


class Wire:
    """Each serial control request to the board or the adapter, as (request, value, data)."""

    def __init__(self):
        self.requests = []
        self._tap = open("/sys/kernel/debug/usb/usbmon/0u")
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        for line in self._tap:
            if found := re.search(REQUEST, line):
                self.requests.append(
                    (found[1], int(found[2], 16), (found[3] or "").replace(" ", ""))
                )

    def dtr_is_up(self):
        return [value & 1 for kind, value, _ in self.requests if kind == CONTROL_LINES][-1:] == [1]

    def was_touched(self):
        codings = [data for kind, _, data in self.requests if kind == LINE_CODING]
        return bool(codings) and codings[-1].startswith("b004") and not self.dtr_is_up()


class Board:
    PORT = "1-1"

    def __init__(self):
        self.wire = Wire()
        self.program = Gadget("Board", 0, "0x000a", "acm")
        self.bootloader = Gadget("Boot", 0, "0x0003", "mass_storage")
        self.uart = None

    def start(self):
        self.wire.requests.clear()
        self.program.plug()
        self.connect()

    def connect(self):
        """The board's own end. It raises DSR and DCD while it is open."""
        self.uart = os.open("/dev/ttyGS0", os.O_RDWR | os.O_NOCTTY)
        tty.setraw(self.uart)

    def disconnect(self):
        if self.uart is not None:
            os.close(self.uart)
        self.uart = None

    def stop(self):
        self.program.unplug()
        self.bootloader.unplug()
        self.disconnect()

    def print(self, data):
        while data:
            data = data[os.write(self.uart, data) :]

    def take_flash(self, point, uid):
        """Shows the drive until a whole UF2 file is on it, and returns the program in that."""
        image = make_drive(Path("/tmp/flash"), "RPI-RP2")
        self.stop()
        self.bootloader.plug(image)
        mount_drive(self.PORT, point, uid)
        program = wait_until(lambda: time.sleep(0.1) or program_in(image.read_bytes()))
        self.stop()
        unmount_drive(point)
        return program


def program_in(disk):
    blocks, total = {}, None
    for at in range(0, len(disk), 512):
        if disk[at : at + 8] == UF2_START:
            size, number, total = struct.unpack_from("<III", disk, at + 16)
            blocks[number] = disk[at + 32 : at + 32 + size]
    return b"".join(blocks[number] for number in sorted(blocks)) if len(blocks) == total else None
