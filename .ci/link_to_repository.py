"""Make the README's links absolute, and add the project's URLs, as PyPI and napari hub need.

python .ci/link_to_repository.py https://github.com/OWNER/NAME TAG
"""

import re
import sys
from pathlib import Path

home, tag = sys.argv[1:]
readme = Path("README.md")


def absolute(link):
    return f"{link[1]}{link[2]}({home}/{'raw' if link[1] else 'blob'}/{tag}/{link[3]})"


text = re.sub(r"(!?)(\[[^]]*])\((?!https?:)([^)]+)\)", absolute, readme.read_text("utf-8"))
readme.write_text(text, "utf-8")
with Path("pyproject.toml").open("a", encoding="utf-8") as file:
    file.write(f"""
[project.urls]
Homepage = "{home}"
Documentation = "{home}/tree/{tag}/docs"
"Source Code" = "{home}"
"Bug Tracker" = "{home}/issues"
"User Support" = "{home}/issues"
""")
