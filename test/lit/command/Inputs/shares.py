"""Checks a profile on standard input: each FUNCTION=SHARE, the first being its first nest."""

import json
import sys

TOLERANCE = 0.12

nests = json.load(sys.stdin)["nests"]
expected = dict(argument.split("=") for argument in sys.argv[1:])
assert nests[0]["function"] == next(iter(expected)), nests[0]
for function, share in expected.items():
    found = sum(nest["share"] for nest in nests if nest["function"] == function)
    assert abs(found - float(share)) < TOLERANCE, (function, found)
