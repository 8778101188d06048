"""What a lowered module needs from outside: weights, the guarded allocator, libraries."""

import re
from dataclasses import dataclass

from workbench.execute.jit.lowering import Lowered, labelled_op
from workbench.execute.jit.prepare import with_data
from workbench.execute.model import Unsupported
from workbench.ir.scan import STRING, unquote
from workbench.toolchain import native
from workbench.toolchain.worker.jit.sizes import TAP_PREFIX

_SYMBOL = rf"@({STRING}|[\w$.]+)"
_DECLARATION = re.compile(
    rf"^ +llvm\.(?:func [^@\n]*{_SYMBOL}\(.*|mlir\.global extern[^@\n]*{_SYMBOL}\(\).*)(?<!{{)$", re.M
)
_WEIGHT = re.compile(
    rf"^  llvm\.mlir\.global ([^@\n]*){_SYMBOL}\(dense_resource<({STRING}|[^<>\s]+)> : tensor<.*?>\)(.*)$",
    re.M,
)
_RAW_CODE = re.compile(
    r'^ +(?:%[^=\n]*= )?"?llvm\.(inline_asm|call_intrinsic|mlir\.ifunc|linker_options)\b.*', re.M
)

#: The calls that go to the guarded runtime, with the name that it has for each.
_REDIRECTED = {
    **{
        name: f"wb_{name}"
        for name in ("malloc", "calloc", "realloc", "aligned_alloc", "free", "abort", "exit")
    },
    "mlirAlloc": "wb_malloc",
    "mlirAlignedAlloc": "wb_aligned_alloc",
    "mlirFree": "wb_free",
    "mlirAlignedFree": "wb_free",
    "_mlir_memref_to_llvm_alloc": "wb_malloc",
    "_mlir_memref_to_llvm_aligned_alloc": "wb_aligned_alloc",
    "_mlir_memref_to_llvm_free": "wb_free",
}
_MATHS = (
    "a?(?:sin|cos|tan)h?|atan2|cbrt|sqrt|ceil|floor|trunc|l{0,2}round|roundeven|l{0,2}rint|nearbyint|erfc?|"
    "exp(?:2|10|m1)?|log(?:2|10|1p|b)?|pow|fabs|fma|fmax|fmin|fmod|fdim|remainder|hypot|copysign|ldexp|"
    "nextafter|[lt]gamma|c(?:abs|arg|exp|log|pow|sqrt|sin|cos|tan|tanh|onj)"
)
_HARMLESS = re.compile(
    rf"(?:{_MATHS})[fl]?|{'|'.join(_REDIRECTED)}|memrefCopy|mem(?:cpy|move|set)|puts|putchar|printf|rtclock|"
    r"(?:_mlir_ciface_)?(?:nanoTime|print(?:Memref\w+|[IU]64|B?F\d\d|String|Open|Close|Comma|Newline|Flops))|"
    r"(?:_mlir_ciface_)?(?:verifyMemRef\w+|stdSort[IF]\d\d|shuffle)|rt[sd]?rand|"
    rf"omp_(?:get|set|in)_\w+|{TAP_PREFIX}\d+_\d\d?_\d\d?"
)


@dataclass(frozen=True)
class Linked:
    text: str
    imports: list[str]
    libraries: list[str]
    #: Each as (symbol, path, size, alignment, writable).
    weights: list[tuple[str, str, int, int, bool]]


def declared_symbols(text: str) -> list[str]:
    """The functions and globals that a module uses but does not define."""
    return [unquote(match[1] or match[2]) for match in _DECLARATION.finditer(text)]


def refuse_untrusted(text: str) -> None:
    """Raise Unsupported if the code could call more than maths, allocation, print and OpenMP functions."""
    if raw := _RAW_CODE.search(text):
        raise Unsupported(
            f"llvm.{raw[1]} is not allowed in code that is not trusted", labelled_op(raw[0]), final=True
        )
    for match in _DECLARATION.finditer(text):
        name = unquote(match[1] or match[2])
        if match[2] or not _HARMLESS.fullmatch(name):
            raise Unsupported(
                f"code that is not trusted may not link to the symbol {name}",
                labelled_op(match[0]),
                final=True,
            )


def link(lowered: Lowered, text: str, shared_libs: tuple[str, ...], *, guarded: bool) -> Linked:
    """`text` is the lowered module, with or without guards."""
    imports, weights = declared_symbols(text), []
    redirected = {name: _REDIRECTED[name] for name in imports if name in _REDIRECTED}
    if not guarded:
        redirected = {
            old: new if new in ("wb_abort", "wb_exit") else new[3:] for old, new in redirected.items()
        }
    for old, new in redirected.items():
        if old != new:
            if f"@{new}(" in text:
                text = re.sub(rf"(?m)^  llvm\.func [^@\n]*@{old}\(.*\n", "", text)
            text = re.sub(rf"@{old}(?![\w$.])", f"@{new}", text)

    def external(match: re.Match[str]) -> str:
        blob, constant = lowered.constants.get(unquote(match[3])), "constant " * ("constant" in match[1])
        if blob is None or not blob.size:
            return match[0]
        alignment = int(found[1]) if (found := re.search(r"alignment = (\d+)", match[4])) else 1
        weights.append((unquote(match[2]), str(blob.path), blob.size, alignment, not constant))
        return f"  llvm.mlir.global external {constant}@{match[2]}(){match[4]}"

    text = _WEIGHT.sub(external, text)
    if "dense_resource<" in text:
        text = "\n".join(with_data(line, lowered.constants) for line in text.split("\n"))
    libraries = list(shared_libs)
    if ("  omp." in text or any(name.startswith(("omp_", "__kmpc_")) for name in imports)) and not any(
        "omp" in library.rpartition("/")[2] for library in libraries
    ):
        if not (openmp := native.openmp_library()):
            raise Unsupported(
                "this stage uses OpenMP, and LLVM's OpenMP runtime is missing; install it (libomp-dev on Debian), "
                "or give its path as a shared library",
                final=True,
            )
        libraries.append(openmp)
    return Linked(text, [redirected.get(name, name) for name in imports], libraries, weights)
