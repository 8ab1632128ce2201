"""Terms that only repeat how a page got its label: the address of the seed that it is under."""

from collections.abc import Collection
from html import escape
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

from webclf.features.compiled import Integers
from webclf.features.corpus import read_corpus
from webclf.features.options import FeatureOptions
from webclf.features.text.terms import FIELD_SHIFT
from webclf.page import Page

# Paths below a seed, with no word of their own, so that each way of placing its words is met.
_BELOW = ("", "/0.0", *(f"{'/0' * depth}{end}" for depth in range(1, 9) for end in ("/", "/0.0")))


def find_leaks(
    keys: Integers, options: FeatureOptions, seeds: Collection[str]
) -> NDArray[np.bool_]:
    """Tell which terms are words of a seed's subdomain or path, in a URL or in a link.

    Where seeds have paths, a URL's shape and depth would give those away too.
    """
    parts = [urlsplit(seed) for seed in seeds]
    paths = {f"{part.path.strip('/')}?{part.query}".strip("?") for part in parts} - {""}
    subdomains = {".".join((part.hostname or "").split(".")[:-2]) for part in parts} - {"", "www"}
    if not paths and not subdomains:
        return np.zeros(len(keys), bool)

    urls = [f"//{subdomain}.0.0/" for subdomain in subdomains]
    urls += [f"//0.0/{path}{below}" for path in paths for below in _BELOW[:5]]
    urls += [f"//0.0{below}" for below in _BELOW]
    examples = (Page(f'<a href="{escape(url)}">', f"http:{url}") for url in urls)
    leaked = np.isin(keys, read_corpus(examples, options, 1).vocabulary.keys)

    def in_fields(*names: str) -> NDArray[np.bool_]:
        return np.isin(options.fields, names)[keys >> FIELD_SHIFT]

    if not paths:
        return leaked & in_fields("url", "link")
    return leaked & in_fields("url", "url_place", "link") | in_fields("url_shape")
