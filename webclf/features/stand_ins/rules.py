"""The kinds of stand-in, and the points that a page earns towards each.

A cue lists concepts that one sentence must hold together, with | between alternatives. Most are
defined by their words in `concepts.toml`. The others are:

- `headline`: the sentence is short, and in the title, the first headings or the first line;
- `alone`: it has five words at most;
- `address`: it holds something like a domain name;
- `quoting`: it has a term in quotation marks;
- `markup` and `url`: it is the page's class names and ids, or its URL, and not text.

The signs are defined in `signs.py`. Each cue and sign counts once.
"""

import math
from typing import NamedTuple


class Rule(NamedTuple):
    reason: str
    subjects: str
    """The concepts that make a sentence related to this kind."""
    words_per_point: float
    """A point is lost for this many words in unrelated sentences."""
    announcement: str
    """A cue that says so plainly what the page is that the rest of it matters less."""
    cues: dict[str, float]
    signs: dict[str, float]
    max_words: float = math.inf
    """The most words that it may have in unrelated sentences."""


POINTS_NEEDED = 5
# Cues overlap, and a text on the subject may have them all.
MAX_CUE_POINTS = 13
# What is left of a page's losses when it has the kind's announcement.
ANNOUNCED_LOSS = 0.4
# Even words on the kind's own subject lose points, since an article is longer than a notice.
RELATED_WORDS_PER_POINT = 30
# Any stand-in may speak of these.
COMMON_SUBJECTS = "site|browser|wait|sorry|owner|legal|continue|javascript|trace|cookie"
# Unless it has next to no prose, a page that opens with none of these is real.
OPENING_CONCEPTS = (
    "domain|sale_or_expiry|parked|searches|robot|human|verify|captcha|solve|not_found|error|status|denied"
    "|unavailable|outage|maintenance|default|hosting|ready|construction|soon|cookie|consent"
    "|tracking|age|sign_in|password|members|loading|javascript"
)
# A sentence with one of these speaks to the reader, or of the page itself.
PERSONAL = "this|you|sorry|wait|address"

# The points lost for what speaks for a real page. The first two also cancel an announcement.
EXPLANATION_CUES: dict[str, float] = {
    "headline explanation": 7,
    "headline explanation this": -7,  # "Why am I seeing this?"
}
# For a first heading that is followed by a statement about something else.
OWN_SUBJECT_POINTS = 7
REAL_CUES = {
    "discussion": 3.5,
    "business": 2.5,
    "quoting": 1.5,
}
REAL_SIGNS = {"article": 3, "quotation": 2.5, "long paragraph": 2, "several statuses": 7}

