from tests.support.server import PASSWORD, Server, submit


def sign_in(server, password, forwarded_for):
    with server.client() as browser:
        browser.headers["X-Forwarded-For"] = forwarded_for
        return submit(browser, "/login/", username="viewer", password=password).status_code


def after_five_wrong_passwords(server):
    server.add_user("viewer", "viewer")
    for attempt in range(5):
        sign_in(server, "wrong", f"198.51.100.{attempt}, 203.0.113.1")  # A proxy vouches only for the last.
    return sign_in(server, PASSWORD, "203.0.113.1"), sign_in(server, PASSWORD, "203.0.113.2")


def is_secure(server):
    """Django asks a form for its Referer only over TLS."""
    with server.client() as browser:
        browser.headers["X-Forwarded-Proto"] = "https"
        return submit(browser, "/login/", username="nobody", password="wrong").status_code == 403


def test_a_proxy_on_loopback_is_believed_about_the_client_and_tls(tmp_path):
    with Server(tmp_path) as server:
        assert after_five_wrong_passwords(server) == (429, 200)
        assert is_secure(server)


def test_a_sender_that_is_not_a_listed_proxy_is_not_believed(tmp_path):
    (tmp_path / ".env").write_text("FORWARDED_ALLOW_IPS=192.0.2.0/24")
    with Server(tmp_path) as server:
        assert after_five_wrong_passwords(server) == (429, 429)
        assert not is_secure(server)


def test_a_form_from_another_address_is_told_which_setting_to_change(client, db):
    page = client.post("/login/", headers={"Origin": "https://board.test"})
    assert page.status_code == 403
    assert "came from https://board.test. If that is Threadboard&#x27;s address, set THREADBOARD_URL" in page.text
