"""Usage: embed.py OUTPUT.c INDEX.html STYLE.css MODULE.mjs...

Makes one page of its sources, and writes it as C. The modules come after those that they import,
and share one scope. The page's policy allows just this script and this style.
"""

import base64
import hashlib
import re
import sys
from pathlib import Path


def policy_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def without_links(module: str) -> str:
    return re.sub(r"^import [^;]*;\n|^export (?=\w)", "", module, flags=re.MULTILINE)


def c_array(name: str, text: str) -> str:
    escaped = "".join(f"\\{byte:o}" for byte in text.encode())
    return f'const char {name}[] = "{escaped}";\n'


def main() -> None:
    index, style, *modules = (Path(name).read_text("utf-8") for name in sys.argv[2:])
    script = "\n".join(map(without_links, modules))
    parts = {
        "SCRIPT_HASH": policy_source(script),
        "STYLE_HASH": policy_source(style),
        "STYLE": style,
        "SCRIPT": script,
    }
    head, tail = (
        re.sub(r"@([A-Z_]+)@", lambda found: parts[str(found[1])], half)
        for half in index.split("@DATA@\n")
    )
    Path(sys.argv[1]).write_text(c_array("html_page_head", head) + c_array("html_page_tail", tail))


main()