_PARKED = Rule(
    "parked or for-sale domain",
    "domain|address|sale_or_expiry|buy|parked|registered|searches|trade|hosting",
    7,
    "this|address sale_or_expiry|parked headline",
    {
        "domain sale_or_expiry|parked": 2.5,
        "domain registered|buy": 1,
        "this domain": 1.5,
        "this domain sale_or_expiry|parked|registered|buy": 2,
        "address sale_or_expiry|parked|registered": 3,
        "domain|address sale_or_expiry|parked|registered headline": 2,
        "domain buy headline": 1.5,
        "address alone headline": 1,
        "searches alone": 4,
        "parked site|page|hosting|registered": 3,
        "domain": 1,
        "domain owner": 1.5,
        "buy": 1,
        "sale_or_expiry|parked": 1,
        "trade": 1,
        "buy trade|business": 1.5,
        "this domain business": 2,
        "markup parked|domain": 1.5,
    },
    {"parking service": 15, "host as heading": 2, "front page": 0.5},
)
_BOT = Rule(
    "bot check",
    "robot|human|verify|captcha|security|request|solve|denied|page",
    6,
    "verify|captcha human|robot|browser|security headline",
    {
        "verify human|robot": 4,
        "verify browser|request": 2.5,
        "verify security": 2.5,
        "verify human|robot|browser|request|security headline": 2,
        "robot request|denied|browser": 3,
        "robot|human you|verify|captcha headline": 1.5,
        "robot|human": 1.5,
        "robot|human you": 1,
        "captcha": 2,
        "captcha headline": 1.5,
        "solve": 2,
        "verify|solve|captcha continue": 1.5,
        "verify": 0.5,
        "security|request": 0.5,
        "wait": 1,
        "trace": 1.5,
        "javascript cookie": 1.5,
        "markup captcha|verify": 2,
        "url captcha|verify": 1.5,
    },
    {
        "challenge service": 12,
        "captcha": 2,
        "reload": 2,
        "long id": 1,
        "message form": -5,
        "lone field": 2,
        "progress": 1.5,
    },
)
_ERROR = Rule(
    "error page",
    "not_found|error|status|denied|unavailable|outage|maintenance|server|go_back|page",
    6,
    "not_found|denied page|site|status|server|sorry headline",
    {
        "not_found": 2.5,
        "not_found page|site|status|server": 2.5,
        "not_found|outage headline": 2.5,
        "status": 1,
        "status alone headline": 3,
        "status error alone headline": 1.5,
        "not_found alone headline": 1,
        "not_found page|status headline": 2,
        "status error|denied|unavailable|outage": 3,
        "error": 1.5,
        "error headline": 1.5,
        "error server|sorry|request|page|site": 2,
        "outage page|site|server": 1,
        "outage": 4,
        "denied": 1.5,
        "denied|unavailable|maintenance headline": 2,
        "denied page|site|server|request|account": 2,
        "unavailable": 1.5,
        "unavailable javascript": -4,
        "unavailable page|site|server|account|hosting": 2.5,
        "maintenance": 1.5,
        "maintenance site|page|unavailable|server|outage": 1.5,
        "maintenance this|you|sorry|unavailable": 1.5,
        "sorry": 1.5,
        "go_back": 1,
        "go_back page": 0.5,
        "owner|trace|software|hosting": 1,
        "markup error|status|not_found|maintenance": 1.5,
        "url error|status|not_found|maintenance|outage": 1,
    },
    {"long id": 0.5, "noindex": 1, "status as title": 1.5, "program error": 3.5},
)
_DEFAULT = Rule(
    "default server page",
    "software|default|hosting|upload|ready|construction|soon|server|domain|page",
    7,
    "default headline",
    {
        "default headline": 1.5,
        "ready headline": 1,
        "ready headline alone": 0.5,
        "default page|site|server|software": 3.5,
        "default|ready page|site|server|software|hosting headline": 2,
        "ready site|server|software|hosting": 3,
        "hosting": 1.5,
        "software": 1,
        "software headline": 1,
        "upload": 1.5,
        "upload site|page|server|hosting|domain": 2,
        "ready": 1,
        "server|domain|owner": 1,
        "construction": 2,
        "construction site|address|domain": 2.5,
        "construction|soon headline": 2,
        "soon": 2,
        "soon site|address|domain": 2.5,
        "markup soon|construction|default": 1.5,
    },
    {"stock page": 100, "host as heading": 1, "front page": 1.5, "inner page": -2},
)
_CONSENT = Rule(
    "consent wall",
    "consent|choice|tracking|age",
    4.5,
    "consent|choice|continue headline",
    {
        "cookie": 1.5,
        "cookie consent|choice|tracking": 2,
        "consent": 1.5,
        "consent choice|tracking": 2,
        "consent|choice alone": 1,
        "you tracking|cookie": 1.5,
        "tracking site|continue": 1,
        "choice": 1,
        "tracking": 1,
        "consent|cookie|choice|age continue": 2.5,
        "consent|cookie|tracking|continue headline": 1,
        "age": 4,
        "age headline|verify|site|required": 2,
        "markup consent|cookie|age": 1,
        "url consent|age": 2,
    },
    {"buttons": 1, "two answers": 2, "no buttons": -3, "consent form": 3},
)
_SIGN_IN = Rule(
    "sign-in wall",
    "sign_in|password|account|members|security",
    4.5,
    "sign_in|members headline",
    {
        "sign_in headline alone": 1.5,
        "account continue|required": 1.5,
        "continue": 0.5,
        "sign_in": 1.5,
        "sign_in|password headline": 2,
        "sign_in|password required|continue": 2.5,
        "members": 3,
        "password": 1,
        "account": 1.5,
        "markup sign_in|password": 1.5,
        "url sign_in|password": 1.5,
    },
    {"password field": 5.5, "password form": 2, "hidden form": -5.5, "message form": -3},
)
_SHELL = Rule(
    "script shell",
    "loading",
    3,
    "javascript enable|required headline",
    {
        "javascript headline": 1.5,
        "javascript": 1,
        "loading": 2,
        "loading alone|wait": 1.5,
        "loading headline": 1,
        "wait": 1.5,
        "javascript enable|required": 4.5,
        "javascript continue|browser|site|page|required": 1,
        "javascript|browser enable|required headline": 1.5,
        "markup loading|javascript": 1.5,
    },
    {
        "script": 1.5,
        "empty mount point": 4,
        "progress": 3,
        "ellipsis": 2,
        "only scripts": 7,
        "reload": 1.5,
    },
    max_words=10,
)
RULES = (_PARKED, _BOT, _ERROR, _DEFAULT, _CONSENT, _SIGN_IN, _SHELL)

COPY = "copy of a page on unrelated sites"
NOT_FOUND = _ERROR.reason
SHELL = _SHELL.reason
KINDS = ("", *(rule.reason for rule in RULES), COPY)
