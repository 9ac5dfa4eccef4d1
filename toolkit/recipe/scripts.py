"""Read the scripts and templates in `files/`, which run without the toolkit."""

from functools import cache
from pathlib import Path

from toolkit.recipe.schema import RecipeFiles

FILES_DIRECTORY = Path(__file__).with_name("files")
_TEMPLATE_SUFFIX = ".jinja"


@cache
def read_scripts(name: str) -> RecipeFiles:
    """Return every file under `files/<name>` but the templates. Do not modify the result."""
    directory = FILES_DIRECTORY / name
    return {
        path.relative_to(directory).as_posix(): path.read_text("utf-8")
        for path in sorted(directory.rglob("*"))
        if path.is_file() and path.suffix != _TEMPLATE_SUFFIX and "__pycache__" not in path.parts
    }


def render_template(name: str, **variables: object) -> str:
    """Render `files/<name>.jinja`. No variable may contain user input, which is not escaped."""
    import jinja2

    source = (FILES_DIRECTORY / f"{name}{_TEMPLATE_SUFFIX}").read_text("utf-8")
    environment = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    return environment.from_string(source).render(variables)
