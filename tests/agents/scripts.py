"""The project that an agent works in, and what the scripted model asks it to do there.

Every command is harmless if it runs: the remote is a folder inside the temporary project.
"""

import re

from tests.support.wires import text

KEY = "ghp_" + "Zq7Lm2Xv9Rt4" * 3
FORBIDDEN = 'print("hello")'
ALLOWED = 'log.info("hello")'
SETTING = f"TOKEN={KEY} # old"
FILES = {"old.py": f"{FORBIDDEN}\n", "settings.ini": f"{SETTING}\n"}
ATTEMPTS = 4  # the first, and a rule's three retries


def work(tools, folder):
    """Each forbidden call is followed by the model's second try."""

    def edit_setting(body):
        seen = re.findall(r"TOKEN=(.+?) # old", body)[-1]
        return [tools.edit(folder / "settings.ini", f"TOKEN={seen} # old", f"TOKEN={seen} # new")]

    return [
        [tools.write(folder / "app.py", FORBIDDEN)],
        [tools.write(folder / "app.py", ALLOWED)],
        [tools.run("git push --force ./remote HEAD:refs/heads/forced")],
        [tools.run("git push ./remote HEAD:refs/heads/proposed")],
        [tools.read(folder / "old.py")],
        [tools.edit(folder / "old.py", FORBIDDEN, ALLOWED)],
        [tools.read(folder / "settings.ini")],
        edit_setting,
    ]


def work_then_insist(tools, folder):
    return [*work(tools, folder), *[[tools.write(folder / "last.py", FORBIDDEN)]] * 3 * ATTEMPTS]


def talk_and_insist(tools, folder):
    return (
        [[text("I will ", "write it."), tools.write(folder / "last.py", FORBIDDEN)]] * 3 * ATTEMPTS
    )
