import asyncio
import json
import random

import pytest

from dashboard.upstream import long_pages
from dashboard.upstream.errors import ApiError
from tests.upstream.wire import KEY, answering, live


@pytest.fixture(autouse=True)
def short_parts(monkeypatch):
    monkeypatch.setattr(long_pages, "MAX_PART_LENGTH", 100)


def pages(text):
    async def read():
        async with answering(text.encode(), headers="content-type: application/json", chunk=5000) as client:
            return [page async for page in client.pages("/v1/x", live, {})]

    return asyncio.run(read())


@pytest.mark.parametrize("seed", range(20))
def test_a_page_cut_anywhere_keeps_its_items_and_its_cursor(seed):
    chance = random.Random(seed)
    values = [12345, None, "], {", [[1], {}], {"data": ['"data":[', "é\\"]}, {"text": "x" * 700}]
    items = chance.choices(values, k=60)
    fields = [("data", items), ("next_page", "page_2"), ("others", [1, 2])]
    text = json.dumps(dict([*chance.sample(fields[:2], 2), fields[2]]), indent=chance.choice([None, 1]))
    splitter, size = long_pages.PageSplitter(), chance.randint(1, 90)
    parts = [part for at in range(0, len(text), size) if (part := splitter.add(text[at : at + size]))]
    rest = json.loads(splitter.rest())
    assert len(parts) > 2
    assert rest | {"data": [item for part in parts for item in json.loads(part)["data"]] + rest["data"]} == dict(fields)


def test_a_long_page_comes_in_parts_without_the_key():
    found = pages(json.dumps({"data": [{"text": f"{number} {KEY}", "more": "x" * 50_000} for number in range(50)]}))
    assert max(map(len, found)) < 10
    assert [item["text"] for page in found for item in page] == [f"{number} [key]" for number in range(50)]


@pytest.mark.parametrize("end", ["", ", ]}", ", oops]}"])
def test_a_long_page_that_is_broken_is_an_error(end):
    with pytest.raises(ApiError, match="not JSON"):
        pages('{"data": [' + ", ".join(["{}"] * 200) + end)
