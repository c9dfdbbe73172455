import posixpath
import re
import shlex
from urllib.parse import unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dashboard.rules.globs import covers, literal, matches, may_match
from tests.rules.judging import verdict


def allows(glob, text, field):
    return verdict([("allow", glob)], text, field=field) == "allow"


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=6).map("".join)


@pytest.mark.parametrize(
    ("field", "glob", "text"),
    [
        ("command", "git status*", "git status"),
        ("command", "git status*", "git status --short -- src/é.py"),
        ("command", "git commit -m *", 'git commit -m "Fix the build"'),
        ("command", "git log*", "git log main..feature"),
        ("command", "go test*", "go test ./..."),
        ("command", "cd /app && pytest*", "cd /app && pytest -q"),
        ("command", "ls | wc -l", "ls | wc -l"),
        ("command", "*", "anything; at all"),
        ("command", "curl https://example.com/*", "curl https://example.com/a/b"),
        ("file_path", "/app/*", "/app/my notes/[id] (2).tsx"),
        ("file_path", "/app/[id]/*.py", "/app/[id]/a/b.py"),
        ("file_path", "../docs/*", "../docs/index.md"),
        ("url", "https://*.example.com/*", "https://docs.example.com/a?b=1&c=2"),
        ("url", "https://example.com*", "https://example.com/a"),
        ("url", "https://*", "https://example.com/a"),
        ("url", "https://example.com?q=*", "https://example.com?q=a"),
        ("command", 'curl "https://example.com*"', 'curl "https://example.com/a"'),
        ("command", 'echo "*"', 'echo "a b"'),
        ("command", "git commit -m *", """git commit -m "It's done\""""),
        ("command", "ls [*].py *", "ls *.py -l"),
        ("command", "git diff*", "git diff HEAD~3 HEAD^"),
        ("command", "python*", "python3.12 -m pytest --maxfail=1"),
        ("command", "CI=* pytest*", "CI=1 pytest -q"),
        ("command", "npm run test*", "npm run test:unit"),
        ("command", "python -m pytest*", "python -m pytest -q tests/a.py"),
        ("command", "git push origin fix-*", "git push origin fix-12"),
        ("command", "git status* && ls", "git status -s && ls"),
        ("command", "git -C * status*", "git -C '/my app' status -s"),
        ("command", "git log|head*", "git log|head -5"),
        ("command", "make *", "make CC=gcc all"),
        ("command", "curl localhost:*", "curl localhost:3000/a"),
        ("command", "cat src.d/*.py", "cat src.d/a/b.py"),
        ("url", "*.example.com/*", "docs.example.com/a"),
        ("to", "*@example.com", "ops+night@example.com"),
        ("url", "http://localhost:*", "http://localhost:3000/a"),
        ("url", "http://localhost:*/api/*", "http://localhost:3000/api/a"),
    ],
)
def test_a_glob_allows_what_it_appears_to(field, glob, text):
    assert allows(glob, text, field)


