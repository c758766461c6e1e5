"""Times Presidio's English recognizers, without its language model, in the peers' environment.

Reads JSON lists of texts by name, and prints for each list the CPU seconds and the number of texts flagged.
"""

import json
import sys
import time

import tldextract
from presidio_analyzer import PatternRecognizer, RecognizerRegistry
from presidio_analyzer.predefined_recognizers import PhoneRecognizer

# The default extractor downloads the public suffix list.
tldextract.extract = tldextract.TLDExtract(suffix_list_urls=(), cache_dir=None)


def count_flagged(recognizers, texts):
    found = [[each.analyze(text, each.supported_entities, None) for each in recognizers] for text in texts]
    return sum(map(any, found))


def timed(recognizers, texts):
    count_flagged(recognizers, texts[:1])
    start = time.process_time()
    flagged = count_flagged(recognizers, texts)
    return time.process_time() - start, flagged


def main():
    registry = RecognizerRegistry()
    registry.load_predefined_recognizers(languages=["en"])
    patterns = [each for each in registry.recognizers if isinstance(each, PatternRecognizer)]
    timings = {}
    for name, texts in json.load(sys.stdin).items():
        seconds, flagged = timed(patterns, texts)
        phone_seconds, _ = timed([PhoneRecognizer()], texts)
        timings[name] = {"pattern_seconds": seconds, "flagged": flagged, "phone_seconds": phone_seconds}
    json.dump(timings, sys.stdout)


if __name__ == "__main__":
    main()
