"""Measure how many fake secrets an import redacts, and how many harmless look-alikes it changes.

The secrets are templates in their issuers' formats, so that no literal in this file looks like a key.
"""

import base64
import gzip
import json
import random
import re
import string
import textwrap
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from brain.formats.source import Notice, SourceSession
from brain.formats.transcript import Transcript
from brain.importers.files import find_files, is_document
from brain.importers.transcripts import read_path
from brain.progress import Progress, silent, track
from brain.text.decoding import decode
from brain.text.secrets import redact
from brain.text.secrets.private import without_user_patterns
from evals.scratch import scratch_memory

_ALPHANUMERIC = string.ascii_letters + string.digits
_ALPHABETS = {
    "a": _ALPHANUMERIC,
    "l": string.ascii_letters,
    "u": _ALPHANUMERIC + "-_",
    "b": _ALPHANUMERIC + "+/",
    "h": "0123456789abcdef",
    "d": string.digits,
    "c": string.ascii_uppercase + "234567",
    "n": string.ascii_lowercase + string.digits,
    "p": _ALPHANUMERIC + "!@#$%^&*()-_=+,.;:?",
}
_PART = re.compile(r"\{([a-z])(\d+)\}")
_WORDS = ("maple", "Otter", "winter", "Lantern", "river", "copper", "Falcon", "biscuit", "orbit", "Meadow")

