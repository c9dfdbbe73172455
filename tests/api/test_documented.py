import re
from pathlib import Path

from dashboard.api.urls import api


def without_names(route):
    return re.sub(r"\{\w+\}", "{}", route)


def test_the_manual_lists_every_route_and_no_other():
    manual = "".join((Path(__file__).parents[2] / "docs" / page).read_text() for page in ("api.md", "steering.md"))
    listed = re.findall(r"`((?:GET|POST|PUT|DELETE) /[^`?]*)", manual)
    paths = api.get_openapi_schema(path_prefix="/")["paths"]
    served = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
    assert set(map(without_names, listed)) == set(map(without_names, served))
