import random

from kgc_pyg.data import KnowledgeGraph, read
from kgc_pyg.datasets.base import KnowledgeGraphDataset

_GIVEN = "Ada Ben Cleo Dev Elif Finn Gia Hugo Ines Jon Kira Leo Mia Noor Omar Pia Raj Sara Tom Uma"
_FAMILIES = (
    "Abara Berg Costa Diaz Evans Fox Gupta Haas Ito Jones Kim Lund Moss Novak Okafor Park Quinn "
    "Rossi Sato Tran"
)
_CITIES = {
    "Norway": ("Oslo", "Bergen"),
    "Portugal": ("Lisbon", "Porto"),
    "Japan": ("Osaka", "Kyoto"),
    "Kenya": ("Nairobi", "Mombasa"),
}


def family_trees(seed: int = 0) -> list[tuple[str, str, str]]:
    """Twenty made-up families of three generations, and where they live."""
    rng = random.Random(seed)
    places = [(city, country) for country, cities in _CITIES.items() for city in cities]
    facts = [(city, "city in", country) for city, country in places]

    def couple(people: list[str], pair: list[str], size: int, elders: list[str]) -> list[str]:
        children = [people.pop(0) for _ in range(size)]
        facts.extend((a, "married to", b) for a, b in (pair, pair[::-1]))
        for child in children:
            facts.extend((parent, "parent of", child) for parent in pair)
            facts.extend((child, "child of", parent) for parent in pair)
            facts.extend((child, "sibling of", other) for other in children if other != child)
            facts.extend((elder, "grandparent of", child) for elder in elders)
        return children

    for family in _FAMILIES.split():
        everyone = [f"{given} {family}" for given in _GIVEN.split()]
        unborn = everyone.copy()
        elders = [unborn.pop(0), unborn.pop(0)]
        for child in couple(unborn, elders, rng.randint(2, 3), []):
            couple(unborn, [child, unborn.pop(0)], rng.randint(1, 3), elders)
        city, country = rng.choice(places)
        for person in everyone[: len(everyone) - len(unborn)]:
            facts.extend([(person, "lives in", city), (person, "citizen of", country)])
    return facts


class Demo(KnowledgeGraphDataset):
    """Generated family trees, the same on every machine. Nothing is downloaded or stored."""

    name = "demo"

    def read(self) -> KnowledgeGraph:
        return read(family_trees())
