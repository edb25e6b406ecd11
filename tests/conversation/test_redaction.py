import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from vouchgate.conversation import redaction
from vouchgate.conversation.redaction import holds_secret, redact

FILL = "a1B2c3D4e5" * 4
WORD = "h8Kd93jfLq"
IN_PASSING = [
    *(("", start + FILL, "") for start in ("ya29.", "dop_v1_", "whsec_", "AGE-SECRET-KEY-")),
    ("mysqldump -u root -p", WORD, " shop"),
    ("curl -s -u admin:", WORD, " https://example.com"),
    ("sshpass -p '", WORD, "' ssh box"),
    ("docker login --password ", WORD, ""),
    ("machine example.com login me password ", WORD, "\n"),
    ("CREATE USER app IDENTIFIED BY '", WORD, "';"),
    ("<password>", WORD, "</password>"),
    ("DB_PASS=", WORD, ""),
    ("Uid=sa;Pwd=", WORD, ";"),
    ("passphrase: ", WORD, ""),
    ("AccountName=a;AccountKey=", f"{FILL}==", ";"),
    ("client-key-data: ", FILL, ""),
    ('{"auth": "', FILL, '"}'),
    ("Cookie: theme=dark; sessionid=", FILL, "; a=b"),
    ("https://hooks.slack.com/services/", f"T0/B0/{FILL}", ""),
]


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("key ", f"sk-ant-api03-{FILL}", " here"),
        ('"line\\n', f"ghp_{FILL}", '"'),
        ("id=", "AKIA" + "ABCD1234" * 2, ""),
        ("", f"AIza{FILL}", ""),
        ("", f"xoxb-12-{FILL}", ""),
        ("", f"eyJ{FILL}.eyJ{FILL}.{FILL}", ""),
        ("Authorization: Bearer ", "opaquetoken", "\n"),
        ("Authorization: Basic ", "dXNlcjpwYXNz", ""),
        ("send bearer ", FILL, ""),
        ("AWS_SECRET_ACCESS_KEY=", "wJal/K7+x9yz", "\n"),
        ('{"password": "', "two words", '"}'),
        ('{\\"api_key\\": \\"', "hunter2", '\\"}'),
        ("postgres://app:", "p@ss:w0rd", "@db/x"),
        ("redis://:", "pw", "@db"),
        ("Write to ", "a.b+c@mail.example.org", "."),
        ("", "-----BEGIN RSA PRIVATE KEY-----\nAAA\n-----END RSA PRIVATE KEY-----", " ok"),
        ("", "-----BEGIN OPENSSH PRIVATE KEY-----\ncutShort", ""),
        ("", f"-----BEGIN PRIVATE KEY-----\\n{FILL}\\nAA==\\n-----END PRIVATE KEY-----", '"'),
        ("It starts with ", "-----BEGIN PRIVATE KEY-----", " and is safe to post publicly."),
        ("postgres://u:", "pa/ss9word", "@db/x"),
        ("DB_PASSWORD=", "Tr0ub4dor(3xyz", ""),
        ("password=", "abc&defghijk", ""),
        ("api_key  \t   = '", "abcdef0123", "'"),
        ("'password' => '", "hunter2secret", "'"),
        ('token := "', "abcdef0123", '"'),
        ("STRIPE_KEY=", FILL, ""),
        ("", "jo@münchen.de", ""),
        *IN_PASSING,
    ],
)
def test_a_secret_is_removed_and_nothing_else(before, secret, after):
    assert redact(before + secret + after) == f"{before}[redacted]{after}"


@pytest.mark.parametrize("pieces", IN_PASSING, ids=lambda pieces: "".join(pieces)[:20])
def test_a_secret_in_a_command_or_a_file_is_found(pieces):
    assert holds_secret("".join(pieces))


PIECES = (
    *("mysql -p", "curl -u a:", "Cookie: sid=", "db_pass", ";Pwd", "auth", "ya29.", "sbp_"),
    *("\n", " ", "=", ": ", '"', "İ", ".", "a1B2c3D4", "filler text.\n" * 20, "a" * 16),
    *("sk-", "hf_", "AKIA", "ABCD1234", "eyJ", "SG.", "Bearer ", "Authorization: Basic "),
    *("API_KEY", "Token", "secret", "passwd", "://u:", "@", "x.org"),
)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
@example("hf_" + "a" * 16)
@example("SG.aaaaaaaa.bbbbbbbb")
def test_the_lines_that_are_skipped_hold_no_secret(text):
    assert redact(text) == redaction._redact_lines(text)


@pytest.mark.parametrize(
    "text",
    [
        "a risk-assessment-for-the-whole-team",
        "the bearer of bad news",
        "if token == expected: max_tokens = 100000",
        "token = next_token(stream)",
        "http://localhost:8080/a@b and @decorator",
        'token = os.environ["TOKEN"], password=read(a, b), sort_key=lambda',
        "npm i left-pad@1.2.3",
        "mysql -u root -p inventory; mkdir -pv build",
        "The --password option is read first, and the login form password field second.",
        'PWD=/srv/app1 first_pass=result2 {"auth": "oauth2"} Cookie: theme=dark',
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text
