"""Which legacy encoding some bytes are in: Windows-1252 if they spell as Western words do, else the one
code page in which they read as a language.
"""

import re
from collections import Counter

from brain.errors import FormatError

# What other code pages look like when read as Windows-1252: whole words of accents, rare signs,
# and capitals or symbols inside a word.
_NOT_WESTERN = re.compile(
    r"[À-ÿ]{4}|[^\x00-\x7f\xa0]{5}|(?<![A-Za-z])[À-ÿ]{3}(?![A-Za-z])|[\ufffdƒˆ˜¤¦¨¯¸]|¬[^\x00-\x7f]|\xad\xad"
    r"|[a-z][À-ÖØ-ÞŠŒŽŸ]|[A-Za-z][¡-³µ¶¹-¿†‡‰‹›][a-zß-ÿ]|[A-Z][£¥¼][A-Z]"
)
_ODD_SIGN = re.compile(
    r"[\ufffd\x80-\x9f¤¦¨¸˛ˇ˘˙˝¶]|[^\x00-\x7f\w\xa0’–—…„“”«»‘‚€•][^\W\d_]|[a-z][±¹³»][a-z]"
)
# Where Western languages do not put the letters that č, ć, ř, ő, ű, ı, ş, ğ and š turn into.
_MISSPELT = re.compile(
    r"è[aeiouáéíý]|[ae]è|æ[aiu]|[aeiouyœ]æ|ø[áéíi]|[pvtk]øe[dsvkpb]|õ$|[áé].*[õû]|[õû].*[áö]|[^od]û$"
    r"|.þ|ý$|^ð|ð[kþt]|ý.*ý|ì.|[eiou]ø|ê(?![cdlmnrstpvêf]|$)|[zjk]ê|[a-z]{2}[^il][rnjl]ø$"
)
# The old Macintosh code page read as Windows-1251, from which it differs only in я and the capitals.
_MAC_CYRILLIC = re.compile("[а-я]Я|[†‡€‰ЂЃЉЊЌЋЏ][а-я]")
_WORD = re.compile(r"[^\W\d_ªºµ¹²³¼½¾]+")

# The letters beyond ASCII of each language, by the code pages that it was written in.
_WESTERN = (
    *("àâæçéèêëîïôœùûüÿ", "äöüßé", "áéíñóúü", "áàâãçéêíóôõúü", "àèéìíîòóùú", "àçèéíïòóúü"),
    *("åæøéóòôêè", "åäöéü", "äöõüšž", "áéíóúèêëïîôöü", "áæðéíóöúýþø"),
)
_CENTRAL = ("áčďéěíňóřšťúůýž", "áäčďéíĺľňóôŕšťúýž", "ąćęłńóśźż", "áéíóöőúüű", "čćđšž", "ăâîşţ")
_LATIN = {
    "cp1250": _CENTRAL,
    "iso8859-2": _CENTRAL,
    "cp1254": ("âçğıİîöşûü",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž"),
}
_OTHER_SCRIPTS = (
    *("cp1251", "koi8-r", "koi8-u", "cp866", "iso8859-5", "cp1253", "iso8859-7"),
    *("cp1255", "cp1256", "cp874", "cp932", "euc-jp", "gb18030", "cp950", "cp949"),
)
# A language's commonest characters make up at least this share of its text, and far less of a misreading.
_COMMON = (
    ("оеаинтсрвлі", 0.55),
    ("αοιετσνηυρςάέίό", 0.6),
    ("יוהלארתמבנש", 0.62),
    ("اليمونرتبةدع", 0.6),
    ("านรอกเงม่ย้ลวัดี", 0.55),
    ("のにはをたがでてとしいなるますかれんっらうくりこー、。", 0.25),
    ("的一是不了在有我你他这這个個中为為上要用到时時和可以文件无無法，。", 0.12),
    ("이다는의에을를하가고지니로한은서기사습수요", 0.2),
)
_SAMPLE_BYTES = 1 << 16
_LEAST_BYTES = 40
_LEAST_WORDS = 5


def code_page(data: bytes) -> str:
    """Raises FormatError unless exactly one reading is plausible."""
    lines = b"\n".join(line for line in data.splitlines() if not line.isascii())
    sample = lines[: max(lines.find(b" ", _SAMPLE_BYTES), 0) or None]
    western = sample.decode("cp1252", "replace")
    words, latin = _words(western), _latin_readings(sample)
    signs = len(_NOT_WESTERN.findall(lines.decode("cp1252", "replace")))
    misspelt = sum(not _fits(word, _WESTERN) or bool(_MISSPELT.search(word.lower())) for word in words)
    differing = max((len(_words(text) - words) for text in latin), default=0)
    one_language = _fits("".join(words), _WESTERN)
    if differing:
        doubtful = misspelt or (differing > 1 and not one_language)
    else:
        doubtful = not one_language and misspelt * 20 > len(words)
    if not (signs or doubtful):
        return "cp1252"
    enough = len(words) >= _LEAST_WORDS and (not one_language or (signs + misspelt) * 5 > len(words))
    found = latin if latin and enough else _script_readings(sample)
    if len(found) == 1:
        return next(iter(found.values()))
    names = " or ".join(sorted((found or latin).values()))
    raise FormatError(
        f"the encoding is not Unicode, and cannot be told for sure{names and f' (it may be {names})'}; "
        "save the file as UTF-8"
    )


def _words(text: str) -> set[str]:
    return {word for word in _WORD.findall(text) if not word.isascii()}


def _fits(letters: str, alphabets: tuple[str, ...]) -> bool:
    used = {letter if letter == "İ" else letter.lower() for letter in letters if not letter.isascii()}
    return any(used.issubset(alphabet) for alphabet in alphabets)


def _latin_readings(sample: bytes) -> dict[str, str]:
    """Each text that is spelt as one language throughout, and its code page."""
    readings: dict[str, str] = {}
    for encoding, alphabets in _LATIN.items():
        text = sample.decode(encoding, "replace")
        words = _words(text)
        mostly_ascii = sum(map(str.isascii, letters := "".join(words))) * 2 > len(letters)
        if mostly_ascii and _fits(letters, alphabets) and not _ODD_SIGN.search(text):
            readings.setdefault(text, encoding)
    return readings


def _script_readings(sample: bytes) -> dict[str, str]:
    """The texts in other scripts that read as a language."""
    if len(sample) - len(sample.decode("ascii", "ignore")) < _LEAST_BYTES:
        return {}
    from charset_normalizer import from_bytes

    # Markup and code between the words would drown them.
    words = b" ".join(word for word in sample.split() if not word.isascii())
    matches = from_bytes(words, cp_isolation=list(_OTHER_SCRIPTS), preemptive_behaviour=False)
    readings: dict[str, str] = {}
    for match in matches:
        if _is_natural(str(match)) and not _MAC_CYRILLIC.search(str(match)):
            readings.setdefault(sample.decode(match.encoding, "replace"), match.encoding)
    return readings


def _is_natural(text: str) -> bool:
    counts = Counter(character for character in text if not character.isascii())
    return any(sum(counts[each] for each in common) >= share * counts.total() for common, share in _COMMON)
