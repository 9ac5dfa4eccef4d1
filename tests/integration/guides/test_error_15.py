from helpers.commands import run_command
from helpers.guide_runner import GuideRunner
from helpers.real_environments import create_pip_environment
from helpers.stub_artifacts import build_library, parse_remediation_script, write_files

from toolkit.conda import tools

CORE_SOURCE = "int omp_get_max_threads(void); int start(void) { return omp_get_max_threads(); }"
INIT_SOURCE = "import ctypes; ctypes.CDLL(__path__[0] + '/libcore.so').start()"


def test_guide_fixes_error_15(context, tmp_path):
    prefix = create_pip_environment(tmp_path / "env", "--no-deps", "intel-openmp")
    site_packages = next(prefix.glob("lib/python3.*/site-packages"))
    libomp_path = tools.ensure_environment(context, "llvm-openmp") / "lib/libomp.so"
    write_files(site_packages, {"second/libomp.so": libomp_path.read_bytes()})
    for package_name, runtime_path in (
        ("first", prefix / "lib/libiomp5.so"),
        ("second", site_packages / "second/libomp.so"),
    ):
        library = build_library(
            CORE_SOURCE, flags=(str(runtime_path),), rpath=str(runtime_path.parent)
        )
        files = {"libcore.so": library, "__init__.py": INIT_SOURCE}
        write_files(site_packages / package_name, files)
    import_command = prefix / "bin/python", "-c", "import first, second"
    assert "OMP: Error #15" in run_command(*import_command, check=False).stderr

    guide = GuideRunner("error-15", tmp_path)
    report = guide.run_step(exit_code=1)
    assert "error openmp-mixed" in report
    assert "safe: " in guide.run_step(setup_script=parse_remediation_script(report))
    assert not guide.remaining_steps
    run_command(*import_command)
