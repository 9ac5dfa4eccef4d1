"""Small compiled stub libraries, and the packages and environments that contain them."""

import base64
import bz2
import functools
import hashlib
import io
import json
import re
import subprocess
import tarfile
import tempfile
import zipfile
from pathlib import Path

import zstandard

from toolkit.diagnose.doctor import doctor

SITE_PACKAGES = "lib/python3.11/site-packages"
_GOMP_FUNCTIONS = "void GOMP_parallel(void) {} int omp_get_thread_num(void) { return 0; }"
_KMP_FUNCTIONS = (
    _GOMP_FUNCTIONS
    + 'void __kmpc_fork_call(void) {} const char lock[] = "__KMP_REGISTERED_LIB_%d";'
)
RUNTIME_SOURCES = {
    "gnu": _GOMP_FUNCTIONS + 'const char a[] = "\\nlibgomp: ", b[] = "GOMP_SPINCOUNT";',
    "intel": _KMP_FUNCTIONS + 'const char banner[] = "@(#) Intel(R) OMP version: 5.0.20190109";',
    "llvm": _KMP_FUNCTIONS + 'const char banner[] = "@(#) LLVM OMP version: 5.0.20140926";',
}
SONAMES = {"gnu": "libgomp.so.1", "intel": "libiomp5.so", "llvm": "libomp.so"}
USES_OPENMP = "void GOMP_parallel(void); void work(void) { GOMP_parallel(); }"
OMP_5_1_FUNCTION = "int omp_get_max_teams(void)"  # its symbol version is OMP_5.1
NEEDS_GLIBC_2_25 = "int getentropy(void *, long); int seed(char *b) { return getentropy(b, 1); }"
CALLS_GEMM = "void cblas_sgemm(void); void gemm(void) { cblas_sgemm(); }"


class Symlink(str):
    """A file content that creates a symbolic link to this target."""


@functools.cache
def build_library(
    source="int f;",
    soname=None,
    dependencies=(),
    rpath=None,
    runpath=None,
    flags=(),
    version_script=None,
):
    """Return the bytes of a shared library. `dependencies` are the bytes of those it links."""
    with tempfile.TemporaryDirectory() as temp_directory:
        work_directory = Path(temp_directory)
        (work_directory / "a.c").write_text(source)
        command = ["cc", "-w", "-s", "-fPIC", "-o", "out", "a.c", "-Wl,--no-as-needed", *flags]
        command += [] if "-pie" in flags or "-no-pie" in flags else ["-shared"]
        for index, content in enumerate(dependencies):
            (work_directory / f"{index}.so").write_bytes(content)
            command.append(f"{index}.so")
        command += [f"-Wl,-soname,{soname}"] if soname else []
        command += [f"-Wl,--disable-new-dtags,-rpath,{rpath}"] if rpath else []
        command += [f"-Wl,--enable-new-dtags,-rpath,{runpath}"] if runpath else []
        if version_script:
            (work_directory / "map").write_text(version_script)
            command.append("-Wl,--version-script=map")
        result = subprocess.run(command, cwd=work_directory, capture_output=True, text=True)
        assert not result.returncode, result.stderr
        return (work_directory / "out").read_bytes()


def build_runtime(family, soname=None, has_omp_5_1=False, extra_source=""):
    source = (
        RUNTIME_SOURCES[family] + extra_source + (OMP_5_1_FUNCTION + " { return 1; }") * has_omp_5_1
    )
    script = "OMP_1.0 { omp_get_thread_num; }; GOMP_4.0 { GOMP_parallel; __kmpc_fork_call; };"
    script += "OMP_5.1 { omp_get_max_teams; };" * has_omp_5_1
    return build_library(source, soname or SONAMES[family], version_script=script)


def build_dependent(dependency, source=USES_OPENMP, **options):
    return build_library(source, dependencies=(dependency,), **options)


def generate_onednn_source(version="3.7.2", cpu=2, commit="N/A"):
    """Return C source for oneDNN's version struct, and the verbose prefix that every build has."""
    return f"""
        static const struct {{ int a, b, c; const char *hash; unsigned cpu, gpu; }} v =
            {{ {version.replace(".", ", ")}, "{commit}", {cpu}, 0 }};
        const void *dnnl_version(void) {{ return &v; }}
        const char *get_verbose_prefix(void) {{ return "onednn_verbose,"; }}
        const char *get_unrelated_version(void) {{ return "oneDNN v0.18"; }}"""


def build_libdnnl(
    family="gnu", version="3.7.2", cpu=2, extra_source="", dependencies=(), **options
):
    source = generate_onednn_source(version, cpu) + extra_source + USES_OPENMP * bool(family)
    dependencies = (*dependencies, build_runtime(family)) if family else dependencies
    return build_library(source, "libdnnl.so.3", dependencies, **options)


def build_static_onednn(version="3.7.2", flags=(), **options):
    return build_library(
        generate_onednn_source(version, **options), flags=("-fvisibility=hidden", *flags)
    )


