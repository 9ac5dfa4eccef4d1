from toolkit.builder.progress_estimate import ProgressEstimator


def test_estimate_weights_units_and_counts_running_ones():
    estimator = ProgressEstimator(cpu_count=2)
    estimator.parse_line('Estimated seconds: {"large.cpp": 70, "small.cpp": 20, "conv": 10}', 10)
    status = estimator.parse_line("Compiled small.cpp in 20.0 s", elapsed_seconds=30)
    assert status == "compiling, 20% done, about 55 s left"  # the other core has done 20 s of 80
    assert estimator.parse_line("a warning", elapsed_seconds=41) is None


def test_estimate_allows_more_time_for_emulated_tests():
    estimator = ProgressEstimator(cpu_count=2, is_emulated=True)
    estimator.parse_line('Estimated seconds: {"large.cpp": 98, "small.cpp": 2}', elapsed_seconds=0)
    status = estimator.parse_line("Compiled large.cpp in 98.0 s", elapsed_seconds=49)
    assert status.endswith("about 56 s left")


def test_estimate_weights_ninja_steps_equally():
    estimator = ProgressEstimator(cpu_count=2)
    assert estimator.parse_line("[1/100] Building CXX object a.cpp.o", 9) == "compiling"
    assert estimator.parse_line("[50/100] Building C object b.c.o", 30).endswith("about 55 s left")
    assert estimator.parse_line("[100/100] Creating library symlink", 60) == "packing and testing"
