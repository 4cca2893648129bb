"""Tells whether a file seems to hold a secret, so that a save can leave it out.

The mask for logs hides anything that might be a secret. This detector must be stricter, because a file that it flags by
mistake is not saved. So a name such as `password` counts only before a literal value that looks real.
"""

import codecs
import re

_BINARY_TEST = 8000  # Git too calls a file binary if it has a zero among this many bytes at its start.
_SECRET_FILE_NAME = re.compile(
    r"""(^|/)(
        \.env(rc)?([._-][\w.-]+)? | [\w.-]+\.env
        | id_(rsa|dsa|ecdsa|ed25519)(_sk)?
        | [._]netrc | \.pgpass | \.pypirc | \.htpasswd | \.git-credentials | \.credentials\.\w+
        | [^/]+\.(p12|pfx|jks|keystore|ppk|kdbx|tfstate)
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_EXAMPLE_FILE_NAME = re.compile(r"[._-](example|sample|template|dist|schema)(\.\w+)?$|(^|/)(example|sample)\.env$")

# Each pattern begins with a fixed text, which keeps the search of a large file fast.
_TOKENS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"sk-(?<![\w-]sk-)[\w-]{20,}",  # DeepSeek, OpenAI, Anthropic, and others that copy the form
        r"gh[pousr]_[A-Za-z0-9]{30,}",
        r"github_pat_\w{30,}",
        r"glpat-[\w-]{20,}",
        r"xox[a-z]-\d[\w-]{15,}",
        r"hooks\.slack\.com/services/\w+/\w+/\w{20,}",
        r"k_live_[A-Za-z0-9]{16,}",  # Stripe's sk_live_ and rk_live_
        r"pypi-AgE[\w-]{30,}",
        r"npm_[A-Za-z0-9]{36}",
        r"hf_[A-Za-z0-9]{34}\b",
        r"A[KS]IA(?<![\w+/]A[KS]IA)[A-Z0-9]{16}\b(?![+/])",  # Amazon Web Services
        r"AIza(?<![\w+/]AIza)[\w-]{35}(?![\w+/])",  # Google
        r"LTAI(?<![\w+/]LTAI)[A-Za-z0-9]{12,20}\b(?![+/])",  # Alibaba Cloud
        r"AKID(?<![\w+/]AKID)[A-Za-z0-9]{32}\b(?![+/])",  # Tencent Cloud
        r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid
        r"AccountKey=[A-Za-z0-9+/]{40,}",  # Azure
        r"eyJ(?<![\w-]eyJ)[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",  # a signed JSON Web Token
    )
]
_PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----[^-]{0,200}?(?:[A-Za-z0-9+/]{40}|Proc-Type)[\s\S]{0,400}")
_URL_PASSWORD = re.compile(r"://[^\s/:@'\"]{0,128}:([^\s/@'\"]{3,128})@[\w\[]")
_BEARER = re.compile(r"Bearer ([\w.~+/=-]{20,})", re.ASCII)

# These are searched for in lower case, which is several times faster than a search that ignores case.
_SECRET_NAMES = ("pass", "pwd", "secret", "token", "key", "identified", "mysql", "密码", "口令", "密钥", "秘钥", "令牌")
_NAME = r"(pass(word|wd|phrase)?|pwd|secret|token|(api|access|private|secret|app)[ _-]?key|密码|口令|密钥|秘钥|令牌)"
_QUOTED = r"""\\?["'`](?P<quoted>[^\s"'`\\]{6,200})\\?["'`]"""
_BARE = r"(?P<bare>[\w!@#$%^&*+/=.-]{6,200})(?![\w!@#$%^&*+/=.(\[{:,)-])"
_ASSIGNMENTS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        # password = …, "password": …, env["password"] = …, password: str = …, 密码是…
        rf"""{_NAME}\\?["']?\]?(: ?\w+ (?==))? {{0,20}}(=>|:=|[=:：是为]) {{0,20}}({_QUOTED}|{_BARE})""",
        rf"""{_NAME}["'], ?{_QUOTED}""",  # getenv("password", …)
        rf"{_NAME}>{_BARE}(?=<)",  # <password>…</password>
        rf"^env \w*{_NAME} +({_QUOTED}|{_BARE})",  # a Dockerfile
        rf"identified by {_QUOTED}",  # SQL
        rf"\bmysql\w* .{{0,200}}?(?<= )-p({_QUOTED}|{_BARE})",
    )
]
_PLACEHOLDER = re.compile(
    r"^[$%<{\[#/]|[{<]\w*[}>]|\$[({]|\*\*\*|\.\.\.|xxx|0000000|example|your|change.?me|placeholder|dummy|redacted",
    re.IGNORECASE,
)
_USUAL_WORDS = re.compile(r"(my)?(pass(word|wd)?|pwd|secret|token|test|user|foo|bar)\d?", re.IGNORECASE)
# A name in code, such as `sha256_digest`, `utf8Token` or `base64.decode`, has words with at most a number at the end.
_NAME_IN_CODE = re.compile(
    r"_*((?:[a-z]+|[A-Z]+|(?:[A-Z][a-z]{2,})+)\d{0,3}[_./-]+)+(?:[a-z]+|[A-Z]+|[a-z]*(?:[A-Z][a-z]{2,})+)\d{0,3}"
    r"|[a-z]+\d{0,3}([A-Z][a-z]{2,}\d{0,3})+"
)


def has_secret_name(path: str) -> bool:
    """Whether the file is a secret by its name alone, as `.env` is."""
    return bool(_SECRET_FILE_NAME.search(path)) and not _EXAMPLE_FILE_NAME.search(path.lower())


def is_key_file(path: str, content: bytes) -> bool:
    """Whether this is a `.key` file that holds a key, and not a Keynote presentation, which is a zip archive."""
    return path.lower().endswith(".key") and not content.startswith(b"PK")


def _looks_real(value: str) -> bool:
    """Whether a value mixes letters and digits, and is neither a placeholder nor a name in code."""
    has_letter_and_digit = re.search("[A-Za-z]", value) and re.search(r"\d", value)
    if not has_letter_and_digit or _PLACEHOLDER.search(value):
        return False
    return not (_USUAL_WORDS.fullmatch(value) or _NAME_IN_CODE.fullmatch(value))


def _tokens(text: str) -> set[str]:
    tokens = {match[0] for pattern in _TOKENS for match in pattern.finditer(text)}
    tokens |= set(_BEARER.findall(text))
    # Words with hyphens, such as a style named sk-circle-bounce-delay, have neither digits nor capitals.
    return {token for token in tokens if re.search("[A-Z0-9]", token) and not _PLACEHOLDER.search(token)}


def _url_passwords(text: str) -> set[str]:
    passwords = _URL_PASSWORD.findall(text)
    return {word for word in passwords if not (_PLACEHOLDER.search(word) or _USUAL_WORDS.fullmatch(word))}


def _assigned_values(text: str) -> set[str]:
    """Returns the real-looking values that are given to a name such as `password` or `api_key`."""
    values = set()
    for line in text.splitlines():
        lowered = line.replace("İ", "I").lower()  # Only that letter gets longer in lower case.
        if not any(name in lowered for name in _SECRET_NAMES):
            continue
        for match in (match for pattern in _ASSIGNMENTS for match in pattern.finditer(lowered)):
            start, end = match.span("quoted" if match.groupdict().get("quoted") else "bare")
            values.add(line[start:end])
    return set(filter(_looks_real, values))


def _as_text(content: bytes) -> str:
    """Returns the text of a file, or nothing for a binary one."""
    # Windows PowerShell writes UTF-16 when its output is sent to a file.
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if is_utf16:
        return content.decode("utf-16", errors="replace")
    return "" if b"\0" in content[:_BINARY_TEST] else content.decode(errors="replace")


def _secrets_in(content: bytes) -> set[str]:
    text = _as_text(content)
    return _tokens(text) | set(_PRIVATE_KEY.findall(text)) | _url_passwords(text) | _assigned_values(text)


def adds_secret(content: bytes, pushed_content: bytes = b"") -> bool:
    """Whether `content` holds a secret that the pushed version of the file does not hold already."""
    secrets = _secrets_in(content)
    return bool(secrets) and not secrets <= _secrets_in(pushed_content)
