"""A pty that stands in for a serial port, under a name that can come and go."""

import os
import select
import tty

from harness import PATIENCE_SECONDS


class Port:
    def __init__(self, path, account):
        self.path, self.account, self.board = path, account, None

    def plug(self, raw=True):
        self.board, self.near_end = os.openpty()
        if raw:
            tty.setraw(self.near_end)
        os.fchown(self.near_end, self.account.uid, -1)
        self.path.symlink_to(os.ttyname(self.near_end))
        return self

    def unplug(self):
        if self.board is not None:
            self.path.unlink()
            os.close(self.board)
            os.close(self.near_end)
        self.board = None

    def print(self, data):
        data = memoryview(data)
        while data:
            data = data[os.write(self.board, data[:65536]) :]

    def read(self, count):
        received = bytearray()
        while len(received) < count:
            assert select.select([self.board], [], [], PATIENCE_SECONDS)[0], bytes(received[-99:])
            received += os.read(self.board, count - len(received))
        return bytes(received)
