"""The same records in SQLite's FTS5, called inside this process."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path

SCHEMA = """
    PRAGMA cache_size = -98304; -- as large as regionfs's
    CREATE TABLE IF NOT EXISTS records (id TEXT UNIQUE, json TEXT);
    CREATE TABLE IF NOT EXISTS scores (score REAL, id TEXT);
    CREATE VIRTUAL TABLE IF NOT EXISTS words
        USING fts5(title, description, keyword, publisher, id, content='', tokenize='porter unicode61');
"""

INDEX = """
    INSERT INTO words (rowid, title, description, keyword, publisher, id)
    SELECT rowid, json ->> 'title', json ->> 'description', json ->> 'keyword', json ->> '$.publisher.name', id
    FROM records WHERE rowid > ?
"""

# The scores have a narrow table of their own, which makes this join faster.
SEARCH = """
    SELECT scores.id FROM words JOIN scores ON scores.rowid = words.rowid
    WHERE words MATCH ? ORDER BY score DESC, scores.id LIMIT 100
"""


class Fts5:
    def __init__(self, path: Path) -> None:
        self.connection = sqlite3.connect(path)
        self.connection.executescript(SCHEMA)

    def load(self, path: Path) -> None:
        with self.connection as database, open(path) as lines:
            last = database.execute("SELECT coalesce(max(rowid), 0) FROM records").fetchone()
            database.executemany("INSERT INTO records VALUES (?1 ->> 'identifier', ?1)", zip(lines))
            database.execute("INSERT INTO scores (rowid, score, id) "
                             "SELECT rowid, json ->> '$.quality.credibility', id FROM records WHERE rowid > ?", last)
            database.execute(INDEX, last)

    def optimize(self) -> None:
        with self.connection as database:
            database.execute("INSERT INTO words (words) VALUES ('optimize')")

    def search(self, words: Sequence[str]) -> list[str]:
        return [row[0] for row in self.connection.execute(SEARCH, [" ".join(words)])]

    def close(self) -> None:
        self.connection.close()
