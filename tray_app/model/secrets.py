"""Masks what looks like a secret. Text from a log passes through here once, as it is read."""

import re

MASK = "***"
_NAME = r"pass(?:word|wd|phrase)|pwd|secret|token|credentials?|(?:api|access|private|secret)[ _-]?key|authorization"
_NAME_ZH = r"密码|密碼|口令|密钥|秘钥|密鑰|令牌"
# DSH cuts a title short, so a closing quote may be missing.
_QUOTED = r""""(?:\\.|[^"\\])*"?|'[^']*'?|“[^”]*”?|‘[^’]*’?|「[^」]*」?|`[^`]*`?"""
_BARE = r"(?:(?:Bearer|Basic) +)?[^\s,;&，；。]+"
_WITH_A_DIGIT = r"(?=[!-~]{0,64}\d)[!-~]{4,}"
_NAMED = re.compile(
    rf"""((?:{_NAME}|{_NAME_ZH})(?:_\w{{1,20}})?\\?["'”]?\s{{0,4}}(?:=>|:=|[=:：＝])\s{{0,4}})(?:{_QUOTED}|{_BARE})"""
    rf"|(--(?:{_NAME})\s+)(?:{_QUOTED}|{_BARE})"
    rf"|((?:(?:{_NAME})(?: is)? |(?:{_NAME_ZH}|{_NAME}) ?(?:是|为|改成|改为|设为) ?|(?:{_NAME_ZH}) ?))"
    rf"(?:{_QUOTED}|{_WITH_A_DIGIT})"
    rf"|(_PASS=)(?:{_QUOTED}|{_BARE})"
    r"|(\b(?:mysql|mariadb)\w{0,8} [^\n]{0,200}?(?<= )(?-i:-p))\S+"
    r"|(\bBearer +)[\w.~+/=-]{8,}",
    re.IGNORECASE | re.ASCII,
)
_BY_SHAPE = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[sr]k_(?:live|test)_|pypi-AgE|AKIA|ASIA(?=\w*\d)|AIza|LTAI|AKID|eyJ)[\w.-]{4,}"
    r"|(?:sk-|npm_|hf_)(?:(?=[\w-]{0,64}[\dA-Z])[\w-]{6,}|[a-z]{16,})"
    r")|(?<=://)[^/\s:@]{0,128}:(?:[^/\s@]+(?=@)|(?=\d*[A-Za-z])[^/\s@]+$)"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY[\s\S]*",
    re.ASCII,
)
_LONG_WORD = re.compile(r"[A-Za-z0-9+]{20,}")


def mask(text: str) -> str:
    """Masks secrets that are labelled or have a known form.

    It suits paths, where other long words are mostly hashes.
    """
    return _BY_SHAPE.sub(MASK, _NAMED.sub(lambda match: match[match.lastindex or 0] + MASK, text))


def _mask_if_random(word: re.Match[str]) -> str:
    """A long word in which a letter follows a digit more than once is taken for a secret."""
    looks_random = len(re.findall(r"\d[A-Za-z]", word[0])) > 1
    return MASK if looks_random else word[0]


def mask_prose(text: str) -> str:
    """Masks what `mask` does, and also long words that look random."""
    return _LONG_WORD.sub(_mask_if_random, mask(text))
