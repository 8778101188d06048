import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from workbench import WorkbenchError
from workbench.localize.job.array_files import load_arrays

GRID = np.arange(6, dtype=np.float32).reshape(2, 3)


def assert_same(found, wanted):
    assert [(a.dtype, a.tolist()) for a in found.values()] == [(a.dtype, a.tolist()) for a in wanted]


def test_safetensors_come_in_the_order_of_their_names(tmp_path):
    arrays = {"arg2": GRID.astype(ml_dtypes.bfloat16), "arg9": GRID > 2, "arg10": GRID.astype(np.int64)}
    save_file(arrays, tmp_path / "in.safetensors")
    assert_same(load_arrays(tmp_path / "in.safetensors"), arrays.values())


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("2x3xf32=0 1 2 3 4 5", GRID),
        ("2x3xf32=[0,1,2][3,4,5]", GRID),
        ("2xi8=255", np.int8([-1, -1])),
        ("2xi1=1 0", np.array([True, False])),
        ("2xf16", np.zeros(2, np.float16)),
        ("f64=-inf", np.float64("-inf")),
    ],
)
def test_values_as_iree_writes_them(text, wanted):
    assert_same(load_arrays(text), [wanted])


def test_a_flag_file_of_iree(tmp_path):
    GRID.tofile(tmp_path / "x.bin")
    np.save(tmp_path / "y.npy", -GRID)
    (tmp_path / "flags").write_text('--function=main\n--input="2x3xf32=@x.bin"\n--input=@y.npy\ni32=7\n')
    assert_same(load_arrays(tmp_path / "flags"), [GRID, -GRID, np.int32(7)])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2x3xf32=1 2", "takes 6 numbers"),
        ("i8=256", "8 bits"),
        ("i32=1.5", "cannot be read"),
        ("99999x999999xf32", "limit"),
    ],
)
def test_bad_values_are_refused(text, cause):
    with pytest.raises(WorkbenchError, match=cause):
        load_arrays(text)


def test_pytorch_files_give_tensors_and_run_nothing(tmp_path):
    torch = pytest.importorskip("torch")
    torch.save({"x": torch.tensor(GRID, requires_grad=True), "n": torch.tensor(3)}, tmp_path / "in.pt")
    assert_same(load_arrays(tmp_path / "in.pt"), [GRID, np.int64(3)])
    torch.save(torch.nn.Linear(2, 2), tmp_path / "model.pt")
    with pytest.raises(WorkbenchError, match="more than tensors"):
        load_arrays(tmp_path / "model.pt")
