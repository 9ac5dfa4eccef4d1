import asyncio

from toolkit import api


def test_api_works_inside_running_event_loop(tmp_path):
    async def generate_recipe():
        return api.generate(prebuilt=True, omp="gnu", output=str(tmp_path))

    assert asyncio.run(generate_recipe()).options["variants"] == "gomp_noblas"
