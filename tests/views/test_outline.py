from workbench.views.outline import Function, functions

MODULE = """\
module @outer attributes {gpu.container_module} {
  func.func private @declared(i32)
  func.func @main() attributes {a = @b} {
    scf.if %c {
      func.call @declared(%x) : (i32) -> ()
    } else {
    }
    return
  }
  gpu.module @kernels {
    gpu.func @main() kernel {
      gpu.return
    }
  }
  "func.func"() <{function_type = () -> (), sym_name = "a b"}> ({
    "func.return"() : () -> ()
  }) : () -> ()
}
"""


def test_functions_are_found_in_both_forms_and_grouped_by_device_module():
    assert functions(MODULE) == [
        Function("@main", "", 3, 9),
        Function("@main", "gpu.module @kernels", 11, 13),
        Function("@a b", "", 15, 17),
    ]
