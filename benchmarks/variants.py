"""Measure the run time of the nine variants and of conda-forge's onednn, as a table and a chart.

python benchmarks/variants.py CHANNEL_DIR [CHART.svg]
"""

import sys
import tempfile
from pathlib import Path

import benchdnn
import timing
from harness import CONTEXT, print_hardware, print_table

from toolkit.conda import environments
from toolkit.model.variant import list_variants

BASELINE = "gomp_noblas"
ROUND_COUNT = 3
WARM_UP_MILLISECONDS = 200  # OpenBLAS's threads spin for a while after it is loaded
LABEL_WIDTH, UNIT_WIDTH, ROW_HEIGHT = 190, 330, 26  # pixels


def render_chart(mean_ratios):
    width = LABEL_WIDTH + UNIT_WIDTH * max(mean_ratios.values()) + 60
    height = ROW_HEIGHT * len(mean_ratios) + 44
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="20">Run time over {BASELINE}\'s, geometric mean (lower is faster)</text>',
    ]
    for index, (name, ratio) in enumerate(mean_ratios.items()):
        y, bar_width = 34 + ROW_HEIGHT * index, UNIT_WIDTH * ratio
        color = "#999" if "conda-forge" in name else "#3572a5"
        elements += [
            f'<text x="{LABEL_WIDTH - 8}" y="{y + 14}" text-anchor="end">{name}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{y}" width="{bar_width:.0f}" height="19" fill="{color}"/>',
            f'<text x="{LABEL_WIDTH + bar_width + 6:.0f}" y="{y + 14}">{ratio:.2f}</text>',
        ]
    return "\n".join([*elements, "</svg>\n"])


def install_libraries(channel, work_directory):
    """Return the `lib` directory of each OpenMP variant and of conda-forge's build, by name."""
    names = [variant.name for variant in list_variants() if variant.runtime.family]
    libraries = {name: benchdnn.install_variant(name, channel, work_directory) for name in names}
    records = environments.solve_environment(CONTEXT, ["onednn=*=omp_*"])
    environments.install_records(CONTEXT, records, work_directory / "public")
    version = next(record.version for record in records if record.name.normalized == "onednn")
    return libraries | {f"conda-forge {version}": work_directory / "public" / "lib"}


def compare_libraries(libraries):
    """Print the table, and return each library's mean ratio to the baseline."""
    problems = timing.load_problems()
    timings = timing.time_libraries(problems, libraries, ROUND_COUNT, WARM_UP_MILLISECONDS)
    ratios_by_name = {
        name: timing.compute_group_ratios(timings, name, BASELINE) for name in libraries
    }
    groups = list(ratios_by_name[BASELINE])
    rows = [
        [
            name,
            *(f"{ratios[group]:.2f}" if group in ratios else "-" for group in groups),
            len(timing.compute_problem_ratios(timings, name, BASELINE)),
        ]
        for name, ratios in ratios_by_name.items()
    ]
    print_hardware()
    print_table(["variant", *groups, "problems"], rows)
    return {name: ratios["all"] for name, ratios in ratios_by_name.items()}


def main():
    channel, *chart_paths = sys.argv[1:] or sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temp_directory:
        mean_ratios = compare_libraries(install_libraries(Path(channel), Path(temp_directory)))
    for path in chart_paths:
        Path(path).write_text(render_chart(mean_ratios))


if __name__ == "__main__":
    main()
