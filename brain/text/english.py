"""Common English word lists, and the reduction of a word's forms to one root."""

import re
from functools import lru_cache

from brain.text.words import stem, words


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

AUXILIARIES = word_set("""
    am is are was were be been being do does did done doing have has had having will would shall should can
    could may might must cannot
""")
DETERMINERS = word_set("a an the this that these those my your his her its our their some any each every all")
FUNCTION_WORDS = (
    AUXILIARIES
    | DETERMINERS
    | word_set("""
    i me mine myself we us ours ourselves you yours yourself yourselves he him himself she hers herself it
    itself they them theirs themselves one ones someone something anyone anything everyone everything somebody
    everybody who whom whose which what when where why how whatever whenever whether there here and or but nor
    so yet if then than as because since while although though unless until till of in on at to for from by
    with without within about above across after against along among amidst around before behind below between
    beyond despite down during except into near off onto out over per through throughout toward towards under
    up upon via not no never none nothing nobody neither either both other others another such same own more
    most much many less least few several very too also just only even still already again ever always often
    sometimes usually really quite rather now once yes yeah oh ok okay please however therefore thus instead
    etc anymore else
""")
)

_IRREGULAR_FORMS = """
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    child:children,kid,kids choose:chose,chosen come:came deal:dealt draw:drew,drawn dream:dreamt
    drink:drank,drunk drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed feel:felt fight:fought
    find:found fly:flew,flown foot:feet forget:forgot,forgotten get:got,gotten give:gave,given
    go:went,gone,goes grow:grew,grown,growth hang:hung hear:heard hide:hid,hidden hold:held keep:kept
    know:knew,known lead:led learn:learnt leave:left lend:lent lose:lost,loss make:made man:men
    mean:meant meet:met pay:paid person:people ride:rode,ridden run:ran say:said see:saw,seen seek:sought
    sell:sold send:sent shoot:shot sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent
    stand:stood steal:stole,stolen stick:stuck strong:strength swim:swam take:took,taken teach:taught
    tell:told think:thought throw:threw,thrown understand:understood wake:woke wear:wore,worn win:won
    woman:women write:wrote,written
    mother:mom,mum father:dad grandmother:grandma grandfather:grandpa photo:pic,pics,picture,pictures
    dog:pup,pups,puppy,puppies family:fam favorite:favourite,fave,fav color:colour,colours
    database:db repository:repo configuration:config doctor:doc
"""
_IRREGULAR_PAST = word_set("""
    was were had did became began broke brought built bought caught chose came drew drove ate fell felt found
    flew forgot got gave went grew heard held kept knew led left lost made meant met paid ran said saw sold
    sent spoke spent stood took taught told thought threw understood won wore wrote
""")
_BASE_FORMS = {
    form: base
    for entry in _IRREGULAR_FORMS.split()
    for base, _, forms in [entry.partition(":")]
    for form in forms.split(",")
}


# The stemmer would conflate these with "import", "new" and "even".
_UNSTEMMED = {"important": "important", "importance": "important", "news": "news", "evening": "evening"}


def is_past(word: str) -> bool:
    """Whether a folded word looks like a verb in the past tense."""
    return word in _IRREGULAR_PAST or (len(word) > 3 and word.endswith("ed") and not word.endswith("eed"))


def is_inflected(verb: str) -> bool:
    """Whether a folded verb is in any form but the imperative: "fails", "getting", "seen"."""
    ending = re.fullmatch(r".*[^su]s|.*[aeiouy].*ing", verb)
    return bool(ending) or is_past(verb) or verb in _BASE_FORMS


@lru_cache(maxsize=100_000)
def root(word: str) -> str:
    """The stem of a folded word, after mapping irregular and shortened forms: "went" gives "go"."""
    return _UNSTEMMED.get(word) or stem(_BASE_FORMS.get(word, word))


def content_roots(text: str) -> frozenset[str]:
    """The roots of the text's words, except function words."""
    return frozenset(map(root, set(words(text)) - FUNCTION_WORDS))


def lower_case(text: str) -> str:
    """Lower-case text the way `re.IGNORECASE` matches it, which treats Turkish ı and İ as i."""
    return text.replace("ı", "i").replace("İ", "i").casefold()
