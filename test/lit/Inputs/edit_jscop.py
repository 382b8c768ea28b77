"""Usage: edit_jscop.py TEST FOLDER NAME...

Writes the one JSCoP file in FOLDER again with the postfix `edited`, changed as the lines of TEST say:

    NAME-EDIT: OLD => NEW    replaces each OLD, which must occur and may hold a {{regular expression}}
    NAME-ARRAY: JSON         adds an array
    NAME-STATEMENT: JSON     adds a statement

A line that ends in a backslash goes on in the next.
"""

import json
import re
import sys
from pathlib import Path

test, folder, *names = sys.argv[1:]
[exported] = Path(folder).glob("*.jscop")
lines = re.sub(r"\\\n(//)? *", "", Path(test).read_text())
# On one line, so that an edit can span keys.
text = json.dumps(json.loads(exported.read_text()))
for name in names:
    edits = re.findall(rf"(?<![\w-]){name}-(EDIT|ARRAY|STATEMENT): (.*)", lines)
    if not edits:
        sys.exit(f"there are no edits for {name}")
    for kind, edit in edits:
        if kind == "EDIT":
            old, new = (side.strip() for side in edit.split("=>"))
            parts = re.split(r"\{\{(.*?)\}\}", old)
            parts[::2] = map(re.escape, parts[::2])
            text, count = re.subn("".join(parts), new, text)
            if not count:
                sys.exit(f"{old} is not in {text}")
        else:
            region = json.loads(text)
            region[f"{kind.lower()}s"].append(json.loads(edit))
            text = json.dumps(region)
Path(f"{exported}.edited").write_text(text)
