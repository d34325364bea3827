"""Find secrets by their own format: vendors' API keys, JSON web tokens and private key blocks."""

import re
import string
from collections.abc import Iterator
from functools import cache

from brain.text.secrets.values import Secret

# The start of each kind of key, with % for a letter or digit. The secret runs to the end of the word.
_VENDORS = {
    "anthropic-key": r"sk-ant-(?!your)[\w-]{16}",
    "openai-key": r"sk-(?:proj|svcacct|admin|None)-(?!your)[\w-]{16}|sk-%{20}",
    "github-token": r"gh[pousr]_%{20}|github_pat_\w{20}",
    "gitlab-token": (
        r"(?:gl(?:pat|dt|rt|ptt|oas|cbt|ft|imt|agent|soat)-|GR1348941)[\w-]{20,}+(?:\.\w\w\.\w+)?"
    ),
    "aws-key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
    "google-key": r"AIza[\w-]{30}|GOCSPX-[\w-]{20}|ya29\.[\w-]{20}[\w.-]*",
    "slack-token": r"xox[abceoprs]-\d[\w-]{14}|xapp-\d-[\w-]{14}",
    "stripe-key": r"[sr]k_(?:live|test)_%{12}|whsec_%{20}",
    "huggingface-token": r"hf_%{30}",
    "npm-token": r"npm_%{30}",
    "pypi-token": r"pypi-Ag[\w-]{30}",
    "sendgrid-key": r"SG\.[\w-]{16,32}\.[\w-]{16}",
    "telegram-token": r"AA(?<=\d{8}:AA)[\w-]{32}",
    "age-key": r"AGE-SECRET-KEY-1%{30}",
    "jwt": r"eyJ(?<![_-]eyJ)[\w-]{8,2000}+\.[\w-]{3,}+\.[\w.-]*[\w-]|eyJ[\w-]{8,200}+\.eyJ[\w-]{8}[\w.-]*",
    "api-key": (
        r"(?:gsk_|xai-|pplx-|r8_|sk_|sbp_|ntn_|secret_|lin_api_|do[opr]_v1_|shp(?:at|ca|pa|ss)_|fw_|csk-"
        r"|sk-or-v1-|lsv2_(?:pt|sk)_|dp\.(?:pt|st|sa)\.|glsa_|nfp_|phx_)%{30}"
        r"|(?:dckr_pat_|nvapi-|hv[sb]\.|sntry[su]_|ATATT3|sq0(?:atp|csp)-|tvly-|tskey-|sb_secret_|figd_|PMAK-"
        r"|pcsk_|sk-lf-)[\w-]{24}|(?:dapi|SK|key-)[0-9a-f]{32}"
        r"|(?:pscale_(?:tkn|pw|oauth)_|HRKU-|NRAK-|xkeysib-|xsmtpsib-)[\w-]{24}|(?:rubygems_|pul-)[0-9a-f]{40}"
        r"|pat%{14}\.[0-9a-f]{32}|%{14}\.atlasv1\.%{30}|sl\.(?:u\.)?[\w-]{100}|[0-9a-f]{32}-us\d"
        r"|[MNO]%{23,25}\.[\w-]{6}\.(?=[a-z_-]{0,26}[A-Z0-9])[\w-]{27}"
    ),
}
# These keys contain characters that end a word, so each is found from its own literal prefix.
_BASE64 = r"[A-Za-z0-9+/_-]{40,}=*"
_PREFIXED_KEYS = (
    *((cue, _BASE64, "api-key") for cue in ("ABSK", "fm2_", "glc_", "sntrys_")),
    ("ATATT3", r"[\w=-]{40,}", "api-key"),
    ("1//0", r"[\w-]{40,}", "google-key"),
    ("Q~", r"(?<=\w[78]Q~)[\w~.-]{30,}", "azure-key"),
    # A PEM block encoded in base64 again, as Kubernetes stores it. Its label shows whether it is a key.
    ("LS0tLS1CRUdJTi", r"\w{0,20}?(?:QUklWQVRF|BSSVZBVEU|UFJJVkFURS)[A-Za-z0-9+/]{40,}=*", "private-key"),
    ("Private-Lines: ", r"\d{1,3}(?:(?:\s|\\[nr]){1,9}[A-Za-z0-9+/=]{4,}+)+", "private-key"),
)
SHAPE_CUES = [cue for cue, _, _ in _PREFIXED_KEYS]
_WITHIN_A_WORD = re.compile(r"(?<=[A-Za-z0-9+/])(?<!\\[nrt])")
_SHORTEST_KEY_MASK = b"x" * 20
_WORD_BYTES = (string.ascii_letters + string.digits + "_.-").encode()
_WORD_MASK = bytes(ord("x" if byte in _WORD_BYTES else " ") for byte in range(256))

