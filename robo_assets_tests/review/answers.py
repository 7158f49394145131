"""Reading a report without a browser."""

import base64
import gzip
import json
import re


def answers_in(report):
    """What each view of the report is drawn from, by the view's name."""
    packed = re.findall(r'id="(\w+)" data-answer="([^"]+)"', report.read_text())
    return {name: json.loads(gzip.decompress(base64.b64decode(text))) for name, text in packed}
