"""The encoder: from texts to vectors, on all cores, with each text embedded once."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from webclf.batching import batches
from webclf.errors import InputError
from webclf.features.encoder.cache import EmbeddingCache
from webclf.features.encoder.hub import find_model
from webclf.features.encoder.pipeline import Pipeline
from webclf.features.html.decoding import AnyPage, as_pages
from webclf.features.html.main_text import MAX_CHARACTERS, main_text
from webclf.progress import progress
from webclf.threads import count_threads, map_threads

# The cache is written after this many texts for each thread, so Ctrl-C loses little.
_TEXTS_PER_THREAD = 32


class Encoder:
    """A pretrained model that gives texts of like meaning like vectors. See `load_encoder`."""

    def __init__(self, name: str, n_jobs: int | None = None) -> None:
        self.name = name
        self._n_threads = count_threads(n_jobs)
        try:
            self._pipeline = Pipeline(find_model(name), name)
            self.dimensions = len(self._pipeline.embed("A first text, to try the model."))
        except InputError:
            raise
        except Exception as error:  # Tokenizers and ONNX Runtime raise nothing more specific.
            reason = " ".join(str(error).split())[:200].rstrip(".")
            raise InputError(f"Cannot use {name} as an encoder: {reason}.") from error
        self._cache = EmbeddingCache()

    def embed_pages(
        self, pages: Iterable[AnyPage], total: int | None = None
    ) -> NDArray[np.float32]:
        """Return a row for each page's title and main text. `total` is for the progress bar."""
        return self.embed_texts(map(main_text, as_pages(pages)), total)

    def embed_texts(self, texts: Iterable[str], total: int | None = None) -> NDArray[np.float32]:
        """Return a row of length 1 for each plain text, or of zeros for a blank one."""
        rows: list[NDArray[np.float32]] = []
        with progress("Embedding", total) as advance:
            for batch in batches(texts, _TEXTS_PER_THREAD * self._n_threads):
                vectors = self._embed_batch([text[:MAX_CHARACTERS] for text in batch])
                rows += vectors
                advance(len(vectors))
        return np.array(rows, np.float32).reshape(-1, self.dimensions)

    def _embed_batch(self, texts: list[str]) -> list[NDArray[np.float32]]:
        encoded = [text.strip().encode(errors="replace") for text in texts]
        keys = [hashlib.sha256(self._pipeline.digest + text).digest() for text in encoded]
        known = self._cache.get(keys)
        new = {key: text for key, text in zip(keys, encoded, strict=True) if key not in known}
        vectors = dict(
            zip(new, map_threads(self._embed, new.values(), self._n_threads), strict=True)
        )
        self._cache.put(vectors)
        known |= vectors
        return [known[key] for key in keys]

    def _embed(self, text: bytes) -> NDArray[np.float32]:
        return self._pipeline.embed(text.decode()) if text else np.zeros(self.dimensions, "f4")
