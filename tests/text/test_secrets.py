import re
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from brain.text.secrets import Secret, find_secrets, redact

# Every key is made up, and assembled here so that no scanner takes this file for a leak.
NOISE = "q7Zt" + "R2mX" + "9bLw" + "4KcV"
WORD = "plum" + "42" + "tree"
LINE = NOISE * 4
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))

KEYS = [
    ("sk-" + "ant-api03-" + NOISE * 3, "anthropic-key"),
    ("sk-" + "proj-" + NOISE + "_" + NOISE, "openai-key"),
    ("sk-" + NOISE * 3, "openai-key"),
    ("ghp" + "_" + NOISE * 2 + "abcd", "github-token"),
    ("github" + "_pat_" + NOISE + "_" + NOISE, "github-token"),
    ("glpat" + "-" + NOISE + "abcd", "gitlab-token"),
    ("AK" + "IA" + NOISE.upper(), "aws-key"),
    ("AI" + "za" + NOISE * 2 + "a-b", "google-key"),
    ("xox" + "b-1234567890-" + NOISE, "slack-token"),
    ("sk_" + "live_" + NOISE, "stripe-key"),
    ("hf" + "_" + NOISE * 2, "huggingface-token"),
    ("npm" + "_" + NOISE * 2, "npm-token"),
    ("SG" + "." + NOISE + "." + NOISE * 2, "sendgrid-key"),
    ("gsk" + "_" + NOISE * 3, "api-key"),
    ("ey" + "J" + NOISE + ".ey" + "J" + NOISE + "." + NOISE, "jwt"),
    (f"{BEGIN}\n{LINE}\n{LINE}\nab==\n{END}", "private-key"),
    (f"{BEGIN}\\n{LINE}\\nab==\\n{END}", "private-key"),
    (f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00\n\n{LINE}\n{END}", "private-key"),
    (f"{BEGIN}\n     2→{LINE}\n     3→{LINE}", "private-key"),
    (f"{LINE}\n{LINE}\nab==\n{END}", "private-key"),
]
IN_CONTEXT = [
    ("postgres://app:@@@db.example/shop", WORD),
    ("redis://:@@@cache.example", "p@ss" + WORD),
    ("https://@@@git.example/a/b", NOISE * 2),
    ("Server=db;Uid=sa;Pwd=@@;Encrypt=yes", "plumtree"),
    ("GET /v1?api_key=@@&page=2", NOISE),
    ("-H 'Authorization: Bearer @@' -v", NOISE),
    ('{"Authorization": "Basic @@"}', "cGx1" + "bTp0cmVl=="),
    ("Cookie: @@\nHost: a", "sid=" + NOISE),
    ("DB_PASSWORD=@@\nDEBUG=1", "plumtree"),
    ("export STRIPE_SECRET='@@'", "plumtree"),
    ("MAPS_KEY=@@", NOISE),
    ("AWS_SECRET_ACCESS_KEY=@@", "/" + NOISE),
    ("DB_PASSWORD='@@'", "$" + WORD),
    ("CI_TOKEN=@@", "3f2b8c1e-9a4d-4e6f-8b7a-1c2d3e4f5a6b"),
    ("aws_secret_access_key = @@", NOISE + "/" + NOISE),
    ('{"password": "@@", "user": "ann"}', "my plum tree"),
    ('{\\"apiKey\\": \\"@@\\"}', NOISE),
    ('os.environ["API_TOKEN"] = "@@"', NOISE),
    ("db:\n  password: @@\n  port: 5432", "plumtree"),
    ("x-api-key: @@", NOISE),
    ("<password>@@</password>", "plumtree"),
    ("**Password:** @@", WORD),
    ("login --password @@ --verbose", "plumtree"),
    ("deploy --token=@@", NOISE),
    ("curl -s -u ann:@@ localhost", "plumtree"),
    ("mysql -u root -p@@ shop", "plumtree"),
    ("My password is @@.", "plumtree"),
    ("my password is still @@, sadly", "Plum&" + WORD),
    ("The password for the staging box is @@", WORD),
    ("I changed the wifi password to '@@'", "plum tree"),
    ("İİ my API key is @@", NOISE),
]
HARMLESS = [
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "id: 3f2b8c1e-9a4d-4e6f-8b7a-1c2d3e4f5a6b",
    "token = get_token()",
    "token = s3_client.session_token",
    "password = sha256(raw)",
    "connect(password=password, token=self.token)",
    "max_tokens=100, input_tokens: 12345678",
    "password: string;",
    "password: hashedPassword,",
    'api_key = os.environ["API_KEY"]',
    "API_KEY=your-key-here",
    "PASSWORD=${DB_PASSWORD} TOKEN=<token> SECRET=******",
    "Authorization: Bearer $TOKEN",
    "postgres://user:password@localhost:5432/db and http://localhost:3000/@vite/client",
    "ssh://git@git.example:22/a/b",
    "PWD=/home/ann DB_PASSWORD=/run/secrets/db S3_SECRET=$S3_SECRET",
    '{"key": "a1b2c3d4e5", "next_page_token": "a1b2c3d4e5"}',
    "My password is stored in 1Password, and the password is too short.",
    "The secret is patience. The key: practice. A token of thanks. PASS: test_v2_login",
    "Use the task-management-system-for-everyone and sk-learn.",
    f"The file starts with {BEGIN} and is PEM.",
    "mysql -u root -p shop",
    "socks5://<user>:<password>@proxy, or the --password option",
]


@pytest.mark.parametrize(("key", "kind"), KEYS, ids=[kind for _, kind in KEYS])
def test_a_key_is_known_by_its_shape(key, kind):
    assert redact(f"Use ({key}) now.") == f"Use ([redacted:{kind}]) now."
    assert find_secrets(f"é {key}") == [Secret(2, 2 + len(key), kind)]


@pytest.mark.parametrize(("frame", "value"), IN_CONTEXT, ids=[frame for frame, _ in IN_CONTEXT])
def test_only_the_value_is_redacted(frame, value):
    text = frame.replace("@@", value, 1)
    [secret] = find_secrets(text)
    assert redact(text) == frame.replace("@@", f"[redacted:{secret.kind}]", 1)


@pytest.mark.parametrize("frame", ["DB_PASSWORD={}", '"password": "{}"', "my password is {}"])
def test_a_password_that_only_starts_like_a_placeholder_is_redacted(frame):
    for start, end in (("Example", "@2024"), ("yourDog", "#4life"), ("Dummy", "77!x"), ("Replace", "Me9$")):
        assert redact(frame.format(start + end)) == frame.format("[redacted:password]")
        assert_stays_redacted(frame.format(start + end))
    for placeholder in ("your-password-1", "example123", "YOUR_DB2_PASSWORD", "your-user1@example.com"):
        assert find_secrets(frame.format(placeholder)) == []


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


EXAMPLES = (
    [key for key, _ in KEYS] + [frame.replace("@@", value, 1) for frame, value in IN_CONTEXT] + HARMLESS
)
PIECES = [
    *(
        "password",
        "my password is ",
        "TOKEN",
        "secret",
        "api_key",
        "--password ",
        "Authorization: ",
        "Bearer ",
    ),
    *("=", ": ", " = ", " ", "\n", '"', "'", "\\", "://", ":", "@", ".", "_", "(", "[", "]", "&", "$", "-"),
    *(NOISE, WORD, "get", "string", "still ", "plum", "7", "[redacted:token]", BEGIN, END, LINE),
]


def assert_stays_redacted(text):
    redacted = redact(text)
    assert redact(redacted) == redacted
    for end in range(len(redacted) + 1):
        for mark in ("", "…", "\n[clipped]", " [… 12 more]"):
            assert find_secrets(redacted[:end] + mark) == [], redacted[:end] + mark


def test_no_example_has_a_secret_after_redaction_and_clipping():
    for text in EXAMPLES:
        assert_stays_redacted(text)


@settings(max_examples=45)
@example(['my password is "password'])
@given(st.lists(st.sampled_from(PIECES) | st.sampled_from(EXAMPLES) | st.text(max_size=3), max_size=8))
def test_no_text_has_a_secret_after_redaction_and_clipping(pieces):
    assert_stays_redacted("".join(pieces))


@pytest.mark.parametrize(
    "text", [r"password=\[redacted:password\]", "password: &#34;[redacted:password]&#34;"]
)
def test_a_placeholder_escaped_for_markdown_is_no_secret(text):
    assert find_secrets(text) == []


FILLERS = {
    "‹p›": "Plum" + "#42tree",
    "‹w›": "plumtree",
    "‹t›": NOISE + "x3Rd",
    "‹h›": "3f2b8c1e9a4d" * 3,
    "‹m›": "PlumTree77",
    "‹s›": "plum-tree-meadow",
}
FORMS = [
    line.replace("⏎", "\n")
    for line in Path(__file__).with_name("secret_forms.txt").read_text(encoding="utf-8").splitlines()
    if not line.startswith("# ")
]


@pytest.mark.parametrize("form", FORMS)
def test_a_value_next_to_its_name_is_redacted_and_a_look_alike_stays(form):
    text = re.sub("‹.›", lambda mark: FILLERS[mark[0]], form)
    assert re.sub(r"\[redacted:[a-z-]+\]", "‹›", redact(text)) == re.sub("‹.›", "‹›", form)
    assert_stays_redacted(text)


@pytest.mark.parametrize("before", [".", "\\n", "\\r", "\\t", "%3D", "%20"])
def test_the_shortest_token_is_found_after_an_escape(before):
    token = "eyJ" + "abcdefgh.abc.d"
    assert redact(f"see{before}{token}...") == f"see{before}[redacted:jwt]..."
