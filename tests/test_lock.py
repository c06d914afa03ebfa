import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def requirements(name):
    lines = (line.partition("#")[0].strip() for line in (ROOT / name).read_text().splitlines())
    return [Requirement(line) for line in lines if line]


def test_the_lock_pins_every_requirement_within_its_range_and_names_no_registry():
    pins = requirements("constraints.txt")
    assert all(re.fullmatch(r"==[\d.]+(post\d+)?", str(pin.specifier)) and not pin.url for pin in pins)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for wanted in [*requirements("requirements.txt"), *map(Requirement, extras["dev"] + extras["cjk"])]:
        versions = [str(pin.specifier)[2:] for pin in pins if pin.name == canonicalize_name(wanted.name)]
        assert versions and all(version in wanted.specifier for version in versions), f"run `make lock` for {wanted}"
