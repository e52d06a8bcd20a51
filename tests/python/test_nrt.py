# SPDX-License-Identifier: MIT
"""libnrt: its C suite, and the installation as other people's programs meet it."""

import re
import shutil
import sys

import pytest

from support import PLAIN, PREFIX, SANITIZED, TOP, assert_suites_passed, run, slow

HEADERS = sorted(path.name for path in (TOP / "userspace/libnrt/include/nrt").iterdir())
COMPILERS = {"c": ("cc", "-xc", "-std=c99"), "c++": ("c++", "-xc++", "-std=c++11")}
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")

USE_THE_RUNTIME = """
#include <nrt/nrt_experimental.h>
#include <stdio.h>

int main(void)
{
    nrt_tensor_info_array_t *info;

    puts(nrt_get_status_as_str(nrt_init(NRT_FRAMEWORK_TYPE_NO_FW, "", "")));
    puts(nrt_get_status_as_str(nrt_get_model_tensor_info(NULL, &info)));
    nrt_close();
    return 0;
}
"""

DLOPEN = """
import ctypes, _ctypes, sys
for _ in range(2):
    library = ctypes.CDLL(sys.argv[1])
    print(library.nrt_init(1, b"", b""))
    library.nrt_close()
    _ctypes.dlclose(library._handle)
"""

# It is built as a library, whose constructors run before libc has arranged for the destructors.
EXIT_WITHIN_AN_EARLY_CALL = """
#define _GNU_SOURCE
#include <nrt/nrt.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

static void leave(int number)
{
    exit(42);
}

static __attribute__((constructor)) void start(void)
{
    nrt_init(NRT_FRAMEWORK_TYPE_NO_FW, "", "");
}

int main(void)
{
    void *unreadable = mmap(0, 8, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    nrt_tensor_t *tensor;

    signal(SIGSEGV, leave);
    nrt_tensor_allocate(NRT_TENSOR_PLACEMENT_HOST, 0, 8, "", &tensor);
    return nrt_tensor_write(tensor, unreadable, 0, 8);
}
"""

ABANDON = """
import ctypes, _ctypes, subprocess, sys
for _ in range(2):
    library = ctypes.CDLL(sys.argv[1])
    tensor = ctypes.c_void_p()
    print(library.nrt_init(1, b"", b""))
    print(library.nrt_tensor_allocate(0, 0, 64, b"left", ctypes.byref(tensor)))
    _ctypes.dlclose(library._handle)
    print(subprocess.call(sys.argv[2:], stdin=subprocess.DEVNULL))
"""

CALL_EACH = """
import ctypes, sys
for name in sys.argv[2:]:
    print(ctypes.CDLL(sys.argv[1])[name](None, None, None))
"""


@pytest.fixture(autouse=True)
def no_library_path(monkeypatch):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)


@pytest.mark.parametrize("build", [slow(PLAIN), SANITIZED], ids=["plain", "sanitized"])
@pytest.mark.parametrize("profile", ["inf1.xlarge", slow("inf2.24xlarge")])
def test_suite(build, profile):
    result = run(build / "tests/nrt/test-nrt", env={"VNEURON_PROFILE": profile})
    assert_suites_passed(result.stdout)
    assert result.stderr == ""


@pytest.mark.parametrize("language", COMPILERS)
@pytest.mark.parametrize("header", HEADERS)
def test_each_header_stands_alone(header, language):
    source = f"#include <nrt/{header}>\n" * 2 + "NRT_STATUS status = NRT_SUCCESS;\n"
    run(*COMPILERS[language], *STRICT, f"-I{PREFIX}/include", "-fsyntax-only", "-", input=source)


def test_dtype_numbers_can_be_read_from_the_text_of_the_header():
    text = (PREFIX / "include/nrt/nrt.h").read_text()
    body = re.search(r"typedef enum nrt_dtype \{(.*?)\} nrt_dtype_t;", text, re.DOTALL)[1]
    values = dict(re.findall(r"NRT_DTYPE_(\w+) = (\d+)\b", body))
    assert len(values) == body.count("NRT_DTYPE_")
    assert values["FLOAT32"] == "10"


def exported():
    symbols = run("nm", "-D", "--defined-only", "--format=just-symbols", PREFIX / "lib/libnrt.so")
    names = set(symbols.stdout.split()) - {"NRT_2.0.0", "NRT_3.0.0", "NRT_VNEURON_1"}
    newer = {name for name in names if name.endswith("@NRT_3.0.0")}
    assert {name.partition("@")[0] for name in newer} == {
        name for name in documented("same|different(?!: not supported)") if "nrta_" in name
    }
    names -= newer
    for name in names:
        assert name.endswith("@@NRT_VNEURON_1" if "_vneuron_" in name else "@@NRT_2.0.0")
    return {name.partition("@")[0] for name in names}


