"""A terminal of 80 by 24, whose screen a test can read."""

import fcntl
import os
import pty
import re
import select
import struct
import termios

import pyte


class Terminal:
    def __enter__(self):
        self.ours, self.theirs = pty.openpty()
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
        self._screen = pyte.Screen(80, 24)
        self._stream = pyte.ByteStream(self._screen)
        return self

    def __exit__(self, *_):
        os.close(self.ours)
        os.close(self.theirs)

    def options(self, environment):
        """For Popen: a process that runs in this terminal, and so hears Ctrl-C and Ctrl-Z."""
        return dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs) | {
            "env": environment | {"TERM": "xterm"},
            "start_new_session": True,
            "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        }

    def text(self):
        while select.select([self.ours], [], [], 0)[0]:
            self._stream.feed(os.read(self.ours, 65536))
        return "".join(f"{line.rstrip()}\n" for line in self._screen.display)

    def shows(self, pattern):
        return re.search(pattern, self.text())

    def scrolls_whole(self):
        return self._screen.margins in (None, (0, 23))

    def type(self, keys):
        os.write(self.ours, keys.encode())