_KEY_EDGE = re.compile(r"-----(BEGIN|END) (?:[A-Z0-9]{1,12} ){0,3}PRIVATE KEY(?: BLOCK)?-----")
_KEY_OPENING = re.compile(
    r"(?:(?!-----).){0,160}?[A-Za-z0-9+/]{40}|[\s\\nr]{1,8}[A-Za-z0-9+/]{12}", re.DOTALL
)
# What may separate a key's lines: real or escaped line ends, quotes, and a viewer's line numbers.
_GAP = r"""(?:\\+[nr]|[\s"'>+,→|]|\d{1,6}(?=[→\t:|]):?){1,40}+"""
_KEY_LINES = re.compile(rf"[A-Za-z0-9+/=]*(?:{_GAP}[A-Za-z0-9+/=]{{16,}})*(?:(?:\n|\\n)[A-Za-z0-9+/=]+$)?")
_KEY_TAIL = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60,}+(?:\s|\\n)[A-Za-z0-9+/=\s\\]*+")
_LONGEST_KEY = 16_000


def find_by_shape(text: str, folded: bytes, cues: set[str]) -> list[Secret]:
    """`folded` is the text in lower-case ASCII, one byte for each character."""
    mask = folded.translate(_WORD_MASK)
    prefixed = [
        span
        for cue, rest, kind in _PREFIXED_KEYS
        if cue in cues and cue in text
        for span in _from_cue(text, cue, rest, kind)
    ]
    if mask.find(_SHORTEST_KEY_MASK) < 0 and "-----" not in text:
        return prefixed
    return [*_vendor_keys(text, mask), *_private_keys(text), *prefixed]


def _from_cue(text: str, cue: str, rest: str, kind: str) -> Iterator[Secret]:
    for match in re.finditer(cue + rest, text, re.ASCII):
        # A cue inside a word is a coincidence, common in base64. Azure's cue comes four characters into its
        # key.
        start = max(0, match.start() - 4) if kind == "azure-key" else match.start()
        if not _WITHIN_A_WORD.match(text, start):
            yield Secret(start, match.end(), kind)


@cache
def _vendor_pattern() -> re.Pattern[str]:
    kinds = "|".join(f"({pattern})" for pattern in _VENDORS.values()).replace("%", "[A-Za-z0-9]")
    # A key starts a word, or follows an escape such as \n or %3D.
    start = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
    # This only saves time: it rules out most places at once. The shortest match is a JSON web token.
    quick = r"(?<![a-mo-qsu-zG-Z])(?=(?s:.){17})"
    return re.compile(rf"{quick}{start}(?:{kinds})[\w-]*", re.ASCII)


def _vendor_keys(text: str, mask: bytes) -> Iterator[Secret]:
    """Run the vendor patterns only on long words, which prose lacks."""
    mask += b" "
    end = 0
    while (start := mask.find(_SHORTEST_KEY_MASK, end)) >= 0:
        end = mask.find(b" ", start)
        for match in _vendor_pattern().finditer(text, start, end):
            yield Secret(*match.span(), list(_VENDORS)[(match.lastindex or 1) - 1])


def _private_keys(text: str) -> Iterator[Secret]:
    """Find whole key blocks, and blocks missing either end. A header with no body is not a secret."""
    done = 0
    for edge in _KEY_EDGE.finditer(text):
        if edge.start() < done:
            continue
        span = _block_from(text, edge) if edge[1] == "BEGIN" else _block_up_to(text, edge, done)
        done = span.end if span else edge.end()
        if span:
            yield span


def _block_from(text: str, header: re.Match[str]) -> Secret | None:
    opening = _KEY_OPENING.match(text, header.end())
    if not opening:
        return None
    following = _KEY_EDGE.search(text, opening.end(), opening.end() + _LONGEST_KEY)
    last = following if following and following[1] == "END" else _KEY_LINES.match(text, opening.end())
    return Secret(header.start(), (last or opening).end(), "private-key")


def _block_up_to(text: str, footer: re.Match[str], earliest: int) -> Secret | None:
    for lines in _KEY_TAIL.finditer(text, earliest, footer.start()):
        if lines.end() == footer.start():
            return Secret(lines.start(), footer.end(), "private-key")
    return None