def documented(states):
    """The functions in those rows of the compatibility table whose second cell starts so."""
    text = (TOP / "docs/compatibility.md").read_text()
    cells = re.findall(rf"^\| ([^|]*) \| (?:{states})", text, re.MULTILINE)
    return set(re.findall(r"`(nrta?_\w+)`", " ".join(cells)))


def test_the_compatibility_table_has_every_exported_function():
    assert documented("same|different") == exported()
    assert documented("absent")
    assert not documented("absent") & exported()


def test_the_compatibility_table_has_every_variable_that_is_read():
    library = (PREFIX / "lib/libnrt.so").read_bytes().decode("latin-1")
    names = set(re.findall(r"(?<=\0)NEURON_[A-Z_]+(?=\0)", library))
    text = (TOP / "docs/compatibility.md").read_text()
    assert "NEURON_RT_VISIBLE_CORES" in names
    for name in names:
        assert re.search(rf"^\| `{name}` \| (same|different)", text, re.MULTILINE), name


def test_what_is_not_supported_says_so():
    names = sorted(documented("different: not supported"))
    result = run(sys.executable, "-c", CALL_EACH, PREFIX / "lib/libnrt.so", *names)
    assert re.findall(r" ERROR NRT:(\w+) not supported: ", result.stderr) == names
    statuses = dict(zip(names, result.stdout.split(), strict=True))
    for name in ("nrt_get_dmabuf_fd", "nrta_get_completion_handle"):
        assert statuses[name] == "1"


def test_it_exports_what_it_declares_and_otherwise_only_refusals():
    source = "".join(f"#include <nrt/{header}>\n" for header in HEADERS)
    code = run("cc", "-E", f"-I{PREFIX}/include", "-", input=source).stdout
    declared = set(re.findall(r"\b(nrta?_\w+)\(", code))
    assert "nrt_execute" in declared
    assert exported() == declared | documented("different: not supported")


def test_it_has_the_soname_of_aws_and_finds_libvneuron_beside_it():
    dynamic = run("readelf", "-d", PREFIX / "lib/libnrt.so", env={"LC_ALL": "C"}).stdout
    for entry in ("soname: [libnrt.so.1]", "library: [libvneuron.so.1]", "path: [$ORIGIN]"):
        assert entry in dynamic


@pytest.mark.parametrize("name", ["libnrt.so", "libnrt.so.1"])
def test_dlopen(name):
    by_path = run(sys.executable, "-c", DLOPEN, PREFIX / "lib" / name)
    by_name = run(sys.executable, "-c", DLOPEN, name, env={"LD_LIBRARY_PATH": f"{PREFIX}/lib"})
    assert by_path.stdout == by_name.stdout == "0\n0\n"


def test_dlclose_gives_back_the_cores_that_nrt_close_did_not():
    another = (sys.executable, "-c", DLOPEN, PREFIX / "lib/libnrt.so")
    result = run(sys.executable, "-u", "-c", ABANDON, PREFIX / "lib/libnrt.so", *another)
    assert (result.stdout.split(), result.stderr) == (["0"] * 10, "")


def test_exit_leaves_the_runtime_open_for_threads_that_are_still_at_work(monkeypatch):
    monkeypatch.setenv("NEURON_RT_LOG_LEVEL", "INFO")
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).nrt_init(1, b'', b'')"
    log = run(sys.executable, "-c", code, PREFIX / "lib/libnrt.so").stderr
    assert re.findall(r"NRT:(\w+)", log) == ["nrt_init"]


def test_exit_within_a_call_does_not_wait_for_it(tmp_path):
    library, program = tmp_path / "early.so", tmp_path / "program"
    flags = (f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-lnrt")
    run(
        "cc", "-shared", "-fPIC", "-xc", "-", "-o", library, *flags, input=EXIT_WITHIN_AN_EARLY_CALL
    )
    run("cc", library, "-o", program)
    assert run(program, check=False, timeout=60).returncode == 42


@pytest.mark.parametrize("language", COMPILERS)
def test_a_moved_installation_builds_and_runs_a_program(language, tmp_path):
    moved, program = tmp_path / "moved", tmp_path / "program"
    shutil.copytree(PREFIX, moved, symlinks=True)
    search = {"PKG_CONFIG_PATH": f"{moved}/lib/pkgconfig"}
    flags = run("pkg-config", "--define-prefix", "--cflags", "--libs", "nrt", env=search).stdout
    run(
        *(*COMPILERS[language], *STRICT, "-", "-o", program),
        *(*flags.split(), f"-Wl,-rpath,{moved}/lib"),
        input=USE_THE_RUNTIME,
    )

    assert run(program).stdout == "NRT_SUCCESS\nNRT_INVALID_HANDLE\n"
    assert f"{moved}/lib/libvneuron.so.1" in run("ldd", program).stdout