@pytest.mark.parametrize(
    ("field", "glob", "text"),
    [
        *(
            ("command", "git status*", f"git status{tail}")
            for tail in ("; rm -rf x", " | sh", " > x", " $(id)", " `id`", "\nid", "\rid", " && id", " & id")
        ),
        ("command", "git * --dry-run", "git push # --dry-run"),
        ("command", "git status?", "git status\n"),
        ("command", "cat /app/*", "cat /app/x /etc/passwd"),
        ("command", "cat /app/*", "cat /app/.?/etc/passwd"),
        ("command", "cat /app/*", 'cat /app/."".//etc/passwd'),
        ("command", "cat *.md", "cat /etc/passwd x.md"),
        ("command", 'echo "*"', 'echo "a" "b"'),
        ("command", "curl https://example.com*", "curl https://example.com.other.invalid"),
        ("command", "curl https://example.com/*", "curl https://example.com/a&id"),
        ("command", "git * --dry-run *", 'git push -o "a --dry-run b"'),
        ("command", "cat README*.md", "cat README /etc/passwd x.md"),
        ("command", "git log main..*", "git log main..x ../other"),
        ("command", 'curl "https://example.com*"', 'curl "https://example.com.other.invalid"'),
        ("command", "get --url=https://*.example.com/", "get --url=https://other.invalid/.example.com/"),
        ("command", "ls [*].py", "ls a.py"),
        ("command", "ls*", "ls=1 rm -rf x"),
        ("command", "ls*", "ls/planted"),
        ("command", "ls*", "lsof"),
        ("command", "env URL=https://*.example.com/ go", "env URL=https://other.invalid/.example.com/ go"),
        ("command", "git diff*", "git difftool -x sh"),
        ("command", "git push origin fix-*", "git push origin fix-1 main --force"),
        ("command", "git push origin fix-*", "git push origin fix- main"),
        ("command", "*/pytest *", "x=/pytest rm -rf x"),
        ("command", "cd /app && make*", "cd /app && make+=1 rm -rf x"),
        ("command", "CI=* pytest", "CI=1 rm -rf pytest"),
        ("command", "docker run --name=* app", "docker run --name=a --privileged other app"),
        ("command", "git log|head*", "git log|head=1 rm x"),
        ("command", "cd /app &&ls*", "cd /app &&ls=1 rm x"),
        ("command", "cd /app\nls*", "cd /app\nls/planted"),
        ("command", "env CI=1 pytest*", "env CI=1 pytest=1 rm -rf x"),
        ("command", "bash -c 'ls*'", "bash -c 'ls=1 rm -rf x'"),
        ("command", "timeout * pytest*", "timeout 5 rm -rf x pytest"),
        ("command", "git -C * status", "git -C . clean -fdx -e status"),
        ("command", "git -C * status*", "git -C  status clean -fdx"),
        ("command", "* --version", "rm -rf x --version"),
        ("command", "curl *.example.com/*", "curl https://other.invalid/.example.com/x"),
        ("command", "curl localhost:*", "curl localhost:x@other.invalid/x"),
        ("link", "*.example.com/*", "other.invalid/.example.com/x"),
        ("host", "example.com*", "example.com.other.invalid"),
        ("to", "*@example.com", "a@other.invalid, b@example.com"),
        ("url", "http://localhost:*", "http://localhost:1@other.invalid/"),
        ("url", "https://example.com?*", "https://example.com.other.invalid"),
        ("url", "*.example.com/*", "https://other.invalid/.example.com/"),
        ("shell_line", "git status*", "git status; rm -rf x"),
        ("file_path", "/app/*", "/app/../etc/passwd"),
        ("file_path", "/app/*", "/app/.."),
        ("file_path", "/app/*", "/app/%2e%2e/etc/passwd"),
        ("file_path", "/app/*", "/app/..\\etc"),
        ("file_path", "/app/*.txt", "/app/run.sh\x00.txt"),
        ("file_path", "/app/*", "/app/\u202etxt.sh"),
        ("file_path", "/app/[ab]", "/app/a"),
        ("file_path", "../docs/*", "../docs/../../x"),
        ("url", "https://*.example.com/*", "https://other.invalid/.example.com/"),
        ("url", "https://*.example.com/*", "https://other.invalid#.example.com/"),
        ("url", "https://example.com*", "https://example.com.other.invalid/"),
        ("url", "https://example.com*", "https://example.com@other.invalid/"),
    ],
)
def test_a_glob_allows_no_more_than_it_appears_to(field, glob, text):
    assert not allows(glob, text, field)


@settings(max_examples=500)
@given(
    st.sampled_from(["", "time ", "env CI=1 ", "git log|", "cd /app &&", "cd /app; "]),
    st.sampled_from(["ls*", "ls* ls", "ls?*", "ls* *"]),
    made_of(" ", "x", "=", "+", "/", "'", '"', " rm", " ls"),
)
def test_an_allowed_command_runs_the_program_that_the_glob_names(head, glob, tail):
    if allows(head + glob, f"{head}ls{tail}", "command"):
        program = next((word for word in shlex.split(f"ls{tail}") if not re.match(r"\w+\+?=", word)), "ls")
        assert program == "ls" or "?" in glob


