"""Signs of a stand-in in a page's source and URL, which read the same in any language."""

import re

from webclf.page import Page

# Of a larger source, only this much of each end is read.
_END_BYTES = 2**15

# A sign is found by any one of its names, which must stand in markup or a script.
_NAMES = {
    "parking service": b"sedoparking parkingcrew parklogic bodis.com /caf.js parking-lander"
    b" window.park data-adblockkey sedo.com/search dan.com/buy afternic.com/forsale"
    b' hugedomains.com/domain_profile href="/lander"',
    "challenge service": b"cf_chl_opt cf-chl- challenge-form challenge-stage anubis_challenge"
    b" px-captcha captcha-delivery.com /.well-known/ddos-guard gokuprops sgcaptcha"
    b" sucuri_cloudproxy wudnsai= cf-browser-verification",
    "captcha": b'recaptcha h-captcha hcaptcha turnstile sitekey /captcha captcha- ="captcha',
    "script": b"<script",
    "message form": b"<textarea",
    "quotation": b"<blockquote <pre <code",
    "noindex": b"noindex",
    "reload": b'location.reload document.cookie http-equiv="refresh http-equiv=refresh',
}
# The titles and lines that servers, panels and frameworks are installed with.
_STOCK_PAGE = (
    rb"<(?:title|h1)>\s*(?:"
    rb"welcome to (?:nginx|openresty|centos|xampp|tengine|caddy)(?: on [\w ]{3,30})?!?"
    rb"|apache2 \w+ default page(?:: it works)?|it works!|apache tomcat(?:/[\d.]+)?"
    rb"|(?:apache )?http server test page[\w ]{0,40}|test page for the [\w ]{3,60}"
    rb"|iis windows(?: server)?|iis\d+|caddy works!|(?:index of|directory listing for) /"
    rb"|(?:web server's|domain) default page|default web site page"
    rb"|the install worked successfully! congratulations!"
    rb")\s*</"
)
# Each starts with a literal, which is quick to search for, and reads a bounded way past it.
_PATTERNS = {
    "stock page": _STOCK_PAGE,
    "password field": rb"type\s?=\s?[\"']?password",
    "password form": rb"action=[\"']?[^\"'>\s]{0,200}(?:log-?in|sign-?in|auth|sso|saml)",
    "status as title": rb"<(?:title|h1)[^<>]{0,200}>\s*(?:error |http )?(?:40[134]|50[023])\s*<",
    "progress": rb"<(?:progress|\w{1,4} class=[\"']?[^\"'>]{0,200}(?:spin|skeleton|splash))",
    "ellipsis": rb"(?:\.\.\.|\xe2\x80\xa6|&hellip;)\s{0,20}</",
    "two answers": rb"</button>\s{0,80}<button",
    "hidden form": rb"<form[^<>]{0,200}(?:hidden|display: ?none)",
    "consent form": rb"action=[\"']?[^\"'>\s]{0,200}(?:consent|cookie|privacy)",
    "buttons": rb"<(?:button|input|form|dialog|iframe)",
    "article": rb"<(?:time\b|article\b|meta[^<>]{1,40}og:type[^<>]{1,20}article)",
    "empty mount point": rb"<(?:app-root|\w{1,20}-app|(?:div|main) id=[\"']?_{0,3}"
    rb"(?:root|app|next|nuxt|gatsby|q-app|svelte)\b)[^<>]{0,200}>[^<]{0,40}</",
    "long paragraph": rb"<p\b[^<>]{0,200}>\s{0,80}(?:[^<\s]{1,40}\s{1,40}){40}",
    "program error": rb"</b> on line <b>\d|<h1>server error in '",
    "long id": rb"[>:] ?(?=[a-f.-]{0,8}\d)[\da-f][\da-f.-]{11,60} ?<",
}
_STATUSES = set(b"400 401 403 404 405 410 429 500 502 503 504".split())
_FIELD = re.compile(rb"<input(?![^<>]{0,200}(?:hidden|submit|search|mail|password))")
_PROSE = re.compile(rb"(<(?:p|li|td|a|b|i|em|strong|code|pre|/\w{1,6})\b[^<>]{0,200}>)[^<]+")
_URL = re.compile(r"[^/]*//(?:www\.)?([^/:?#]+)[^/?#]*/?(?:index\.\w+)?([^?#]*)")
_STATUS = re.compile(rb"[> ]([45][0-2]\d)[< :]")


def find_signs(page: Page, has_text: bool) -> set[str]:
    """Return the names of the signs that a page shows."""
    source = page.body
    if len(source) > 2 * _END_BYTES:
        source = source[:_END_BYTES] + source[-_END_BYTES:]
    source = source.lower()
    markup = _PROSE.sub(rb"\1", source)  # An article may name a parking service.
    signs = {sign for sign, names in _NAMES.items() if any(n in markup for n in names.split())}
    signs |= {sign for sign, pattern in _PATTERNS.items() if re.search(pattern, source)}
    if len(set(_STATUS.findall(source)) & _STATUSES) > 2:
        signs.add("several statuses")
    if len(_FIELD.findall(source)) == 1:
        signs.add("lone field")
    if "buttons" not in signs:
        signs.add("no buttons")
    if "script" in signs and not has_text:
        signs.add("only scripts")
    if url := _URL.match(page.url.lower()):
        host, path = url.groups()
        signs.add("inner page" if path else "front page")
        name = host.encode(errors="replace")
        if b">%s</h" % name in source or b">%s</title" % name in source:
            signs.add("host as heading")
    return signs
