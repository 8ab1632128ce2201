"""numba's compiler, less the work that webclf's loops do not need. That shortens the first run."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import extending, types
from numba.core import codegen, compiler, compiler_machinery, ir, ir_utils, untyped_passes
from numba.core.registry import cpu_target

from webclf.stack import with_room


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _FoldOrd(compiler_machinery.FunctionPass):
    """Replaces `ord("<")` by 60. numba would build a string, and compile the code that reads it."""

    _name = "webclf_fold_ord"

    def __init__(self) -> None:  # Abstract in numba.
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        def value_of(variable: Any) -> Any:
            definition = ir_utils.guard(ir_utils.get_definition, state.func_ir, variable)
            return definition if isinstance(definition, ir.Const | ir.Global) else None

        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                call = assignment.value
                if getattr(call, "op", None) == "call" and len(call.args) == 1:
                    function, argument = value_of(call.func), value_of(call.args[0])
                    if function and argument and function.value is ord:
                        assignment.value = ir.Const(ord(argument.value), call.loc)
                        function.value, argument.value = None, None
        return True


class Compiler(compiler.CompilerBase):
    """The usual passes, with room for their deep calls in whichever thread compiles."""

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_FoldOrd, untyped_passes.IRProcessing)
        passes.finalize()
        return [passes]

    @with_room
    def compile_extra(self, func: Any) -> Any:
        return super().compile_extra(func)


class _Unfinished(codegen.JITCodeLibrary):
    """A function in LLVM's form, which is optimised and made machine code only in its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def compile_for_callers(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    """Return a function that only compiled code can call.

    numba would finish it by itself, and again in every function above it. It would also compile
    it anew for each constant that it is given.
    """

    @cache
    def compile_for(*argument_types: Any) -> Any:
        flags: Any = compiler.Flags()
        cpu_target.options.parse_as_flags(flags, {"nopython": True, **options})
        flags.no_compile = flags.no_cpython_wrapper = True
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _Unfinished(target.codegen(), function.__name__)
        pipeline = Compiler(typing, target, library, argument_types, None, flags, {})
        return pipeline.compile_extra(function)

    def define(_typing: Any, *argument_types: Any) -> Any:
        compiled = compile_for(*map(types.unliteral, argument_types))

        def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            context.add_linking_libs([compiled.library])
            return context.call_internal(builder, compiled.fndesc, signature, arguments)

        return compiled.signature, call

    first = inspect.Parameter("_typing", inspect.Parameter.POSITIONAL_ONLY)
    parameters = [first, *inspect.signature(function).parameters.values()]
    vars(define)["__signature__"] = inspect.Signature(parameters)
    define.__name__ = function.__name__
    return extending.intrinsic(define)
