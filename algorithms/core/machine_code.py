"""How a compiled function becomes machine code: once, together with all that it calls.

numba optimises every function and makes machine code of it, and does so again within each caller. Here a
function is first only translated to LLVM's language. Machine code is made when Python calls it, from that
function and private copies of its callees. That saves a fifth of the time to compile, and gives every process
the same bits. numba would let the first copy of a callee that a process met serve all callers, though each
copy rounds its sums in its own way.
"""

import copy
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.environment import Environment
from numba.core.registry import CPUDispatcher


class CompiledFunction(CPUDispatcher):  # type: ignore[misc]
    """What Python calls. Compiled callers see only its translation."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        options = options | {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        self._translation = CPUDispatcher(function, targetoptions=options, pipeline_class=_Translator)
        super().__init__(
            function, targetoptions=options, pipeline_class=partial(_Finisher, self._translation)
        )

    @property
    def _numba_type_(self) -> Any:
        return types.Dispatcher(self._translation)


class _Translator(Compiler):  # type: ignore[misc]
    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self.state.library = _Translation(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)


class _Translation(JITCodeLibrary):  # type: ignore[misc]
    """A function and its callees, tidied but not optimised. It cannot run, so it needs no environment."""

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        """Only numba's first, cheap passes. They remove reference counting, which would stop vectorising."""
        passes, builder = self._codegen._module_pass_manager(opt=0, loop_vectorize=False, cost="cheap")
        passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Finisher(Compiler):  # type: ignore[misc]
    """Gives a translation the wrapper through which Python calls it, and makes machine code of both."""

    def __init__(self, translation: Any, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._translation = translation

    def compile_extra(self, func: Callable[..., Any]) -> Any:
        self._translation.compile(self.state.args)
        translated = self._translation.overloads[self.state.args]
        context, described = translated.target_context, copy.copy(translated.fndesc)
        described.env_name += ".wrapper"  # its own constants, which no caller's copy of the function replaces
        environment = Environment.from_fndesc(described)
        library = _MachineCode(context.codegen(), described.llvm_cpython_wrapper_name)
        library.enable_object_caching()
        library.add_linking_library(translated.library)
        context.create_cpython_wrapper(library, described, environment, None, release_gil=True)
        entry_point = context.get_executable(library, described, environment)
        finished = translated._replace(fndesc=described, environment=environment, type_annotation="")
        return finished._replace(library=library, entry_point=entry_point, metadata={})


class _MachineCode(JITCodeLibrary):  # type: ignore[misc]
    """Named after the wrapper, which is all that it shows to the outside."""

    def _optimize_final_module(self) -> None:
        super()._optimize_final_module()
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal

    def _get_module_for_linking(self) -> Any:
        """This is cached beside the machine code, and loading reads only its names."""
        names = ir.Module()
        ir.GlobalVariable(names, ir.IntType(8), self.name).initializer = ir.IntType(8)(0)
        return llvm.parse_assembly(str(names))
