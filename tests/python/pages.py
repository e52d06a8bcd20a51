# SPDX-License-Identifier: MIT
"""The code in the docs, for tests to run as it is written."""

import re

from support import TOP


def blocks(page, language="sh", heading=None):
    """Those of a page, or of one of its sections, without the sections within that."""
    text = (TOP / "docs" / page).read_text()
    if heading:
        text = re.search(rf"^#+ {re.escape(heading)}\n(.*?)(^##+ |\Z)", text, re.S | re.M)[1]
    found = re.findall(rf"```{language}\n(.*?)```", text, re.S)
    assert found
    return found
