"""What keys, tokens and passwords look like in a text.

Every pattern starts at a literal or a word's start and never rescans, so the work is linear. Its
groups hold the context that comes before the secret.
"""

import re

# A key may be cut short, so its end is not required. Prose after a mere mention of one stays.
PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?>(?:(?>(?:\s|\\{1,4}[nr]|[\"',+>#]|\d{1,6}[:\t]){1,40})"
    r"(?:[A-Za-z0-9+/=]{16,}+|[A-Za-z0-9+/=]++(?=[\r\n]|\\{1,4}[nr]| ?-----END|\Z)"
    r"|(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{0,100}+)|[A-Za-z0-9+/=]{16,}+)*)"
    r"(?:(?>(?:\s|\\{1,4}[nr]){0,40})-----END [A-Z ]{0,50}-----)?"
)
# A word also starts after an escaped newline or tab, as it does inside JSON arguments.
_WORD_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"
TOKEN = re.compile(
    r"(?=[AdeGghlnprsStwxy])" + _WORD_START + r"(?:"
    r"(?:sk|rk|pk)[-_][\w-]{16,}"
    r"|(?:gh[pousr]_|github_pat_|glpat-|hf_|gsk_|xai-|nvapi-|npm_|pypi-|xox[a-z]-|xapp-|pplx-"
    r"|tvly-|tskey-|dop_v1_|dckr_pat_|shpat_|whsec_|sbp_|lin_api_|GOCSPX-|AGE-SECRET-KEY-|ATATT)"
    r"[\w-]{16,}|(?:ya29|hvs)\.[\w-]{20,}"
    r"|A[KS]IA[A-Z0-9]{16}"
    r"|AIza[\w-]{30,}"
    r"|(?:eyJ|SG\.)[\w-]{8,}+\.[\w.-]{8,}"
    r")",
    re.ASCII,
)
BEARER = re.compile(
    r"((?:[Bb]earer|BEARER) +(?=[\w.~+/=-]{0,64}[\d_.=-]\w|\w{20})"
    r"|[Aa]uthorization[\\\"']{0,3}: ?[\\\"']{0,3}(?:[Bb]earer|[Bb]asic|[Tt]oken) +)[\w.~+/=-]{6,}"
)
ASSIGNED = re.compile(
    r"(?=[acdelmprstu_])((?:(?-i:_KEY)|token|secret|pass(?:word|wd|wort|phrase)|(?<=;)pwd"
    r"|(?:api|access|secret|private|account|client|encryption|license|master|signing|subscription)"
    r"[_-]?key(?:-data)?|(?:admin|database|db|mail|mysql|redis|root|smtp|user)_(?:pass|pwd))"
    r"[\\\"']{0,3}[ \t]{0,40}+(?:=>|:=|=(?!=)|:)[ \t]{0,40}+)"
    r"(?:(\\?[\"'])[^\"'\\\n]{4,}"
    # A call or a subscript is code that fetches the secret, and not the secret.
    r"|(?![\w.]{0,64}+[(\[{](?:[^\n)\]}]{0,100}+[)\]}]|\n))[^\s\"'\\,;)\]}]{6,}+)",
    re.IGNORECASE,
)
# Where a program or a file format takes one, with no `=` after a telling name.
PASSED = re.compile(
    r"(?=[-<acCdhiIlmswW])"
    r"(--(?:password|token|api-key|secret) [\"']?(?=[^\s\d]{0,40}\d)|sshpass -p ?[\"']?"
    r"|mysql(?:(?!mysql)[^\n|;]){0,200}? -p[\"']?"
    r"|curl (?:(?!curl )[^\n|;]){0,200}?(?:-u|--user) [\"']?[\w.@-]{1,64}:"
    r"|login \S{1,64} password (?=\S++(?![^\n]))|(?i:identified by|with password) '"
    r"|<(?i:password|secret|api_?key)>|auth[\\\"]{0,2}: ?\\?\"(?=[A-Za-z0-9+/]{16})"
    r"|[Cc]ookie: (?:(?!ookie: ).){0,200}?(?i:sess|sid|auth)\w{0,20}=(?=[\w%.-]{16})"
    r"|hooks\.slack\.com/services/|discord\.com/api/webhooks/)[^\s\"'\\<;]{6,}+"
)
URL_PASSWORD = re.compile(r"(://[^\s:/@]*+:)(?!\d{1,5}/)[^\s\"'<>]{1,200}(?=@)")
EMAIL = re.compile(r"(?<![\w.%+-])[\w.%+-]++@[\w-]++(?:\.[\w-]++)*\.[^\W\d_]{2,}")
SAID = re.compile(r"((?i:passw(?:or)?d|api key|token) is:? [\"']?(?=[^\s\d]{0,40}\d))[^\s\"']{6,}")

# Each match of a pattern but `PRIVATE_KEY` stands on one line, and holds one of these cues, or a
# word of 19 characters.
CUES = (
    *(b"key", b"token", b"secret", b"passw", b"passph", b"_pass", b"pwd", b"bearer", b"auth", b"@"),
    *(b"eyj", b"sg.", b"sshpass", b"mysql", b"curl ", b"identified by", b"cookie: ", b"hooks"),
)
