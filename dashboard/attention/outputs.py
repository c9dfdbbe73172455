"""Reads a tool's output: whether it reports a failure, and what is left without the parts that always differ."""

import re

MAX_COMPARED_LENGTH = 100_000
"""Of a longer output, only the end is read."""

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,30}[A-Za-z]")
_NUMBER = r"\d{1,12}(?:\.\d{1,9})?"
_UNIT = r"(?:[nµμum]?s|m|h|secs?|mins?|(?:milli)?seconds?|minutes?|hours?)"
_CLOCK = r"\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?"
_ALWAYS_DIFFERS = re.compile(
    rf"""
    \b(?:
        \d{{4}}[-/]\d\d[-/]\d\d (?:[T\ _] \d\d[:_-]\d\d (?:[:_-]\d\d (?:[.,_]\d{{1,9}})?)? Z?)?
      | \d{{8}}T\d{{6}}Z?
      | {_CLOCK} \ {{1,8}} \d{{1,7}} (?=\ \w{{1,64}}\.go:)            # kubectl's time and process id
      | (?<![:.]) {_CLOCK}                                          # but not file.py:12:34:56
      | 1[6-9]\d{{8}} (?:\d{{3}}|\.\d{{1,9}})? \b                   # Unix time
      | (?:{_NUMBER} \ ? {_UNIT} \ ?){{0,3}} {_NUMBER} \ ? {_UNIT} \b  # 0.31s, 1m 5s
      | [0-9a-fA-F]{{8}} (?:-[0-9a-fA-F]{{4}}){{3}} -[0-9a-fA-F]{{12}} \b
      | 0x[0-9a-fA-F]{{6,16}} \b
      | (?=\d{{0,63}}[a-f]) [0-9a-f]{{16,64}} \b
      | (?:req|sesn|sthr|sevt|msg|toolu)_\w{{1,64}}
      | (?i: (?:request|trace|correlation|span)[-_\ ]?id | cf-ray ) ["':=\ ]{{1,4}} [\w:.=/+-]{{1,100}}
      | (?i: pid | process | attempt | retry | seed
           | (?:duration|elapsed|latency|took|time)(?:_?m?s|_seconds)? ) ["':=\#\ ]{{1,4}} {_NUMBER} \b
      | \d{{2,7}} (?= \ (?:Killed|Aborted|Segmentation) | ==ERROR | \)\ panicked )  # a process that crashed
      | \d{{5}} (?=->)                                              # a connection's own port
      | {_NUMBER} \ (?:runs|assertions)/s
      | tmp[./]?(?:tmp)?\w{{8,10}} \b | pytest-\d{{1,6}} \b           # temporary folders
    )
    | (?<=[a-z]\[) \d{{2,7}} (?=\]:) | (?<=\(node:) \d{{1,7}}       # sshd[4711]: and (node:4711)
    """,
    re.VERBOSE,
)
_FAILURE = re.compile(
    r"""
      \b[1-9]\d{0,6}\ (?:failed|failing|failures?|errors?)\b
    | ^[\ \t│-]{0,8} (?: FAIL(?:ED|URE)?\b | (?i:error|fatal|panic)[:\[] | ERROR\b | npm\ (?:ERR!|error) )
    | ^Traceback\ \(most | ^[\w.]{1,80}(?:Error|Exception): | ^make(?:\[\d\])?:\ \*\*\* | ^curl:\ \(\d
    | :\ (?:fatal\ )?error\b[:\ ] | \bBUILD\ FAIL
    | (?i: \bexit(?:ed\ with)?\ (?:code|status):?\ [1-9] )
    | ^Error\ from\ server | ^An\ error\ occurred\ \( | ^E:\ | ==ERROR: | \ panicked\ at\ | Segmentation\ fault
    | command\ not\ found | :\ not\ found$ | No\ such\ file\ or\ directory | No\ module\ named
    | Permission\ denied | [Cc]onnection\ refused
    """,
    re.VERBOSE | re.MULTILINE,
)
_SIGNS_OF_FAILURE = (
    *("fail", "err", "fatal", "panic", "traceback", "exception", "***", "curl:", "exit", "e: ", "fault"),
    *("not found", "no such", "no module", "denied", "refused"),
)
"""Every match of `_FAILURE` holds one of these. Looking for them is far quicker."""


def normalised(text: str) -> str:
    """Without times, durations, request ids and process ids. Other numbers stay: they may show progress."""
    return " ".join(_ALWAYS_DIFFERS.sub("#", _plain(text)).split())


def reports_failure(text: str) -> bool:
    """For a shell command, whose exit status is lost in a pipe such as `pytest | tail`."""
    text = _plain(text)
    lowered = text.lower()
    return any(sign in lowered for sign in _SIGNS_OF_FAILURE) and bool(_FAILURE.search(text))


def _plain(text: str) -> str:
    return _COLOUR.sub("", text[-MAX_COMPARED_LENGTH:])
