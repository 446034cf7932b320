"""CheckM 1's printed table, whose columns are aligned with spaces between ruled lines."""

import re
from itertools import islice

from q2_strain.readers.files import TextFile

_HEADER = re.compile(r" +Bin Id {2,}\S")
_RULE = re.compile(r"-{20,}\s*")
_MOST_LOG_LINES = 1000


def with_tabs(file: TextFile) -> TextFile:
    """The table as CheckM's `--tab_table` writes it. Any other file stays as it is."""
    if not any(_HEADER.match(line) for _, line in islice(file.lines(), _MOST_LOG_LINES)):
        return file
    lines, rules_below_header = [], None
    for _, line in file.lines():
        if _HEADER.match(line):
            # The tables of several runs may follow each other, under the same header.
            is_kept, rules_below_header = rules_below_header is None, 0
        elif rules_below_header is not None and _RULE.fullmatch(line):
            is_kept, rules_below_header = False, rules_below_header + 1
        else:
            is_kept = rules_below_header in (0, 1)
        lines.append(re.sub(" {2,}", "\t", line.strip()) if is_kept else "")
    return TextFile.holding(file.path, "\n".join(lines))