_KEYS = {
    "Anthropic": ("sk-ant-api03-{u93}AA", "sk-ant-oat01-{u95}"),
    "OpenAI": ("sk-proj-{u74}T3BlbkFJ{u74}", "sk-{a20}T3BlbkFJ{a20}", "sk-svcacct-{u120}"),
    "GitHub": ("ghp_{a36}", "gho_{a36}", "ghs_{a36}", "github_pat_{a22}_{a59}"),
    "GitLab": ("glpat-{u20}", "glptt-{h40}", "glcbt-{a2}_{u20}", "GR1348941{u20}", "glpat-{u40}.01.{n9}"),
    "AWS key id": ("AKIA{c16}", "ASIA{c16}"),
    "Google": ("AIzaSy{u33}", "GOCSPX-{u28}", "ya29.a0{u160}", "1//0{u100}"),
    "Slack": (
        "xoxb-{d12}-{d13}-{a24}",
        "xoxp-{d12}-{d12}-{d13}-{h32}",
        "xoxe.xoxp-1-{a160}",
        "xoxc-{d12}-{h64}",
    ),
    "Stripe": ("sk_live_{a99}", "rk_live_{a24}", "whsec_{a32}"),
    "package registries": ("npm_{a36}", "pypi-AgEI{u150}", "rubygems_{h48}", "dckr_pat_{u27}", "hf_{l34}"),
    "model hosts": (
        "gsk_{a52}",
        "xai-{a80}",
        "pplx-{a48}",
        "r8_{a37}",
        "sk-or-v1-{h64}",
        "sk-{h32}",
        "ABSK{b120}",
    ),
    "messaging": ("SG.{u22}.{u43}", "{d10}:AA{u33}", "key-{h32}", "{h32}-us{d2}", "M{a23}.G{u5}.{u38}"),
    "cloud and hosting": (
        *("dop_v1_{h64}", "dapi{h32}", "hvs.{u90}", "{a3}8Q~{u34}", "fm2_{b120}", "pscale_tkn_{u43}"),
        *("{a14}.atlasv1.{a67}", "pul-{h40}", "HRKU-AA{u58}"),
    ),
    "other services": (
        *("shpat_{h32}", "lin_api_{a40}", "ntn_{d11}{a35}", "PMAK-{h24}-{h34}", "NRAK-{c27}", "glc_{b100}"),
        *("pat{a14}.{h64}", "ATATT3{u180}={h8}", "sntrys_{b120}_{b43}", "xkeysib-{h64}-{a16}", "sl.{u136}"),
    ),
}
_ANYWHERE: tuple[Callable[[str], str], ...] = (
    lambda value: value,
    lambda value: f"Here it is: {value}. Can you try again?",
    lambda value: f"I pasted `{value}` into the form",
    lambda value: f'client = Client("{value}")',
    lambda value: json.dumps({"output": f"loaded\n{value}\n"}),
    lambda value: f"2026-03-02T09:14:00Z WARN rejected [{value}] for tenant 7",
    lambda value: f"これを使って{value}ください",
    lambda value: f"| staging | {value} |",
    lambda value: f"\x1b[32m{value}\x1b[0m",
)
_ASSIGNMENTS = (
    *("{}={}", "export {}={}", '{}="{}"', "{}='{}'", "     7→{}={}", "+{}={}", "  - {}={}", "{}: {}"),
    *("docker run -e {}='{}' app", "ENV {}={}", '$env:{} = "{}"', 'os.environ["{}"] = "{}"'),
)
_TOKEN_NAMES = (
    *("AWS_SECRET_ACCESS_KEY", "JWT_SECRET", "TWILIO_AUTH_TOKEN", "DD_API_KEY", "SECRET_KEY_BASE", "APP_KEY"),
    *("CLOUDFLARE_API_TOKEN", "AZURE_OPENAI_KEY", "NEXTAUTH_SECRET", "AZURE_DEVOPS_PAT", "HASH_SALT"),
)
_PASSWORD_NAMES = ("DB_PASSWORD", "PGPASSWORD", "SMTP_PASS", "MYSQL_PWD", "REDIS_PASSWORD", "ADMIN_PW")
_OPAQUE = ("{h32}", "{h64}", "{a32}", "{b40}", "{u40}", "{b43}=")
_TOKEN_PLACES = (
    *("Authorization: Bearer {}", "curl -H 'X-Api-Key: {}' https://api.example", '{{"access_token": "{}"}}'),
    *("client_secret: {}", "deploy --token {} --force", "PRIVATE-TOKEN: {}", "<apiKey>{}</apiKey>"),
    *("aws_secret_access_key = {}", "//registry.example/:_authToken={}", "Set-Cookie: session={}; HttpOnly"),
    "aws configure set aws_secret_access_key {}",
)
_ADDRESSES = (
    *("postgresql://app:{}@db.example:5432/shop", "mongodb+srv://app:{}@c0.example/?w=majority"),
    *("redis://:{}@cache.example:6379", "amqps://app:{}@mq.example/v", "https://ci:{}@git.example/a.git"),
    "jdbc:mysql://db.example/shop?user=app&password={}",
    "Server=db.example;Database=shop;User Id=sa;Password={};Encrypt=true",
    "host=db.example dbname=shop user=app password={} sslmode=require",
    *("app:{}@tcp(db.example:3306)/shop", "jdbc:oracle:thin:app/{}@db.example:1521/shop"),
)
_SIGNED = (
    ("AccountName=shop;AccountKey={};EndpointSuffix=example", "{b86}=="),
    ("Endpoint=sb://bus.example/;SharedAccessKeyName=root;SharedAccessKey={}", "{b43}="),
    ("https://shop.example/a?sv=2024-11-04&sp=r&sig={}", "{a43}%3D"),
    ("https://shop.example/a?X-Amz-Expires=600&X-Amz-Signature={}", "{h64}"),
)

_LEAK_CHARACTERS = 8
"""A secret has leaked if this many consecutive characters of it are stored."""


class Sample(NamedTuple):
    kind: str
    text: str
    value: str
    """The part that must be redacted or, in a harmless sample, preserved."""


def _fill(template: str, rng: random.Random) -> str:
    return _PART.sub(lambda part: "".join(rng.choices(_ALPHABETS[part[1]], k=int(part[2]))), template)


def _password(rng: random.Random) -> str:
    chosen = f"{rng.choice(_WORDS)}{rng.choice(_WORDS)}{rng.randrange(10, 9999)}{rng.choice(('', '!', '#'))}"
    return rng.choice((chosen, _fill("{a16}", rng), _fill("{p20}", rng)))


