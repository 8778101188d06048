import base64
import re
import zlib


def contents(path):
    """All that a report holds, unpacked: its text, and the bytes of its arrays."""
    html = path.read_text()
    packed = r'<script type="application/octet-stream" id="[^"]*">([^<]*)<'
    payloads = [zlib.decompress(base64.b64decode(payload)).decode() for payload in re.findall(packed, html)]
    text = "\n".join([re.sub(rf'{packed}|(?s:<script type="module">.*)', "", html), *payloads])
    arrays = b"".join(map(base64.b64decode, re.findall(r'"data":"([^"]*)"', text)))
    return re.sub(r'"data":"[^"]*"', "", text), arrays