def generate_headers(root="include", version="3.7.2", cpu="OMP"):
    threading_runtime = "TBB" if cpu in ("SYCL", "DPCPP") else cpu
    config = (
        f"#define DNNL_CPU_THREADING_RUNTIME DNNL_RUNTIME_{threading_runtime}\n"
        f"#define DNNL_CPU_RUNTIME DNNL_RUNTIME_{cpu}"
    )
    parts = zip(("MAJOR", "MINOR", "PATCH"), version.split("."), strict=True)
    return {
        f"{root}/dnnl.h": '#include "oneapi/dnnl/dnnl.h"\n',
        f"{root}/oneapi/dnnl/dnnl.h": '#include "oneapi/dnnl/dnnl_version.h"\n#include <stddef.h>\n'
        '/* #include "dnnl_gone.h"\n#include "dnnl_gone.h" */\n',
        f"{root}/oneapi/dnnl/dnnl_config.h": config,
        f"{root}/oneapi/dnnl/dnnl_version.h": "".join(
            f"#define DNNL_VERSION_{part} {number}\r\n" for part, number in parts
        ),
    }


def _to_bytes(content):
    return content.encode() if isinstance(content, str) else content


def write_files(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if isinstance(content, Symlink):
            path.symlink_to(content)
        else:
            path.write_bytes(_to_bytes(content))
    return root


def create_wheel(directory, files, name="demo", version="1.0", tag="manylinux_2_28_x86_64"):
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{name}-{version}-py3-none-{tag}.whl"
    metadata = {f"{name}-{version}.dist-info/WHEEL": f"Tag: py3-none-{tag}\n"}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in (metadata | files).items():
            archive.writestr(member, content)
    return path


def generate_wheel_metadata(*names):
    """Return the METADATA file of the wheel `demo`, with `names` as its requirements."""
    lines = "".join(f"Requires-Dist: {name}\n" for name in names)
    return {"demo-1.0.dist-info/METADATA": f"Name: demo\n{lines}"}


def create_tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, Symlink):
                info.type, info.linkname, content = tarfile.SYMTYPE, str(content), b""
            info.size = len(_to_bytes(content))
            archive.addfile(info, io.BytesIO(_to_bytes(content)))
    return buffer.getvalue()


def create_conda_package(
    directory, files, name="demo", version="1.0", build="h0_0", extension=".conda", info=(), **index
):
    index = {"name": name, "version": version, "build": build, "subdir": "linux-64"} | index
    paths = [
        {"_path": path, "path_type": "softlink" if isinstance(content, Symlink) else "hardlink"}
        for path, content in files.items()
    ]
    info = {
        "info/index.json": json.dumps({"build_number": 0, "depends": []} | index),
        "info/paths.json": json.dumps({"paths": paths, "paths_version": 1}),
        **dict(info),
    }
    directory.mkdir(parents=True, exist_ok=True)
    stem = f"{name}-{version}-{build}"
    path = directory / f"{stem}{extension}"
    if extension == ".tar.bz2":
        path.write_bytes(bz2.compress(create_tar(info | files)))
        return path
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
        archive.writestr(f"info-{stem}.tar.zst", zstandard.compress(create_tar(info)))
        archive.writestr(f"pkg-{stem}.tar.zst", zstandard.compress(create_tar(files)))
    return path


def install_pip_files(prefix, name, files, tag="manylinux_2_28_x86_64"):
    info = f"{name}-1.0.dist-info"
    digests = (
        base64.urlsafe_b64encode(hashlib.sha256(_to_bytes(content)).digest())
        for content in files.values()
    )
    record_lines = (
        f"{path},sha256={digest.decode()},1\r\n"
        for path, digest in zip(files, digests, strict=True)
    )
    metadata = {f"{info}/RECORD": "".join(record_lines), f"{info}/WHEEL": f"Tag: py3-none-{tag}\n"}
    write_files(prefix / SITE_PACKAGES, files | metadata)
    return prefix


def install_conda_files(prefix, name, files, depends=()):
    paths = [
        {"_path": path, "sha256": hashlib.sha256(_to_bytes(content)).hexdigest()}
        for path, content in files.items()
    ]
    metadata = {"name": name, "version": "1.0", "build": "0", "subdir": "linux-64"}
    metadata |= {"depends": depends, "files": list(files), "paths_data": {"paths": paths}}
    return write_files(prefix, files | {f"conda-meta/{name}-1.0-0.json": json.dumps(metadata)})


def build_vendored_package(name, family, soname=None, **options):
    """Return the files of a package that vendors its runtime, in auditwheel's layout."""
    runtime = build_runtime(family, soname, **options)
    return {
        f"{name}/libcore.so": build_dependent(runtime, rpath=f"$ORIGIN/../{name}.libs"),
        f"{name}.libs/{soname or SONAMES[family]}": runtime,
    }


def get_severities(report):
    """Map each code to its highest severity. `report` may be a path to run doctor on."""
    report = doctor(report) if isinstance(report, Path) else report
    return {finding.code: finding.severity for finding in reversed(report.findings)}


def parse_remediation_script(text):
    """Return the remediation commands in doctor's text output, as a user would copy them."""
    commands = re.search(r"(?ms)^remediation: .*?:\n(.*?)\n\n", text)[1]
    return "\n".join(map(str.strip, commands.split("\n")))
