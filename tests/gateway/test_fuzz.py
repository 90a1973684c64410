"""Replays the fuzzer's corpus. `run` holds the checks."""

from base64 import b64decode
from pathlib import Path

from gateway.protocol import Code
from tests.gateway.fuzz import run

CORPUS = (Path(__file__).parent / "fuzz_corpus.txt").read_text().split()


def test_corpus_breaks_nothing_and_still_reaches_play_and_most_goodbyes():
    links = [link for entry in CORPUS for link in run(b64decode(entry))]
    assert any(link.ticks for link in links)
    assert any(message[0] == 13 for link in links for message in link.messages)
    unreached = {code.value for code in Code} - {link.goodbye for link in links}
    assert len(unreached) <= 4, unreached