@settings(max_examples=500)
@given(made_of("..", ".", "/", "a", "%2e", "%2F", " ", "etc"), st.sampled_from(["file_path", "command"]))
def test_an_allowed_path_resolves_inside_its_folder(tail, field):
    prefix = "cat " if field == "command" else ""
    if allows(f"{prefix}/app/*", f"{prefix}/app/{tail}", field):
        for path in shlex.split(f"/app/{tail}") if prefix else [f"/app/{tail}"]:
            assert (posixpath.normpath(unquote(path)) + "/").startswith("/app/")


@settings(max_examples=500)
@given(made_of("a", ".", "/", "@", ":", "#", "?", ".example.com", "other.invalid"), made_of("/", "a", ".", "@"))
def test_an_allowed_url_is_on_its_host(before, after):
    url = f"https://{before}.example.com{after}"
    if allows("https://*.example.com*", url, "url"):
        assert urlsplit(url).hostname.endswith(".example.com")


@given(made_of("*", "?", "a", "/", " ", "[", "."), made_of("a", "/", " ", "[", ".", ";"))
def test_nothing_is_allowed_that_the_plain_glob_does_not_match(glob, text):
    assert not covers(glob, text) or matches(glob, text)


@pytest.mark.parametrize(
    ("glob", "text"),
    [
        ("rm -rf*", "ls; rm -rf x"),
        ("rm -rf*", "echo $(rm   -rf x)"),
        ("rm -rf*", "sudo /bin/rm -rf x"),
        ("rm -rf*", 'r""m -rf x'),
        ("/etc/*", "/app/../etc/passwd"),
        ("/etc/*", "//etc/passwd"),
        ("cat /etc/*", "cat /app/../etc/passwd"),
        ("*DROP TABLE*", "drop table orders"),
        ("rm  -rf*", "rm -rf x"),
        ("https://example.com/*", "https://example.com"),
        ("https://example.com/*", "https://example.com:443/a"),
        ("https://example.com/*", "http://EXAMPLE.com:80"),
        ("/app/secrets/*", "/app/secrets"),
        ("*/.env", ".env"),
        ("curl https*", 'curl "https://example.com"'),
        ("curl http://localhost:*", "ls; curl http://localhost:80/admin"),
    ],
)
def test_a_forbidding_glob_sees_through_other_spellings(glob, text):
    assert may_match(glob, text)
    assert verdict([("allow", "*"), ("deny", glob)], text) != "allow"


@pytest.mark.parametrize(
    ("field", "glob", "asked", "left_alone"),
    [
        ("file_path", "secrets/*", "/app/secrets/key", "/app/no-secrets/key"),
        ("path", "./secrets/*", "/app/secrets", "/app/secrets.md"),
        ("file_path", "~/.ssh/*", "/home/a/.ssh/key", "/home/a/ssh/key"),
        ("url", "example.com/*", "https://example.com/a", "https://other.invalid/example.com/a"),
        ("url", "*.example.com", "https://a.example.com/", "https://a.example.com.other.invalid/"),
        ("url", "*.example.com", "https://me@a.example.com.:8443/b?c", "https://a.example.com@other.invalid/"),
        ("url", "https://example.com/*", "https://example.com?a=1", "https://example.community?a=1"),
        ("url", "https://example.com/*", "example.com#a", "ftp://example.com/a"),
        ("url", "localhost:3000/admin", "http://localhost:3000/admin?a=1", "http://localhost:4000/admin"),
        ("command", "curl example.com/*", "curl https://example.com/a", "curl https://other.invalid/a"),
    ],
)
def test_a_forbidding_glob_asks_about_a_fuller_path_or_address(field, glob, asked, left_alone):
    for action in ("deny", "ask"):
        rules = [("allow", "*"), (action, glob)]
        assert [verdict(rules, text, field=field) for text in (asked, left_alone)] == ["person", "allow"]


@given(made_of("*", "?", "[", "]", "a", "!"), made_of("*", "?", "[", "]", "a", "!"))
def test_a_literal_glob_matches_its_own_text_and_no_other(text, other):
    assert covers(literal(text), text)
    assert matches(literal(text), other) == (other == text)


def test_a_forbidding_glob_leaves_unrelated_text_alone():
    assert not may_match("rm -rf*", "git status; ls -rf")
    assert not may_match("/etc/*", "/app/etc/passwd")
