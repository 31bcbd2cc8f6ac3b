"""Know the CSV that `predict` writes. It holds no mark of its own, which would trip its readers."""

import csv
from pathlib import Path

_HEADERS = ("line,prediction", "line,score", "line,prediction,score,positive_share")


def is_predictions(path: Path) -> bool:
    """One of our headers, over rising line numbers and numbers spelled as Python spells them."""
    try:
        with path.open(encoding="utf-8", newline="") as stream:
            header = stream.readline(max(map(len, _HEADERS)) + 1).removesuffix("\n")
            if header not in _HEADERS:
                return False
            width, last = header.count(",") + 1, -1
            for row in csv.reader(stream):
                numbers = row[2:] or row[1:]  # of four columns, the second is a class
                if len(row) != width or int(row[0]) <= last:
                    return False
                if any(repr(float(number)) != number for number in numbers):
                    return False
                last = int(row[0])
    except (ValueError, csv.Error):
        return False
    return True
