"""Compile a function of LLVM IR for this processor."""

import ctypes
import re
from functools import lru_cache
from typing import Any

_C_TYPES: dict[str, Any] = {"i64": ctypes.c_uint64, "double": ctypes.c_double, "ptr": ctypes.c_void_p}
# LLVM's register allocator is quadratic. Past this size its plain one is worth code that is half as fast.
_LINES_TO_OPTIMISE = 16_000


@lru_cache(maxsize=32)
def compiled(text: str) -> Any:
    """The function `@run`. Cached, so that forked workers and later checks do not compile it again."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    level = 1 if text.count("\n") <= _LINES_TO_OPTIMISE else 0
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=level, jit=True
    )
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    returned, *taken = re.findall(r"(\w+) [@%]", text[text.index("define ") :].partition(")")[0])
    prototype = ctypes.CFUNCTYPE(_C_TYPES.get(returned), *(_C_TYPES[name] for name in taken))
    run: Any = prototype(engine.get_function_address("run"))
    run.engine = engine  # It owns the machine code.
    return run
