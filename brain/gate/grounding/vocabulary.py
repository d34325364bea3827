"""The classes of English words that grounding reasons with. Each is listed in its base form."""

from functools import cache, lru_cache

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
"""Say no without a negator, so that "quit smoking" and "does not smoke" can stand for each other."""

NOT_DOING = "fail refuse decline deny unable"
"""Deny the verb that follows them."""

REPORTING = """
    say tell mention state note express share describe explain report ask inquire suggest recommend advise
    believe think feel consider view find see acknowledge emphasize emphasise highlight agree admire praise
    appreciate value encourage congratulate thank offer wish hope recognize recognise compliment commend
    support supportive show discuss reflect confirm remind invite reassure assure interested curious grateful
    impressed proud indicate respect understand reminisce recall willing willingness excited
    gratitude concern advocate
"""
"""Give a speaker's words or attitude, which only that speaker can."""

CONSENTING = "agree approve accept confirm"

INTENDING = "want wish hope plan intend consider interest open eager keen aim dream goal"
"""Look ahead, and so agree with "I have not yet"."""

INTENDING_PHRASES = ("mean to", "going to", "need to", "decide to", "thinking about", "thinking of")
"""Look ahead only as a pair. The first word is matched as written, or by its root."""

ACTS = {
    r"thank|appreciat|grateful|means (?:a lot|so much|the world)": "thank gratitude appreciate value",
    r"(?:here|there) for (?:you|me)|count on me|(?:my|your) back\b": "support help offer assure",
    r"you(?: got|'ve got| can do) (?:this|it)|keep (?:it up|going|up the)|good luck|go for it|give up"
    r"|believe in you|proud of you|you'll (?:do|get there)|rooting for": "encourage support motivate",
    r"congrat|well done|way to go|(?:great|good|nice) (?:job|work)": "congratulate praise encourage support",
    r"\bsorry\b": "apologize sympathy empathy concern",
    r"you should|you could|why not|how about|(?:^|[.!] )try\b": "suggest recommend advise advice",
}
"""People thank or encourage without naming the act; a claim names it."""

SYNONYMS = """
    movie,film,flick help,assist,assistance,aid tough,hard,difficult,challenging job,career,employment
    buy,purchase trip,travel,journey,vacation,holiday friend,buddy,pal,friendship start,begin,launch
    finish,complete fix,repair,resolve,solve bug,defect error,failure,fail short,concise,brief,terse
    fast,quick big,large,huge exercise,workout,fitness dog,puppy,pup,doggy cat,kitten,kitty
    car,vehicle home,house,apartment
    search,seek scared,afraid,fear sick,ill,illness marry,wedding,marriage choose,pick,decide,select
    calm,peaceful,serene,tranquil,relaxing optimism,optimistic,hopeful,positivity delete,remove
    talk,chat,conversation cheap,inexpensive,affordable child,children,kid mother,mom,mum father,dad
    grandmother,grandma grandfather,grandpa photo,picture,pic bike,bicycle repo,repository folder,directory
"""

KINDS = {
    "pet animal": "dog puppy pup cat kitten kitty hamster rabbit bunny parrot turtle tortoise goldfish",
    "family relative": "mother mom mum father dad parent sister brother son daughter wife husband kid child",
    "child children kid parent": "son daughter toddler baby",
    "sibling": "sister brother",
    "spouse married": "wife husband",
    "instrument music": "piano guitar violin cello drum flute clarinet saxophone trumpet ukulele",
    "sport exercise": "football soccer basketball tennis hockey volleyball swim jog cycling yoga gym",
    "vehicle": "car truck van motorbike motorcycle",
}
"""A claim may name the kind where the evidence names a member, but not the other way round."""

INTERVENTIONS = {
    r"\W*(?:request )?(?:interrupted|aborted|cancell?ed) by (?:the )?user": "interrupt stop cancel abort",
    r"(?:the )?user (?:rejected|denied|declined|doesn't want to)": "deny reject decline refuse block stop",
}
"""How an agent's program records that the owner stepped in, and the verbs for having done so."""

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
"""Fit almost any talk, so that sharing one says little."""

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
"""May frame a quote without stating anything themselves."""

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
"""Names that are written in lower case."""

OPENERS = """
    accept access account achieve act activity adopt advice agent aim apart app apply approach art attend
    author avoid back balance basic become benefit best better book branch break budget bug build business buy
    cache call care career cause challenge check child choice class client close code coffee commit community
    company complete connect continue cook cost create current customer daily data database date deadline
    default deploy design develop dinner discover documentation dog drink drive early eat education effort
    end event evening exercise expect face family far feature file finally finish first fitness focus follow
    food formerly friend fun function future game generally given goal grow habit health high hobby hold home
    house hypothesis idea improve increase inference initially install interest issue job join large late
    lately lead learn lesson likely line link list listen live local long lunch main maintain manage maybe
    meanwhile meet memory method migrate model money morning move music name nature night normally old order
    originally output outside overall own participate past pay perhaps personal pet place play possibly
    practice present presumably previously probably problem process production progress read reason receive
    release rely remain replace research resolve respond return review root school script search second see
    send server service set setup short similarly small solution solve source spend sport stay step study
    success switch system talk team test today together tool travel treat turn typically ultimately
    unlike upgrade user version visit volunteer wait walk watch weekly win year
"""
"""Ordinary words that often open a sentence, where a capital does not make a name."""


@lru_cache(maxsize=4096)
def implying(word_root: str) -> frozenset[str]:
    """The roots that give this one: its synonyms, and the members of its kind."""
    groups = (roots(group.replace(",", " ")) for group in SYNONYMS.split())
    members = (roots(named) for kind, named in KINDS.items() if word_root in roots(kind))
    return frozenset().union(*(group for group in groups if word_root in group), *members)


@cache
def roots(word_class: str) -> frozenset[str]:
    return frozenset(map(root, word_class.split()))
