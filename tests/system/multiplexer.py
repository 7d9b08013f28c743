"""tmux as the user's terminal: it has an alternate screen, and it answers queries."""

import re
import shlex

from harness import wait_until

MODES = """alternate_on cursor_x cursor_y cursor_flag insert_flag keypad_cursor_flag keypad_flag
    mouse_all_flag mouse_button_flag mouse_standard_flag mouse_sgr_flag origin_flag wrap_flag
    scroll_region_upper scroll_region_lower""".split()


class Tmux:
    def __init__(self, caller, words, rows=24, columns=80, env=None):
        self.caller = caller
        settings = caller.write(caller.folder / "tmux.conf", "set -g status off\n")
        self.words = ["tmux", "-u", "-f", settings, "-S", caller.folder / "tmux.socket"]
        script = shlex.join(map(str, words)) + "; echo status-$?; exec cat"
        size = ["-x", columns, "-y", rows]
        self.ask("new-session", "-d", *size, "/bin/sh", "-c", script, env=env)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.caller.host(*self.words, "kill-server")

    def ask(self, *words, **options):
        result = self.caller.host(*self.words, *words, **options)
        assert result.ok, result
        return result.out

    def lines(self):
        return self.ask("capture-pane", "-p").splitlines()

    def modes(self):
        values = self.ask("display", "-p", " ".join(f"#{{{name}}}" for name in MODES))
        return dict(zip(MODES, map(int, values.split())))

    def picture(self):
        """Each character that shows, with its place and its style; and the modes."""
        cells, style = {}, {}
        for row, line in enumerate(self.ask("capture-pane", "-peN").split("\n")):
            # Whether tmux lists the blanks at a line's end depends on the line's past.
            column, end = 0, len(re.sub(r"\x1b\[[\d;:]*m|[\x0e\x0f]", "", line).rstrip())
            for codes, character in re.findall(r"\x1b\[([\d;:]*)m|(.)", line):
                if character in ("\x0e", "\x0f"):
                    style["lines"] = character == "\x0e"
                elif character:
                    shown = {key: value for key, value in style.items() if value}
                    if column < end and (character != " " or shown):
                        cells[row, column] = character, shown
                    column += 1
                else:
                    follow_style(style, codes)
        return cells, self.modes()

    def until(self, condition):
        return wait_until(condition, lambda: "\n".join(self.lines()))

    def shows(self, text, times=1):
        return self.until(lambda: "\n".join(self.lines()).count(text) >= times)

    def type(self, keys):
        self.ask("send-keys", "-H", *(f"{byte:x}" for byte in keys.encode()))

    def resize(self, rows, columns):
        self.ask("resize-window", "-x", columns, "-y", rows)


def follow_style(style, codes):
    """tmux writes each colour in a sequence of its own."""
    for code in [codes] if re.match(r"[345]8;", codes) else codes.split(";"):
        colour = re.fullmatch(r"([3459]|10)(\d)(;.*)?", code)
        if code == "0":
            style.update({key: None for key in style if key != "lines"})
        elif colour and code != "53":
            kind = {"9": "3", "10": "4"}.get(colour[1], colour[1])
            style["colour " + kind] = None if colour[2] == "9" else code
        else:
            style[code[0] if ":" in code or code == "4" else code] = code
