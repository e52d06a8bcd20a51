# SPDX-License-Identifier: MIT
"""Which tests scripts/test --quick runs: all that are not marked system, slow or full."""

import inspect
import re

# A test that takes one of these fixtures, or calls one of these helpers, needs no mark.
SYSTEM_FIXTURES = {"clone", "demo_data", "public"}
SYSTEM_HELPERS = {
    *("VM", "Root", "after_mounting", "build_for_arm64"),
    *("debian_cases", "fetch_model", "need_packages", "run_shell_library"),
}
LEFT_OUT = ("system", "slow", "full")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only what scripts/test --quick runs")


def pytest_ignore_collect(collection_path, config):
    """A file that is left out as a whole may import what a quick run has not installed."""
    if not config.getoption("quick") or not collection_path.match("test_*.py"):
        return None
    mark = rf"^pytestmark = .*\bpytest\.mark\.({'|'.join(LEFT_OUT)})\b"
    return True if re.search(mark, collection_path.read_text(), re.MULTILINE) else None


def names_in(function, seen):
    """Those that it uses, itself or through the functions of its own file."""
    for name in set(function.__code__.co_names) - seen:
        seen.add(name)
        helper = function.__globals__.get(name)
        if inspect.isfunction(helper) and helper.__module__ == function.__module__:
            names_in(helper, seen)
    return seen


def is_quick(test):
    return not (
        any(map(test.get_closest_marker, LEFT_OUT))
        or SYSTEM_FIXTURES.intersection(test.fixturenames)
        or SYSTEM_HELPERS & names_in(test.function, set())
    )


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=[test for test in items if not is_quick(test)])
        items[:] = filter(is_quick, items)
