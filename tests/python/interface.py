# SPDX-License-Identifier: MIT
"""What programs compile into themselves, and link against: a line for each fact.

Run as a program, this adds what is new to tests/abi/interface.txt. It removes nothing.
"""

import json
import re
import tempfile
from pathlib import Path

from support import PREFIX, TOP, need_packages, run

RECORD = TOP / "tests/abi/interface.txt"
INCLUDE = f"-I{PREFIX}/include"
OURS = re.compile(r"(drm_|DRM_|DRM_IOCTL_)?(vneuron|VNEURON)_|nrta?_|NRT_")


def including(*patterns):
    headers = sorted(path for pattern in patterns for path in PREFIX.glob(f"include/{pattern}"))
    return "".join(f'#include "{path}"\n' for path in headers) + "#include <stddef.h>\n"


def declarations(source):
    need_packages("clang")
    dump = ["-Xclang", "-ast-dump=json", "-fsyntax-only"]
    return json.loads(run("clang", INCLUDE, *dump, "-xc", "-", input=source).stdout)["inner"]


def fields_of(node):
    """Those of an anonymous union count as the structure's own."""
    inner = node.get("inner", [])
    for before, member in zip([None, *inner], inner, strict=False):
        if member["kind"] == "FieldDecl":
            yield from [member] if "name" in member else fields_of(before)


def members(node, kind):
    return [member["name"] for member in node.get("inner", []) if member["kind"] == kind]


def constant_expressions(source):
    """Every size, offset, enumerator and numeric macro that the headers in `source` give."""
    for node in declarations(source):
        yield from filter(OURS.match, members(node, "EnumConstantDecl"))
        fields = [field["name"] for field in fields_of(node)]
        if fields and OURS.match(node.get("name", "")):
            name = f"{node['tagUsed']} {node['name']}"
            yield f"sizeof({name})"
            yield from (f"offsetof({name}, {field})" for field in fields)
    macros = run("cc", INCLUDE, "-dM", "-E", "-", input=source).stdout
    yield from filter(OURS.match, re.findall(r'^#define (\w+) [^"\n]+$', macros, re.M))


def values(source):
    expressions = sorted(set(constant_expressions(source)))
    lines = (f'printf("{e} == %lld\\n", (long long)({e}));' for e in expressions)
    program = f"{source}#include <stdio.h>\nint main(void) {{ {''.join(lines)} }}"
    with tempfile.TemporaryDirectory() as folder:
        run("cc", INCLUDE, "-xc", "-", "-o", Path(folder, "facts"), input=program)
        return run(Path(folder, "facts")).stdout.splitlines()


def types(source):
    for node in declarations(source):
        name = node.get("name", "")
        if OURS.match(name) and node["kind"] in ("FunctionDecl", "TypedefDecl"):
            yield f"{name}: {node['type']['qualType']}"
        for field in fields_of(node) if OURS.match(name) else []:
            yield f"{name}.{field['name']}: {field['type']['qualType'].split(' (unnamed')[0]}"


def symbols():
    for library in ("libnrt.so.1", "libvneuron.so.1"):
        listing = run(
            "nm", "-D", "--defined-only", "--format=just-symbols", PREFIX / "lib" / library
        )
        yield from (f"{library} exports {name}" for name in listing.stdout.split())


def facts():
    source = including("*/*.h")
    return {*values(source), *types(source), *symbols()}


def recorded():
    return set(RECORD.read_text().splitlines())


if __name__ == "__main__":
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | facts())))
