"""Made-up builds, and a reader for the page."""

import heapq
import random
from html.parser import HTMLParser

from lce_build.governor.record import Attempt, BuildRecord
from lce_build.system.units import MIB


def made_up_build(jobs, lanes, samples, setbacks=0.01):
    chance = random.Random(1)
    free = [(0.5, lane) for lane in range(lanes)]
    attempts = []
    for index in range(jobs):
        is_heavy = chance.random() < 0.06
        peak = MIB * (chance.randrange(600, 900) if is_heavy else chance.randrange(60, 300))
        name = f"src/part_{index % 40}/unit_{index}.cc"
        kind = "link" if index % 97 == 96 else "compile"
        endings = ["finished"]
        if chance.random() < setbacks:
            endings.insert(0, chance.choice(["requeued"] * 5 + ["killed"]))
        for ending in endings:
            start, lane = heapq.heappop(free)
            end = start + peak / MIB / 20 * chance.uniform(0.5, 1.5)
            heapq.heappush(free, (end + 0.01, lane))
            attempts.append(
                Attempt(name, f"{name}.o", kind, start - 0.4, start, end, 300 * MIB, peak, ending)
            )
    seconds = max(free)[0]
    levels = [
        (seconds * index / samples, lanes * MIB * chance.randrange(200, 400), lanes * MIB * 20)
        for index in range(samples)
    ]
    head = ("big", "cmake", "2026-01-02T03:04:05+00:00", lanes * 550 * MIB, "--memory", lanes)
    return BuildRecord(*head, "CPUs in this machine", seconds, True, attempts, levels)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts.append(data.strip())

    def all(self, wanted):
        return [attributes for tag, attributes in self.elements if tag == wanted]

    def after(self, text, count):
        texts = [each for each in self.texts if each]
        start = texts.index(text) + 1
        return texts[start : start + count]
