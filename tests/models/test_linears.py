import pytest
import torch

from cnl_ray.models.linears import Int8Linear, PackedLinear, int8_is_available, speed_up_linears

pytestmark = pytest.mark.skipif(not int8_is_available(), reason="this torch has no x86 kernels")


@pytest.mark.parametrize("bias", [True, False])
@torch.no_grad()
def test_each_row_is_near_float_even_beside_an_outlier(bias):
    torch.manual_seed(0)
    linear, inputs = torch.nn.Linear(64, 48, bias), torch.randn(2, 5, 64)
    inputs[0, 0] *= 1000
    inputs[0, 1] = 0
    expected = linear(inputs)
    error = (Int8Linear(linear.weight, linear.bias)(inputs) - expected).norm(dim=-1)
    assert (error <= 0.03 * expected.norm(dim=-1)).all()


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(1, 64), (3, 700, 64)])
@torch.no_grad()
def test_packed_weights_change_no_result(bias, shape):
    torch.manual_seed(0)
    linear, inputs = torch.nn.Linear(64, 48, bias), torch.randn(shape)
    torch.testing.assert_close(PackedLinear(linear.weight, linear.bias)(inputs), linear(inputs))


@pytest.mark.parametrize(("int8", "kind"), [(True, Int8Linear), (False, PackedLinear)])
def test_linear_layers_are_replaced_at_any_depth(int8, kind, monkeypatch):
    monkeypatch.setattr("cnl_ray.models.linears.packing_pays", lambda: True)
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Sequential(torch.nn.GELU(), torch.nn.Linear(4, 4)))
    speed_up_linears(model, int8)
    assert type(model[0]) is type(model[1][1]) is kind