def _jwt(rng: random.Random) -> str:
    parts = (json.dumps({"alg": "HS256"}).encode(), json.dumps({"sub": _fill("{h12}", rng)}).encode())
    return ".".join(
        base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (*parts, rng.randbytes(32))
    )


def _private_key(rng: random.Random) -> Sample:
    label = rng.choice(("RSA ", "EC ", "OPENSSH ", "ENCRYPTED ", "")) + "PRIVATE KEY"
    body = base64.b64encode(rng.randbytes(rng.choice((48, 121, 399, 1191)))).decode()
    lines = textwrap.wrap(body, 70 if "SSH" in label else 64)
    block = "\n".join((f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"))
    putty = ("PuTTY-User-Key-File-3: ssh-rsa", f"Private-Lines: {len(lines)}", *lines, "Private-MAC: 00")
    forms = (
        block,
        json.dumps({"type": "service_account", "private_key": block}),
        f"tls:\n  pem: |\n{textwrap.indent(block, '    ')}",
        "\n".join(f"{number:6}\t{line}" for number, line in enumerate(block.split("\n"), 1)),
        block.replace("\n", " "),
        block.rpartition("\n")[0],
        "\n".join(putty),
    )
    wrapped = base64.b64encode(block.encode()).decode()
    if rng.randrange(len(forms) + 1) == 0:
        return Sample("private keys", f"data:\n  tls.key: {wrapped}", wrapped[60:])
    return Sample("private keys", rng.choice(forms), body)


def secret_samples(rng: random.Random) -> Iterator[Sample]:
    """Yield one secret of each kind."""
    for vendor, forms in _KEYS.items():
        value = _fill(rng.choice(forms), rng)
        # The part of a Telegram token before the colon is the bot's number, which is public.
        yield Sample(f"key: {vendor}", rng.choice(_ANYWHERE)(value), value.rpartition(":")[2])
    yield Sample("JSON web tokens", rng.choice(_ANYWHERE)(value := _jwt(rng)), value)
    yield _private_key(rng)
    value = _fill(rng.choice(_OPAQUE), rng)
    yield Sample("tokens in headers, flags and files", rng.choice(_TOKEN_PLACES).format(value), value)
    yield Sample(".env tokens", rng.choice(_ASSIGNMENTS).format(rng.choice(_TOKEN_NAMES), value), value)
    yield Sample("tokens with no prefix or name", rng.choice(_ANYWHERE)(value), value)
    value = _password(rng)
    yield Sample(".env passwords", rng.choice(_ASSIGNMENTS).format(rng.choice(_PASSWORD_NAMES), value), value)
    value = quote(value, safe="")
    yield Sample("connection strings", rng.choice(_ADDRESSES).format(value), value)
    place, form = rng.choice(_SIGNED)
    yield Sample("account keys and signed addresses", place.format(value := _fill(form, rng)), value)


def harmless_samples(rng: random.Random) -> Iterator[Sample]:
    """Yield harmless samples of each kind, often next to a word that suggests a secret."""
    digest = _fill(rng.choice(("{h7}", "{h32}", "{h40}", "{h64}")), rng)
    places = (
        *("commit {}", "image@sha256:{}", "{}  auth.tar.gz", "GIT_SHA={}", "cache key: {}", 'ETag: "{}"'),
        *("{} Fix token refresh", "CACHE_KEY={}", "https://git.example/auth/commit/{}"),
    )
    yield Sample("hashes", rng.choice(places).format(digest), digest)
    yield Sample("hashes", rng.choice(_ANYWHERE)(digest), digest)
    value = _fill("{b86}==", rng)
    yield Sample("hashes", f'"integrity": "sha512-{value}"', value)
    value = str(uuid.UUID(int=rng.getrandbits(128), version=4))
    named = ('{{"session_id": "{}"}}', "TENANT_ID={}", "Idempotency-Key: {}", "/keys/{}", '{{"key": "{}"}}')
    yield Sample("UUIDs", rng.choice(named).format(value), value)
    yield Sample("UUIDs", rng.choice(_ANYWHERE)(value), value)
    ordinary = (
        *("MAX_TOKENS=4096", "PASSWORD_MIN_LENGTH=12", "API_KEY=${API_KEY}", "API_KEY=<your key>"),
        *("password = getpass()", "token = lexer.next_token()", "The secret is to salt the water."),
        *("My password is too short, it says.", "TOKEN_URL=https://auth.example/token", "key: value"),
        *("password: ${{ secrets.DB_PASSWORD }}", "SSH_KEY=~/.ssh/id_ed25519", "def login(password: str):"),
        *(
            "postgres://db.example:5432/shop",
            "git@git.example:team/shop.git",
            "USE_AUTH=true",
            "PWD=/srv/app",
        ),
    )
    yield Sample("code, settings and prose", value := rng.choice(ordinary), value)


@dataclass(frozen=True, slots=True)
class Share:
    kind: str
    count: int
    of: int
    share: float


@dataclass(frozen=True, slots=True)
class Report:
    removed: tuple[Share, ...]
    changed: tuple[Share, ...]
    """The harmless samples, and the texts of each real file or folder, that redaction altered."""


def measure(samples: int, seed: int, real: Sequence[Path] = (), progress: Progress = silent) -> Report:
    """Import `samples` of each kind. The user's own patterns are ignored, so that figures are comparable."""
    rng = random.Random(seed)
    secrets = [sample for _ in range(samples) for sample in secret_samples(rng)]
    harmless = [sample for _ in range(samples) for sample in harmless_samples(rng)]
    with without_user_patterns():
        removed = _shares((sample.kind, not leaks(sample, text)) for sample, text in import_samples(secrets))
        changed = _shares((sample.kind, "[redacted:" in text) for sample, text in import_samples(harmless))
        for path in track(real, "Reading real text", progress):
            changed += _shares((path.name, redact(text) != text) for text in set(texts_in(path)))
    return Report(removed, changed)


def import_samples(samples: Sequence[Sample]) -> list[tuple[Sample, str]]:
    """Import the samples, and pair each with the text of its stored turn."""
    roles = ("user", "assistant", "tool")
    messages = [{"role": roles[n % len(roles)], "content": sample.text} for n, sample in enumerate(samples)]
    with scratch_memory([{"id": "samples", "messages": messages}]) as memory:
        (file,) = memory.path.glob("sessions/**/transcript.md")
        turns = Transcript.parse(file.read_bytes()).session.turns
    return list(zip(samples, (turn.text for turn in turns), strict=True))


def leaks(sample: Sample, stored: str) -> bool:
    value = sample.value
    return any(
        value[at : at + _LEAK_CHARACTERS] in stored for at in range(max(1, len(value) - _LEAK_CHARACTERS + 1))
    )


def _shares(outcomes: Iterable[tuple[str, bool]]) -> tuple[Share, ...]:
    counts = Counter(outcomes)
    totals = {kind: counts[kind, True] + counts[kind, False] for kind, _ in counts}
    return tuple(
        Share(kind, counts[kind, True], total, round(counts[kind, True] / total, 5))
        for kind, total in totals.items()
    )


def texts_in(path: Path) -> Iterator[str]:
    """Yield messages and documents and, from JSON in an unknown format, every string with a space."""
    for file in find_files([path]):
        if isinstance(file, Notice):
            continue
        if is_document(file):
            yield decode(file.read_bytes())
        elif file.name.endswith(".json.gz"):
            yield from _strings(json.loads(gzip.decompress(file.read_bytes())))
        elif sessions := [item for item in read_path(file) if isinstance(item, SourceSession)]:
            yield from (message.text for session in sessions for message in session.messages)
        elif file.suffix == ".json":
            yield from _strings(json.loads(file.read_bytes()))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str) and " " in value:
        yield value
