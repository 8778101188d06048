"""The resources of real bytecode, against those of its text."""

import random
import subprocess

import pytest

from tests.support import program, snapshot
from workbench.ir.bytecode import resources, with_strings

MODULE = """
module attributes {a.one = dense_resource<one> : tensor<3xi8>, a.none = dense_resource<lost> : tensor<2xi8>,
                   a.many = dense_resource<"two words"> : tensor<300xi8>} {
  func.func private @f()
}
{-# dialect_resources: { builtin: { one: "0x01000000010203", "two words": "0x40000000BYTES" } },
    external_resources: { mlir_reproducer: { pipeline: "builtin.module()", verify_each: true } } #-}
""".replace("BYTES", "AB" * 300)
EXPECTED = [("one", 1, bytes([1, 2, 3])), ("two words", 64, b"\xab" * 300)]


def bytecode(*flags, module=MODULE):
    return subprocess.check_output([program("mlir-opt-22"), "--emit-bytecode", *flags], input=module.encode())


@pytest.mark.parametrize("version", [0, 1, 6])
def test_each_version_gives_the_data_of_the_text(version):
    found = resources(bytecode(f"--emit-bytecode-version={version}"))
    assert sorted((name, alignment, bytes(data)) for name, alignment, data in found) == EXPECTED


def test_a_stage_from_bytecode_equals_that_from_text():
    assert snapshot(bytecode()).digest == snapshot(MODULE).digest


def test_damage_raises_nothing():
    whole, chance = bytecode(), random.Random(0)
    assert all(resources(whole[:end]) == [] for end in range(4, 200))
    for _ in range(2000):
        damaged = bytearray(whole)
        damaged[chance.randrange(4, len(whole))] = chance.randrange(256)
        assert sum(len(data) for _, _, data in resources(bytes(damaged))) <= len(whole)


@pytest.mark.parametrize("version", [0, 1, 6])
@pytest.mark.parametrize("length", [1, 126, 127, 20_000])
def test_mlir_reads_a_changed_string_and_all_else_as_before(version, length):
    def printed(data):
        return subprocess.check_output(
            [program("mlir-opt-22"), "--mlir-print-debuginfo"], input=data
        ).decode()

    # mlir-opt reads into a buffer that is aligned to 16 bytes only.
    whole = bytecode(f"--emit-bytecode-version={version}", module=MODULE.replace("0x40000000", "0x10000000"))
    assert with_strings(whole, {}) == whole
    changed = printed(with_strings(whole, {"<stdin>": "x" * length}))
    assert changed == printed(whole).replace("<stdin>", "x" * length) != printed(whole)
