"""Create patches with `git format-patch`, for a stub source with special files."""

import shutil

from helpers.commands import run_command
from helpers.stub_sources import create_buildable_stub_source

FIXTURE_DIRECTORY = "src/fixture"
LINES = "".join(f"line {number}\n" for number in range(30)).encode()
ORIGINAL_FILES = {
    **{f"{name}.h": name.encode() + b"\n" + LINES for name in ("a", "b", "c", "d", "e")},
    "with space.h": b"space\n" + LINES,
    "résumé.h": b"quoted\n",
    "crlf.h": LINES.replace(b"\n", b"\r\n"),
    "latin1.h": "café\n".encode("latin-1") + b"end\n",
    "unterminated.h": b"last",
    "empty.h": b"",
}
QUOTED_DIFF = (
    f"Revert\n\ndiff --git a/{FIXTURE_DIRECTORY}/e.h b/{FIXTURE_DIRECTORY}/e.h\n"
    f"--- a/{FIXTURE_DIRECTORY}/e.h\n+++ b/{FIXTURE_DIRECTORY}/e.h\n"
    "@@ -1,2 +1,2 @@\n-e\n+quoted\n line 0\n\n"
    "rename from x\nBinary files a and b differ\n---\n@@ -1,9 +1,9 @@\nend"
)
# Each scenario is a list of commits: a shell command, and the commit message.
SCENARIOS = {
    "mode": [("chmod +x a.h", "Mode")],
    "rename": [("mv b.h moved.h", "Rename")],
    "copy": [("cp c.h copy.h; echo more | tee -a c.h", "Copy")],
    "create": [("mkdir new; echo new >new/file.h", "Create")],
    "empty": [("mv empty.h x; echo >>x; touch blank.h; rm x", "Empty"), ("rm blank.h", "Delete")],
    "names": [("echo more | tee -a 'with space.h' résumé.h", "Names")],
    "crlf": [("sed -i 's/line 9/nine/' crlf.h", "CRLF")],
    "latin1": [(r"printf 'na\357ve\n' >>latin1.h", "Latin-1")],
    "unterminated": [("printf ' line' >>unterminated.h", "No newline")],
    "series": [
        ("sed -i 's/line 9/nine/' d.h", "One"),
        ("sed -i 's/nine/9/' d.h", "Two"),
        ("mv d.h renamed.h", "Three"),
    ],
    "message": [("echo more >>e.h", QUOTED_DIFF)],
}
ALL_COMMITS = [commit for commits in SCENARIOS.values() for commit in commits]


def run_git(repository, *args):
    identity = "-c", "user.name=Ada", "-c", "user.email=ada@localhost"
    return run_command(
        "git", *identity, *args, cwd=repository, env={"GIT_CONFIG_GLOBAL": "/dev/null"}
    )


def read_tree(root):
    """Return the content and the executable bit of each fixture file."""
    files = (path for path in (root / FIXTURE_DIRECTORY).rglob("*") if path.is_file())
    return {
        str(path.relative_to(root)): (path.read_bytes(), path.stat().st_mode & 0o100)
        for path in files
    }


def create_source(root):
    create_buildable_stub_source(root)
    (root / FIXTURE_DIRECTORY).mkdir(parents=True)
    for name, content in ORIGINAL_FILES.items():
        (root / FIXTURE_DIRECTORY / name).write_bytes(content)
    return root


def format_patch(source, commits, *flags):
    """Return the patch file, and the tree after the last commit."""
    repository = shutil.copytree(source, source.with_name("repository"))
    run_git(repository, "init")
    for command, message in ("true", "Base"), *commits:
        run_command("sh", "-ec", command, cwd=repository / FIXTURE_DIRECTORY)
        run_git(repository, "add", "-A")
        run_git(repository, "commit", "-m", message)
    patch = source.with_name("fix.patch")
    run_git(repository, "format-patch", f"-{len(commits)}", "-C", f"--output={patch}", *flags)
    return patch, read_tree(repository)
