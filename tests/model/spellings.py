"""The examples, saved and typed in the ways that people do."""

import json
import re

from stoker.model.document import read_document
from tests.needs import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*.yaml"))
_KEY = re.compile(r"^( *(?:- )?)([a-z]+(?:_[a-z]+)+):", re.M)


def _keys(respell):
    def rewritten(text):
        # A recipe's options are its program's own words.
        own = read_document(text.encode()).value.get("workload", {}).get("options", {})
        return _KEY.sub(lambda m: m[0] if m[2] in own else f"{m[1]}{respell(m[2])}:", text)

    return rewritten


def _outside_scripts(change):
    def rewritten(text):
        lines, script_below = [], None
        for line in text.splitlines():
            depth = len(line) - len(line.lstrip())
            if script_below is None or (line.strip() and depth <= script_below):
                script_below = depth if re.search(r": [|>]-?$", line) else None
                line = line if script_below is not None else change(line)
            lines.append(line)
        return "\n".join(lines) + "\n"

    return rewritten


def _reservation_url(text):
    def url(found):
        path = found[2] if found[2].startswith("projects/") else None
        owner, name = path.split("/", 3)[1::2] if path else ("your-project", found[2])
        zone = re.findall(r"zone: ([\w-]+)", text[: found.start()])[-1]
        home = f"https://www.googleapis.com/compute/v1/projects/{owner}/zones/{zone}"
        return f"{found[1]}{home}/reservations/{name}"

    return re.sub(r"( reservation: )(?!any)([\w/-]+)", url, text)


def _anchored(text):
    before, section, after = re.split(r"^workload:\n((?: .*\n|\n)+)", text, flags=re.M)
    return f"x-shared: &shared\n{section}{before}workload:\n  <<: *shared\n{after}"


def _in_minutes(text):
    minutes = {"h": 60, "d": 1440}
    return re.sub(r": (\d+)([hd])\b", lambda m: f": {int(m[1]) * minutes[m[2]]} min", text)


def _as_json(text):
    value = {"$schema": "./request.schema.json"} | read_document(text.encode()).value
    return json.dumps(value, indent="\t")


TYPED = {
    "camelCase keys": _keys(lambda key: re.sub("_(.)", lambda m: m[1].upper(), key)),
    "dashed keys": _keys(lambda key: key.replace("_", "-")),
    "comments": _outside_scripts(lambda line: f"# a: [note\n{line}  # why: not"),
    "tabs between": _outside_scripts(lambda line: re.sub(r"^( *\w+): ", r"\1:\t", line) + "\t"),
    "anchors": _anchored,
    "2X2X2": lambda text: re.sub(r"(?<=topology: )\S+", lambda m: m[0].upper(), text),
    "minutes": _in_minutes,
    "quoted numbers": lambda text: re.sub(r"(num_\w+): (\d+)", r'\1: "\2"', text),
    "a reservation's URL": _reservation_url,
    "JSON": _as_json,
}
SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
} | {name: lambda text, typed=typed: typed(text).encode() for name, typed in TYPED.items()}
