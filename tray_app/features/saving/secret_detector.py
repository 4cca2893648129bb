"""Tells whether a file seems to hold a secret, so that a save can leave it out.

The mask for logs hides anything that might be a secret. This detector must be stricter, because a file that it flags by
mistake is not saved. So each rule pairs a place where secrets stand with a test of the value there: the less the place
says, the more the value has to.

Files can be large and minified. So a repeat in a pattern is bounded, unless the match then consumes what it has read.
"""

import codecs
import re
from collections.abc import Callable, Iterator

_BINARY_TEST = 8000  # Git too calls a file binary if it has a zero among this many bytes at its start.
_SECRET_FILE_NAME = re.compile(
    r"""(^|/)(
        \.env(rc)?([._-][\w.-]+)? | [\w.-]+\.env | \.dev\.vars
        | id_(rsa|dsa|ecdsa|ed25519)([_-][\w-]+)? | ssh_host_\w+_key
        | [._]netrc | \.pgpass | pgpass\.conf | \.mylogin\.cnf | \.pypirc | \.htpasswd | \.git-credentials
        | \.credentials(\.\w+)? | \.aws/credentials | \.kube/config | kubeconfig | \.docker/config\.json | \.dockercfg
        | \.s3cfg | \.ossutilconfig | \.passwd-\w+fs | \.smbcredentials | \.vault[_-](token|pass(word)?)(\.txt)?
        | client_secret[\w.-]*\.json | cookies\.(txt|sqlite) | wallet\.dat
        | [^/]+\.(p12|pfx|jks|keystore|keytab|kubeconfig|ppk|kdbx|tfstate(\.backup)?)
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_EXAMPLE_FILE_NAME = re.compile(r"[._-](example|sample|template|dist|schema)(\.\w+)?$|(^|/)(example|sample)\.env$")

# Secrets that their form gives away. Each pattern begins with a fixed text, which keeps the search fast.
_TOKENS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"sk-(?<![\w-]sk-)[\w-]{20,}",  # DeepSeek, OpenAI, Anthropic, and others that copy the form
        r"gh[pousr]_[A-Za-z0-9]{30,}",
        r"github_pat_\w{30,}",
        r"glpat-[\w-]{20,}",
        r"x(?:ox[a-z]|app)-\d[\w-]{15,}",  # Slack
        r"k_live_[A-Za-z0-9]{16,}",  # Stripe's sk_live_ and rk_live_
        r"pypi-AgE[\w-]{30,}",
        r"npm_[A-Za-z0-9]{36}",
        r"hf_[A-Za-z0-9]{34}\b",
        r"A[KS]IA(?<![\w+/]A[KS]IA)[A-Z0-9]{16}\b(?![+/])",  # Amazon Web Services
        r"AIza(?<![\w+/]AIza)[\w-]{35}(?![\w+/])",  # Google
        r"LTAI(?<![\w+/]LTAI)[A-Za-z0-9]{12,20}\b(?![+/])",  # Alibaba Cloud
        r"AKID(?<![\w+/]AKID)[A-Za-z0-9]{32}\b(?![+/])",  # Tencent Cloud
        r"SG\.[\w-]{22}\.[\w-]{43}",  # SendGrid
        r"eyJ(?<![\w-]eyJ)[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{20,}",  # a signed JSON Web Token
        r":(?<=\d{8}:)AA[\w-]{32,34}(?![\w+-])",  # a Telegram bot
        r"\.(?<=\b[MNO][\w-]{23}\.)[\w-]{6}\.[\w-]{27,}|\.(?<=\b[MNO][\w-]{25}\.)[\w-]{6}\.[\w-]{27,}",  # a Discord bot
        r"SEC[0-9a-f]{64}",  # what a DingTalk bot signs with
        r"SCT\d{3,8}T[A-Za-z0-9]{20,}",  # ServerChan
        r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
        r"Private-Lines: \d{1,3}\s{1,4}[A-Za-z0-9+/]{20,}",  # PuTTY
        r"LS0tLS1CRUdJTi(?:BQUklWQVRF|BSU0EgUFJJ|BFQyBQUklW|BPUEVOU1NI)[\w+/]{40,}",  # a private key, in base64 again
    )
]
_PRIVATE_KEY = re.compile(
    r"(?:PRIVATE KEY(?: BLOCK)?|Static key V1)-----[^-]{0,200}?(?:[A-Za-z0-9+/]{32}|Proc-Type)[\s\S]{0,400}"
)
_KUBERNETES_SECRET = re.compile(r"""kind"?: ["']?Secret["']?,?\s""")
_KUBERNETES_DATA = re.compile(r"""\n( *+)"?(?:data|stringData)"?:(?: \{)?((?:\r?\n\1 .*+)++)""")
_KUBERNETES_VALUE = re.compile(r""" ["']?([\w+/]{8,}+=*+)["']?,?\r?$""", re.MULTILINE)

_PLACEHOLDER = re.compile(
    r"""^[%<{\[/.+]*$ | ^[<{\[] | ^[.~]*/[a-z_.-]+(/|$) | ^[a-z]+:// | ^\+.*\+$ | ^(?P<same>.)(?P=same)*$
    | [{<][\w .-]*[}>] | \$[({] | \{\{ | %\(\w+\) | %[sd]\b | ^%\w+%$ | ^ENC[(\[]
    | ^\$(\d|(?-i:[A-Z_][A-Z\d_]*)|[a-z_]+\d?)($|[-.:/\[)$]) # a variable, which $3cret and $ecret99 are not
    | ^[\^~]?\d+\.\d+\.\d+($|[.-]) | ^\#[\da-f]{6}$ | ^\d\*[a-z-]+$ # a version, a colour, a rule of a grammar
    | \*\*\* | \.\.\. | xxx | 0000000 | example | your | change.?(me|it|this) | replace.?(me|with) | placeholder
    | dummy | redacted""",
    re.VERBOSE | re.IGNORECASE,
)
# What stands where a password would, in manuals, tests and declarations.
_USUAL_WORDS = re.compile(
    r"""[a-z_.-]*(pass(word|wd|phrase)?|pwd?|secret|token|(api|\b|_)key|credentials?)s?\d?[a-z_.:-]*
    | (test(ing)?|user(name)?|admin|root|foo|bar|baz|foobar)\d? | string | boolean | number | object | unknown
    | undefined | required | optional | default | (dis|en)abled | hidden | prompt | ignore | option | argument
    | (in)?(valid|correct) | encrypted | anonymous@? | whatever | something | include | (same-)?origin""",
    re.VERBOSE | re.IGNORECASE,
)
_WORD = re.compile(r"(?:[A-Z]?[a-z]{2,}+|[A-Z]{3,}(?![a-z]))")
_UNSPEAKABLE = re.compile(r"[^aeiouy]{5}|^[^aeiouy]*$|q[^ul]|[jvz][^aeiouys]|[^aeinou][xz]", re.IGNORECASE)
_HEX = re.compile(r"(?=.*\d)(?=.*[a-f])[\da-f-]{16,}", re.IGNORECASE)
_KEY_TEXT = re.compile(r"[\w+/=.:~%|$!@#^&*-]{16,}+|(?=.{32,128}$)(?=(.*?[!@#$%^*~|+]){2})(?!.*\w\.\w+\().+")
# A call, an index, or a name such as `self.pw1`, `_args2` or `sha256_digest`.
_CODE = re.compile(
    r"""[-+!*&(]*([a-z_][a-zA-Z_]{2,}\d*|[A-Z][a-z]+[A-Z]\w+|[A-Z][A-Z_]+|[a-z_$]\w*\.[\w.]+)[(\[].*
    | [-+!*&(]*[\w.$]+[(\[]([\w.$:(\[-]*[)\]].*)? | .*(==.|=>|&&|\|\||\?\.|\?\?).* | [a-zA-Z_.]+[)\]}:!?]*[)\]}:]
    | (self|this|args|config)\..* | [a-z_]+(\.[a-zA-Z_]+)+\d? | _\w+ | [A-Z]+(_[A-Z]+)+_?\d?
    | [a-zA-Z_.-]*((?i:sha|base|utf|int|md|aes|rsa|pkcs|oauth|bytes|kdf|arg)-?\d{1,3}[a-zA-Z_.-]*)+""",
    re.VERBOSE,
)
# A key that is public, or that only tells things apart.
_HARMLESS_NAME = re.compile(
    r"(pub(lic|lishable)?|cache|site|host|gpg|idempotency|partition|row|object|page|next|project)[_ -]?(key|token)"
)


def _is_literal(value: str) -> bool:
    """Whether the value is neither a placeholder nor a word such as `password`."""
    start = value[:100]  # It says enough, and a value can be megabytes long.
    return not (_PLACEHOLDER.search(start) or _USUAL_WORDS.fullmatch(start))


def _is_random(value: str) -> bool:
    """Whether the value is long and, unlike a name or a sentence, not mostly made of words that one can say."""
    if not _KEY_TEXT.fullmatch(value) or _PLACEHOLDER.search(value[:24]):  # Later on, xxx or ${ is chance.
        return False
    in_words = sum(len(word) for word in _WORD.findall(value) if not _UNSPEAKABLE.search(word))
    return bool(_HEX.fullmatch(value)) or in_words < 0.6 * sum(map(str.isalnum, value))


def _is_key(value: str) -> bool:
    """Whether a random value has both cases, which the hashes and ids that are all around do not."""
    return value not in (value.lower(), value.upper()) and _is_random(value)


def _is_password(value: str) -> bool:
    """Whether a value that is surely text is more than a label, such as `Kennwort` or `reset-form`."""
    is_label = re.fullmatch(r"[A-Z][a-z]+:?|[A-Z_]+|[a-z]+([_.-][a-z]+){1,2}|.*\s.*|.{,5}", value)
    return not is_label and _is_literal(value)


def _is_mixed(value: str) -> bool:
    """Whether a value that may as well be code or prose has the digits or signs of a password."""
    has_mix = re.search(r"\d|\w[!@#$%^&*~]", value) and not re.fullmatch(r"[\d.:,-]*[.:,-]\d*|\d{,5}", value)
    return _is_random(value) or bool(has_mix and _is_password(value) and not _CODE.fullmatch(value))


def _is_token(value: str) -> bool:
    """Like `_is_mixed`, for names such as `token`, which parsers also give to numbers and words."""
    return _is_random(value) or (_is_mixed(value) and not re.fullmatch(r"[\W\d]+|.*[\[({].*", value))


# The rules are searched for in lower case, which is several times faster than a search that ignores case. That leaves
# words in capitals free to stand for these parts.
_PARTS = {
    "QUOTED": r"""[bnru@]?\\?(?:"([ !#-\[\]-~]{4,500}+)\\?"|'([ -&(-\[\]-~]{4,500}+)\\?'|`([!-_a-~]{4,500}+)`)""",
    "BARE": r"([!#-&(-+\--:=?-\[\]-_a-~]{4,500}+)",  # ASCII up to a space, a quote, a backslash or one of ,;<>
    "VALUE": r"QUOTED|BARE",
    "LETTERS": r"([a-z]{8,64}+)",
    "LONG": r"""([^\s;"']{16,500}+)""",
    "END": r"[ \t]{0,40}+(?:\r?$|[#;]|</)",  # of a setting
    "PASSWORD": (  # "pass" also ends other words, such as bypass and minipass.
        r"p(?:ass(?:word|wd|phrase|code|(?<![a-z]pass)|(?<=dbpass)|(?<=(?:ssh|ftp|key|sql)pass)"
        r"|(?<=(?:user|root|smtp|mail|dmin|tore|auth)pass))|wd|w(?<![a-z]pw)|sk)(?:_?\d|_(?:prod|dev|live))?"
    ),
    "SECRET": r"secret(?:[ _-]?key)?|salt|token|a(?:pi|ccess|pp)[ _-]?key",
    "KEY": (  # Anything may follow, as in secret_key_base, but a word that makes it a fact about the key.
        r"(?:key|secret|token|salt|pepper|auth(?!or(?!iz))|cred|cookie|encrypt)"
        r"(?![\w-]{0,20}(?:ids?\b|hash|sha|digest|print|name|type|file|path|url|word|addr|char))[\w-]{0,20}+"
        r"|s(?:ess(?:ion)?(?:[_-]?id|data)?|k(?<![a-z]sk)|id(?<![a-z]sid))"
    ),
    "CHINESE": r"密码|密碼|口令|密钥|秘钥|令牌|授权码",
    "IS": (  # What stands between a name and its value
        r"""(?:\\?["']?\]?(?:: ?[&\w]{1,20} (?==))?[ \t]{0,40}+(?:=>|[:?]=|[=:：])[ \t]{0,40}+"""  # also a: str =
        r"""|["']?,?\s{1,40}+["']?value["']?: {0,4}|" \{[^{}]{0,200}?default {1,20}= """  # YAML, JSON, Terraform
        r"""|["']\s{1,40}+value=|["']?(?:</\w{1,9}>|>)\s{0,40}+<(?:value|string)>"""  # XML
        r"""|(?:["'](?: \w{1,20}="\w{0,20}")?)?>(?:<!\[cdata\[)?(?=[^<\n]{4,500}+</)"""
        r"""|["'], {0,20}+(?=["'][^\n"']{4,500}+["'] ?\))| {1,8}(?:\?\?|\|\|) )"""  # getenv("a", …), env.a || …
        r"""(?:[|>]-?\s{1,40}+|\(?\r?\n\s{0,40}+(?=["'][^\n:]{4,500}+\n)"""  # The value may be on the next line,
        r"""|(?:\[|[\w.\[\]]{0,20}(?:bytes?|from|str|string)\()(?=["']))?"""  # in a list, or made into bytes.
        r"""(?!"[\w.:-]{1,80}+"\s{1,40}+value=|["']?\{)"""  # These are no values, and may hold the real name.
    ),
    # The arguments before a flag. They end where the command's name comes again, so that no text is read twice.
    "ARGUMENTS": r"""\b(?:(?!(?P=command))(?:\\\r?\n|[^\n|])){0,300}?[\s"']""",
    "THEN": r"""(?: |["'], ?)(?!["']?-)""",  # from a flag to its value, in a line or in a list
}


def _expanded(rule: str) -> str:
    return re.sub(r"(?<!\\)[A-Z]{2,}", lambda part: f"(?:{_expanded(_PARTS[part[0]])})", rule)


# For each test, the places where a value that passes it is a secret. The value is the last group that matched.
_PLACES: dict[Callable[[str], bool], list[str]] = {
    _is_literal: [
        r"""://[^\s/:@'"]{0,128}+:([^\s/@'"]{3,128}+)@[\w\[]""",
        r"identified (?:with \w{1,40} )?by QUOTED",
        r"""PASSWORD(?:IS)["']?((?:[a-z]{4} ){3}[a-z]{4})(?:["']|END)""",  # as Google makes them for apps
    ],
    _is_password: [
        r"PASSWORD(?:IS)QUOTED",
        r"password (?<=\spassword )QUOTED(?:;| [a-z]{5}|\r?$|\")",  # SQL
        r"\n(?:password|requirepass|masterauth)[ \t]{1,40}+VALUE(?:END)",
        # A plain word may be a variable or prose, so it must end a setting, and "a = b" must start at the margin.
        r"PASSWORD(?:=|: |>)LETTERS(?:END)",
        r"\n\w{0,30}PASSWORD = LETTERS(?:END)",
        r"CHINESE ?[是为：:] ?LETTERS(?![ -~])",
        # Command lines
        r"--PASSWORD(?:(?:=|THEN)QUOTED|=LETTERS\s| LETTERS(?= -|\r?$| \\))",
        r"""(?P<command>curl)ARGUMENTS(?:-u|--user|--proxy-user)(?:THEN|=)?["']?[^\s:]{1,64}+:VALUE""",
        r"(?P<command>mysql|mariadb)\w{0,8}ARGUMENTS-p(?!-)VALUE",
        r"(?P<command>sshpass)ARGUMENTS-p(?:THEN)?VALUE",
        r"(?P<command>redis-cli)ARGUMENTS-a(?:THEN)VALUE",
        r"""(?P<command>smbclient)ARGUMENTS-u ?["']?[^\s%]{1,64}+%VALUE""",
        r"convertto-securestring (?:-\w{1,20} ){0,3}(?!-)VALUE",
        r"echo VALUE ?\| ?(?:sudo -s|chpasswd|\w{1,9} login)",
    ],
    _is_mixed: [
        r"PASSWORD(?:IS| is:? )VALUE",
        r"PASSWORD[ \t]{1,40}+VALUE(?:END)",  # a directive without "="
        r"auth(?:-pass \S{1,64}+ | \w{1,40}+:)VALUE(?:END)",
        r"\.(?:set_?|with_?)?(?:PASSWORD|api_?key|(?:app|client)_?secret)\(QUOTED\)",
        r"""(?:auth ?= ?|auth|\.login)\([\w"'@.-]{1,64}+, ?QUOTED\)""",
        r":(?:thin:\w{1,40}/([^\s@]{6,64}+)@|([^\s:@/]{6,64}+)@tcp\()",  # the addresses of Oracle, and of MySQL in Go
        r"identified by BARE",
        # Command lines
        r"-(?:PASSWORD|storepass|keypass|SECRET)THEN(?:VALUE)",
        r"(?P<command>login|mongo|sqlcmd|mosquitto_|ipmitool|zip)\w{0,8}ARGUMENTS-p(?:THEN)VALUE",
        r"(?P<command>ldap)\w{1,8}ARGUMENTS-w(?:THEN)VALUE",
        r"net use(?:r \S{1,64}+|(?: \S:| \*)? \\\S{1,200}+(?: /\S{1,80}+){0,3}) (?!/)VALUE",
        # Prose: 密码改成 X, 用 root/X 登录, 账号 admin/X
        r"CHINESE(?:[^\x00-\x7f，。、；]{0,6}+[ \t:=*|]{0,6}+){2}VALUE",
        r"用[：: ]{0,2}\w{2,30} ?/ ?BARE ?(?:登[录陆入]|连|进)",
        r"[账帐][号户][：: ]{0,2}\w{2,30} ?/ ?BARE",
    ],
    _is_token: [
        r"SECRET(?:IS)VALUE",
        r"""authorization[\]"':=, ]{1,8}(?:basic|token|bot|api-?key) ([\w.+/=:-]{12,500}+)""",
    ],
    _is_random: [
        r"KEY(?:IS)VALUE",
        r"KEY[ \t]{1,20}+VALUE(?:END| -)",
        r"bearer ([\w.~+/=-]{20,500}+)",
        r"""basic (?<=["']basic )LONG["']""",
        # Cookies: in a header, in a dictionary, in a Netscape file, and as a browser exports them
        r"""(?:cookies?["']?\]? ?[:= ,]|-b(?<= -b)) ?["']?(?:[^\s;]{1,80}+; ?){0,12}?[\w.-]{1,60}+=LONG""",
        r"""cookies?["']? ?[:=] ?\{[^{}]{0,300}?: ?["']LONG""",
        r"\t(?:true|false)\t\d{1,20}\t[^\t\n]{1,100}\tLONG",
        r'"value": ?"LONG"(?=[^{}]{0,200}"httponly")',
        r'"httponly"(?:(?!"httponly")[^{}]){0,300}"value": ?"LONG"',
        # Webhooks, and other addresses that are a key in themselves
        r"hook(?:s\.slack\.com/\w{1,12}|s\.zapier\.com|s|b2)?/([\w%.~+/=@-]{16,500}+)",
        r"[?&](?:sig|(?:access_)?token|key)=([\w%.~+-]{16,500}+)",
    ],
    _is_key: [  # Under nearly any name, a setting that is nothing but a few dozen bytes in base64
        r"""\n[ \t-]{0,40}+["']?(?![\w.-]{0,40}(?:id\b|hash|sha|sum|pub|cert|sig|nonce|data|key|token))[\w.-]{1,40}+"""
        r"""["']? ?[=:] ?["']?([a-z\d+/]{32,200}+={0,2})["']?[,;]?\r?$""",
    ],
}
_RULES = [(test, re.compile(_expanded(place), re.ASCII | re.MULTILINE)) for test in _PLACES for place in _PLACES[test]]


def has_secret_name(path: str) -> bool:
    """Whether the file is a secret by its name alone, as `.env` is."""
    return bool(_SECRET_FILE_NAME.search(path)) and not _EXAMPLE_FILE_NAME.search(path.lower())


def is_key_file(path: str, content: bytes) -> bool:
    """Whether this is a `.key` file that holds a key, and not a Keynote presentation, which is a zip archive."""
    return path.lower().endswith(".key") and not content.startswith(b"PK")


def _tokens(text: str) -> Iterator[str]:
    for pattern in _TOKENS:
        # Words with hyphens, such as a style named sk-circle-bounce-delay, have neither digits nor capitals.
        yield from (token for token in pattern.findall(text) if re.search("[A-Z0-9]", token) and _is_literal(token))


def _kubernetes_values(text: str) -> Iterator[str]:
    """Yields the data of each Secret, which is secret under any name."""
    for document in filter(_KUBERNETES_SECRET.search, text.split("\n---")):
        for _indent, data in _KUBERNETES_DATA.findall(document):
            yield from filter(_is_literal, _KUBERNETES_VALUE.findall(data))


def _values_by_place(text: str) -> Iterator[str]:
    lowered = text.encode().lower().decode()  # Bytes change only A to Z, so each place stays where it is.
    for test, pattern in _RULES:
        values = {
            text[slice(*match.span(match.lastindex or 0))]
            for match in pattern.finditer(lowered)
            if not _HARMLESS_NAME.search(lowered, match.start() - 12, match.start() + 5)
        }
        yield from filter(test, values)


def _as_text(content: bytes) -> str:
    """Returns the text of a file, or nothing for a binary one."""
    start = content[:_BINARY_TEST]
    # Windows PowerShell writes UTF-16 when its output is sent to a file.
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", errors="replace")
    if b"\0" in start:
        # Without a mark, the zeros of UTF-16 tell its byte order, and control characters tell a binary file.
        encoding = "utf-16-be" if start[::2].count(0) > start[1::2].count(0) else "utf-16-le"
        is_binary = re.search(r"[\x00-\x08]", start.decode(encoding, errors="replace"))
        return "" if is_binary else content.decode(encoding, errors="replace")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        # Chinese Windows writes GBK, and a log can mix it with UTF-8.
        return "\n".join(content.decode(encoding, errors="replace") for encoding in ("gb18030", "utf-8"))


def _secrets_in(content: bytes) -> set[str]:
    text = f"\n{_as_text(content)}\n"  # Some rules begin or end with a line break.
    return {*_tokens(text), *_PRIVATE_KEY.findall(text), *_kubernetes_values(text), *_values_by_place(text)}


def adds_secret(content: bytes, pushed_content: bytes = b"") -> bool:
    """Whether `content` holds a secret that the pushed version of the file does not hold already."""
    secrets = _secrets_in(content)
    return bool(secrets) and not secrets <= _secrets_in(pushed_content)
