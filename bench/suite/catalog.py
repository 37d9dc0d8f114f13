"""Generates DCAT records, and the queries to ask of them.

Words follow Zipf's law. A record also has one topic, whose words are common but seldom stray into another.
"""

import functools
import multiprocessing
import random
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

WORDS, TOPICS, TOPIC_WORDS, PUBLISHERS = 200_000, 20, 500, 300
GENERAL_USES, TOPIC_USES = 58, 12  # in each record
STRAY_SHARE = 0.004  # of records that have a word of another topic
BATCH = 5000
QUERIES = 200  # of each kind

SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvz" for vowel in "aeiou"]


def word(number: int) -> str:
    """Frequent words are short. No English stemmer changes one that ends in a consonant and "a"."""
    text = "ka"
    while True:
        number, digit = divmod(number, len(SYLLABLES))
        text = SYLLABLES[digit] + text
        if not number:
            return text


def topic_word(topic: int, rank: int) -> str:
    return word(WORDS + topic * TOPIC_WORDS + rank)


def zipf_urn(words: list[str]) -> list[str]:
    """Each word as often as its rank asks, the last one once."""
    return [text for rank, text in enumerate(words, 1) for _ in range(round(len(words) / rank))]


@functools.cache
def urns() -> tuple[list[str], list[list[str]]]:
    """The general one, and one for each topic."""
    return (zipf_urn([word(rank) for rank in range(WORDS)]),
            [zipf_urn([topic_word(topic, rank) for rank in range(TOPIC_WORDS)]) for topic in range(TOPICS)])


def record(number: int, dice: random.Random) -> str:
    """Its credibility is given, so that the score is known without asking regionfs."""
    common, topics = urns()
    general = dice.choices(common, k=GENERAL_USES)
    topical = dice.choices(dice.choice(topics), k=TOPIC_USES)
    if dice.random() < STRAY_SHARE:
        general[-1] = dice.choice(dice.choice(topics))
    keywords = '","'.join(topical[2:6])
    return (f'{{"identifier":"{identifier(number)}","title":"{" ".join(general[:4] + topical[:2])}",'
            f'"description":"{" ".join(general[4:] + topical[6:])}","keyword":["{keywords}"],'
            f'"publisher":{{"name":"Office {number % PUBLISHERS}"}},"modified":"{2010 + number % 15}-06-01",'
            f'"accessLevel":"public","quality":{{"credibility":0.{dice.randrange(1000):03}}}}}\n')


def records(numbers: range) -> str:
    dice = random.Random(numbers.start)
    return "".join(record(number, dice) for number in numbers)


def write(path: Path, numbers: range) -> None:
    """`numbers` is a range. Every core takes part."""
    with multiprocessing.get_context("fork").Pool() as pool, open(path, "w") as file:
        file.writelines(pool.imap(records, [numbers[at:at + BATCH] for at in range(0, len(numbers), BATCH)]))


def identifier(number: int) -> str:
    return f"r{number:07}"


def queries(seed: int) -> dict[str, list[tuple[str, ...]]]:
    """For each kind, queries that all differ, so that no cache of results helps."""
    dice = random.Random(seed)

    def pick(choices: Sequence[T]) -> list[T]:
        return dice.sample(choices, QUERIES)

    return {
        "common": pick([(word(rank),) for rank in range(QUERIES)]),
        "pair": pick([(word(a), word(b)) for a in range(50) for b in range(a)]),
        "rare": [(word(rank),) for rank in pick(range(WORDS // 4, WORDS))],
        "apart": pick([(topic_word(a, rank), topic_word(b, rank))
                       for a in range(TOPICS) for b in range(a) for rank in range(2)]),
    }
