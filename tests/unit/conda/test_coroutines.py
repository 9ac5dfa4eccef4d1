"""py-rattler's coroutines run wherever synchronous code does."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from toolkit.conda.environments import solve_environment


def test_solve_works_inside_event_loop_and_on_threads(context, stub_conda_forge):
    def solve_spec(spec):
        records = solve_environment(context, [spec], [stub_conda_forge])
        return [record.file_name for record in records]

    async def run_notebook_cell():
        return solve_spec("zlib")

    assert asyncio.run(run_notebook_cell()) == ["zlib-2.0-0.conda"]
    with ThreadPoolExecutor() as pool:
        solutions = list(pool.map(solve_spec, ["zlib <2", "libgomp"]))
    assert solutions == [["zlib-1.0-0.conda"], ["libgomp-1.0-0.conda"]]
