import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.acting import visit
from tests.support.waiting import until

# Axe would copy the stylesheets into inline styles to read them, which the content security policy refuses.
OPTIONS = {"resultTypes": ["violations"], "preload": False}


def serious_findings(page):
    violations = Axe().run(page, options=OPTIONS).response["violations"]
    return [
        f"{page.url}: {violation['id']} at {node['target']}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_axe_finds_nothing_serious_on_the_main_pages(page, sim, session_id, scheme, width):
    page.emulate_media(color_scheme=scheme, reduced_motion="reduce")  # Or axe may measure a button as it fades in.
    page.set_viewport_size({"width": width, "height": 900})
    text = "The **flaky** test:\n\n```python\nassert total == 3  # why\n```"
    sim.emit(session_id, {"type": "agent.message", "content": [{"type": "text", "text": text}]})
    sim.emit(session_id, {"type": "session.error", "error": {"type": "unknown_error", "message": "Overloaded"}})
    sim.emit(session_id, {"type": "session.usage", "usage": {"list_cost": {"amount": "150", "currency": "USD"}}})
    sim.ask(session_id)
    until(lambda: "<mark>" in page.request.get("/sessions/?q=flaky").text())
    landmarks = {
        "/": "[data-call-id]",
        "/sessions/": "#sessions tr",
        "/sessions/?q=flaky": "mark",
        f"/sessions/{session_id}/": "[data-call-id]",
        "/overview/": "main svg",
        "/import/": "input[type=file]",
    }
    findings = []
    for address, landmark in landmarks.items():
        expect(visit(page, address).locator(landmark).first).to_be_attached()
        findings += serious_findings(page)
    assert findings == []
