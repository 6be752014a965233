"""How like each other items are, by their signatures."""

import numpy as np

from divrec_core.compiled import compiled, inlined
from divrec_core.signatures import _ones

_EACH_BYTE = 0x0101010101010101


@compiled
def signature_columns(signatures: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The candidates' signatures as (words, candidates), so that loops over candidates vectorise."""
    columns = np.empty((signatures.shape[1], len(candidates)), np.int64)
    for position in range(len(candidates)):
        slot = np.uint32(candidates[position])
        for word in range(len(columns)):
            columns[word, position] = signatures[slot, word]
    return columns


@inlined
def cosines_to(
    columns: np.ndarray, signature: np.ndarray, table: np.ndarray, work: np.ndarray, out: np.ndarray
) -> None:
    """Sets `out` to each column's cosine with a signature. `work` is int64 space of the same length."""
    for position in range(len(out)):
        work[position] = 0
    for word in range(len(columns)):
        bits = signature[word]
        for position in range(len(out)):
            work[position] += _ones(columns[word, position] ^ bits)  # type: ignore[call-arg]
    for position in range(len(out)):
        out[position] = table[np.uint64(work[position])]


@compiled
def majority(signatures: np.ndarray, choices: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """The signature that has each bit as most of the counted choices do. Takes up to 127 choices."""
    words = signatures.shape[1]
    # Eight counters to a word, one in each byte.
    tallies, voters = np.zeros((words, 8), np.int64), 0
    for age in range(len(choices)):
        if counted[age]:
            for word in range(words):
                bits = signatures[np.uint32(choices[age].slot), word]
                for shift in range(8):
                    tallies[word, shift] += bits >> shift & _EACH_BYTE
            voters += 1
    signature, lift = np.zeros(words, np.int64), (127 - voters // 2) * _EACH_BYTE
    for word in range(words):
        for shift in range(8):
            signature[word] |= ((tallies[word, shift] + lift) >> 7 & _EACH_BYTE) << shift
    return signature
