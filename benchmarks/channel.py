"""Time `toolkit publish` and `channel` as a channel grows, and `install` against micromamba.

    python benchmarks/channel.py [CHANNEL_DIR]

The `install` part requires CHANNEL_DIR, a channel that `toolkit build` wrote. Every figure is the
median wall time of a command, with the compared commands alternating.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import CONTEXT, TOOLKIT_COMMAND, compile_bytecode, time_command

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))

from helpers import http_servers
from helpers.sample_channels import copy_channel, create_package, index_channel

from toolkit.conda.tools import ensure_environment

PACKAGE_COUNTS = (200, 2000)
LARGE_INDEX_ENTRY_COUNT = 50_000
DEPENDS = ["__glibc >=2.17,<3.0.a0", "libgcc >=14", "libstdcxx >=14", "python >=3.11"]
EXTRA_SPECS = ((), ("python=3.12", "numpy"))


def compare_commands(title, runners, round_count):
    """Print the median time of each runner, and its ratio to the first one's.

    A runner takes the round's index and returns a `Measurement`. Round 0 is a warm-up.
    """
    samples = {name: [] for name in runners}
    for round_index in range(round_count + 1):
        for name, runner in runners.items():
            samples[name].append(runner(round_index).seconds)
    medians = {name: statistics.median(seconds[1:]) for name, seconds in samples.items()}
    baseline, *others = medians.values()
    times = ", ".join(f"{name} {seconds:.2f} s" for name, seconds in medians.items())
    ratios = ", ".join(f"{seconds / baseline:.2f}" for seconds in others)
    print(f"{title}: {times}; ratio {ratios}", flush=True)


def benchmark_publish(root, round_count):
    def publish_package(target, round_index):
        package_path = create_package(root / "new", f"new{round_index}", depends=DEPENDS)
        return time_command(*TOOLKIT_COMMAND, "publish", package_path, "--to", target, quiet=True)

    for count in PACKAGE_COUNTS:
        channel = root / str(count)
        for index in range(count):
            create_package(channel, f"old{index}", depends=DEPENDS)
        copy_channel(f"s3://packages/{count}", index_channel(channel))
    for storage, parent in ("directory", root), ("MinIO", "s3://packages"):
        runners = {
            f"{count} packages": partial(publish_package, f"{parent}/{count}")
            for count in PACKAGE_COUNTS
        }
        compare_commands(f"publish one package, {storage}", runners, round_count)


def benchmark_large_index(root, round_count):
    """The index entries have no files, because no command opens another package's file."""
    channel = root / "large"
    create_package(channel, "model", depends=DEPENDS)
    repodata_path = index_channel(channel) / "linux-64/repodata.json"
    repodata = json.loads(repodata_path.read_text())
    entries = repodata["packages.conda"]
    (template,) = entries.values()
    for index in range(LARGE_INDEX_ENTRY_COUNT):
        name, version = f"old{index // 50}", f"1.{index % 50}"
        entries[f"{name}-{version}-0.conda"] = template | {"name": name, "version": version}
    repodata_path.write_text(json.dumps(repodata))
    copy_channel("s3://packages/large", channel)

    def run_operation(operation, target, round_index):
        package_path = create_package(root / "new", f"new{round_index}")
        args = {
            "publish": ("publish", package_path, "--to", target),
            "list": ("channel", "list", target),
            "list --json": ("channel", "list", target, "--json"),
            "yank": ("channel", "yank", target, f"old{round_index}=1.0"),
        }
        return time_command(*TOOLKIT_COMMAND, *args[operation], quiet=True)

    for storage, target in ("directory", channel), ("MinIO", "s3://packages/large"):
        operations = "publish", "list", "list --json", "yank"
        runners = {operation: partial(run_operation, operation, target) for operation in operations}
        compare_commands(f"{LARGE_INDEX_ENTRY_COUNT:,} entries, {storage}", runners, round_count)


def benchmark_install(root, channel_url, round_count):
    micromamba = ensure_environment(CONTEXT, "micromamba") / "bin" / "micromamba"
    prefix = root / "env"

    def run_installer(installer, specs, is_cold, round_index):
        cache = root / f"{installer}-cache"
        for directory in [prefix, cache] if is_cold else [prefix]:
            shutil.rmtree(directory, ignore_errors=True)
        if installer == "toolkit":
            args = "--channel", channel_url, "--omp=gnu", "--prefix", prefix, "--no-proof", *specs
            env = os.environ | {"TOOLKIT_CACHE_DIR": cache}
            return time_command(*TOOLKIT_COMMAND, "install", *args, env=env, quiet=True)
        flags = "-y", "--no-rc", "-r", cache, "-p", prefix, "--strict-channel-priority", "--no-pyc"
        request = "-c", channel_url, "-c", "conda-forge", "onednn=*=gomp_noblas_*", *specs
        env = os.environ | {"HOME": cache} | http_servers.MAMBA_SSL_ENV
        return time_command(micromamba, "create", *flags, *request, env=env, quiet=True)

    for specs in EXTRA_SPECS:
        for is_cold in True, False:
            runners = {
                installer: partial(run_installer, installer, specs, is_cold)
                for installer in ("micromamba", "toolkit")
            }
            cache_state = "empty" if is_cold else "warm"
            title = f"install {' '.join(['onednn', *specs])}, {cache_state} cache"
            compare_commands(title, runners, round_count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("channel", nargs="?", type=Path)
    parser.add_argument("--rounds", type=int, default=5, help="after one warm-up round")
    parser.add_argument("--large-only", action="store_true", help="skip the small channels")
    parser.add_argument("--install-only", action="store_true", help="time only `install`")
    args = parser.parse_args()
    compile_bytecode()
    with tempfile.TemporaryDirectory() as temp_directory:
        root = Path(temp_directory)
        if not args.install_only:
            with http_servers.serve_minio(root / "minio") as s3_env:
                os.environ.update(s3_env)
                if not args.large_only:
                    benchmark_publish(root, args.rounds)
                benchmark_large_index(root, args.rounds)
        if args.channel:
            with http_servers.serve_nginx(root) as nginx:
                (nginx.root / "real").symlink_to(args.channel.resolve())
                userinfo = f"{http_servers.USERNAME}:{http_servers.SECRET}"
                server_url = nginx.url.replace("://", f"://{userinfo}@")
                benchmark_install(root, f"{server_url}/basic/real", args.rounds)


if __name__ == "__main__":
    main()
