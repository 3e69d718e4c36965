"""Short text, such as job titles, as hashed character trigrams: similar spellings get similar inputs."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

N_BUCKETS = 128
# Later characters are not read.
MAX_CHARACTERS = 200
_SHORT_WORDS, _SAMPLE, _TEXTS_AT_ONCE = 12, 2_000, 10_000
_WORD = re.compile(r"[^\W\d_]{3,}")
_PUNCTUATION = re.compile(r"[\W_]+")


def is_short_text(texts: Sequence[str]) -> bool:
    """Return whether these distinct texts are a few words each and share some, unlike codes, links and addresses."""
    sample = [text.split() for text in texts[:: len(texts) // _SAMPLE + 1]]
    words = [{word for token in tokens if _WORD.fullmatch(word := token.strip(".,;:()'\""))} for tokens in sample]
    counts = Counter(word for each in words for word in each)
    # A word in nearly all of them is a prefix, as in 'sample 17'.
    sharing = sum(any(1 < counts[word] < 0.9 * len(sample) for word in each) for each in words)
    return sharing > len(sample) / 3 and sum(map(len, sample)) <= _SHORT_WORDS * len(sample)


def hashed_trigrams(texts: Sequence[str], n_buckets: int) -> NDArray[np.float32]:
    """Return (texts, buckets) trigram counts, scaled to unit length. Saved encoders depend on this exact hash."""
    counts = np.zeros((len(texts), n_buckets), np.float32)
    for first in range(0, len(texts), _TEXTS_AT_ONCE):
        some = texts[first : first + _TEXTS_AT_ONCE]
        padded = [f" {_PUNCTUATION.sub(' ', text[:MAX_CHARACTERS]).strip()} " for text in some]
        points = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4").astype(np.uint64)
        owner = np.repeat(np.arange(len(padded)), [len(text) for text in padded])
        # A code point has 21 bits, so three fit in one integer. The rest is SplitMix64's mixing.
        keys = points[:-2] << 42 | points[1:-1] << 21 | points[2:]
        keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
        keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
        buckets = ((keys ^ keys >> 31) % n_buckets).astype(np.int64)
        within_a_word = points[1:-1] != ord(" ")
        np.add.at(counts, (first + owner[1:-1][within_a_word], buckets[within_a_word]), np.float32(1))
    return counts / np.maximum(np.linalg.norm(counts, axis=1, keepdims=True), np.float32(1))
