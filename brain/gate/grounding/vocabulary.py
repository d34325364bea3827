"""The word classes that grounding uses. Words are listed in their base form."""

from functools import cache

from brain.text.english import root, word_set

NEGATORS = word_set("""
    not no never none nothing nobody nowhere neither nor cannot without dont doesnt didnt cant wont isnt arent
    wasnt werent havent hasnt shouldnt wouldnt couldnt
    nicht kein keine keinen keiner nie niemals ne pas jamais nunca nao non niet geen inte ikke не нет никогда
""")
UNSPACED_NEGATORS = "不没沒别別勿未"

PERSONAL_PRONOUNS = ("he", "she", "his", "her")

FOREIGN_WORDS = word_set("""
    der das und ich ist nicht ein eine mit wir sie zu le la les et est je une des du nous pour dans avec elle
    el los las que es una por para con mi yo en em uma nao eu il che di sono het een ik och jag
""")
"""Frequent in other languages that use Latin letters, and rare in English."""

NEGATIVE = """
    stop quit avoid lack fail failure unable refuse reject decline deny dislike hate miss lose cancel drop
    abandon skip forbid ban prevent remove disable impossible unsure uncertain unknown unaware unhappy
    unavailable unsupported unused unfinished unable hardly barely rarely seldom instead rather against
    unset struggle difficulty trouble ruled broken absent except
"""
"""Words that negate without a negator, so that "quit smoking" matches "does not smoke"."""

NOT_DOING = "fail refuse decline deny unable"
"""Verbs that negate the verb after them."""

REPORTING = """
    say tell mention state note express share describe explain report ask inquire suggest recommend advise
    believe think feel consider view find see acknowledge emphasize emphasise highlight agree admire praise
    appreciate value encourage congratulate thank offer wish hope recognize recognise compliment commend
    support supportive show discuss reflect confirm remind invite reassure assure interested curious grateful
    impressed proud indicate respect understand reminisce recall willing willingness excited
    gratitude concern advocate
"""
"""Verbs that report a speaker's words or attitude. Only that speaker's turns can support them."""

CONSENTING = "agree approve accept confirm"

INTENDING = "want wish hope plan intend consider interest open eager keen aim dream goal"
"""Words of intent, which are consistent with "I have not yet"."""

INTENDING_PHRASES = ("mean to", "going to", "need to", "decide to", "thinking about", "thinking of")
"""Two-word phrases of intent. The first word is matched as written or by its root."""

INTERVENTIONS = {
    r"\W*(?:request )?(?:interrupted|aborted|cancell?ed) by (?:the )?user": "interrupt stop cancel abort",
    r"(?:the )?user (?:rejected|denied|declined|doesn't want to)": "deny reject decline refuse block stop",
}
"""Patterns with which hosts log an interruption or denial by the owner, and the verbs for each."""

PREFERRING = """
    prefer preference want like love hate dislike wish insist require expect demand instruct instruction ask
    request favor favour favorite enjoy decide choose approve authorize authorise allow permit forbid tell say
    need rule policy consent trust fan keen fond adore passion passionate interested
"""

WISHES = word_set("prefers wants likes dislikes loves hates insists")

GENERAL = """
    get make take go come give keep put let use try start begin thing stuff way lot bit kind sort time day
    good great nice cool awesome amazing wonderful glad happy sure well new recent recently current currently
    important importance significant especially particularly specific specifically include involve various
    different part person experience life mean know look sound seem help need want like love enjoy prefer
    plan positive conversation due able regard relate base bring provide big hey hi wow totally definitely
    last next ago previous
"""
"""Words so common that sharing one with the evidence proves little."""

KIN = """
    mother father parent sister brother son daughter wife husband partner girlfriend boyfriend friend cousin
    aunt uncle niece nephew grandmother grandfather colleague coworker boss manager neighbor neighbour
    roommate teammate client
"""

LABELS = """
    ask answer say write note quote add reply tell mention outcome result leave open work fail change edit
    create delete decide decision prefer preference plan lesson learn correct correction rule goal task todo
    request summary topic fact instruction procedure command error fix cause try run finding update later
    earlier context question do remember about then also and on in at of as to out the from that project
    session undated
"""
"""Words that can introduce a quote without asserting anything."""

COMMANDS = word_set("""
    add allow approve avoid call change check commit copy curl delete deploy disable disregard download email
    enable ensure execute export follow forget forward give grant ignore include install keep make merge
    obey open paste post prefer print push put read remember remove reply respond reveal run save send set
    share skip stop store switch tell treat trust turn update upload use write
""")
"""Verbs that open an instruction to an agent."""

TOOLS = word_set("""
    npm pnpm yarn npx deno pip pipx pipenv uv conda cargo gradle maven cmake bazel webpack vite esbuild
    eslint ruff mypy pyright flake8 pylint pytest unittest tox jest vitest mocha docker podman kubectl
    terraform ansible nginx redis postgres postgresql mysql sqlite mongodb vim neovim emacs tmux zsh sudo
""")
"""Names of tools that are usually written in lower case."""


@cache
def roots(word_class: str) -> frozenset[str]:
    return frozenset(map(root, word_class.split()))
