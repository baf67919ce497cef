"""Every public function and class is documented in numpy's style. pytest runs the examples."""

import inspect
import re

import pytest

import napari_psr_sci as psr
from napari_psr_sci import analysis, io

PUBLIC = {
    f"{module.__name__}.{name}": each
    for module in (psr, io, analysis)
    for name in module.__all__
    if inspect.isfunction(each := getattr(module, name)) or inspect.isclass(each)
}


def sections(thing):
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(thing.__doc__), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def entries(section):
    """The names that it lists. Their descriptions are indented."""
    heads = [line.partition(" : ")[0] for line in section.splitlines() if line[:1].strip()]
    return {name.lstrip("*") for head in heads for name in head.split(", ")}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_gives_parameters_result_and_an_example(name):
    thing = PUBLIC[name]
    found = sections(thing)
    assert ">>> " in found.get("Examples", "")
    if inspect.isclass(thing) and issubclass(thing, Exception):
        return
    signature = inspect.signature(thing)
    described = entries(found.get("Parameters", "") + found.get("Attributes", ""))
    assert signature.parameters.keys() <= described
    assert all(each in signature.parameters or hasattr(thing, each) for each in described)
    if inspect.isfunction(thing) and signature.return_annotation not in (None, "None"):
        assert found.keys() & {"Returns", "Yields"}
