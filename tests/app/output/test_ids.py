import pytest

from cocut.output.ids import order_class_names


@pytest.mark.parametrize(
    ("earlier_names", "used_names", "editor_names", "expected"),
    [
        ("bc", "abc", "", "bca"),
        ("abc", "c", "", "abc"),
        ("abc", "a", "", "a"),
        ("abc", "acx", "", "axc"),
        ("abc", "cab", "ca", "cba"),
        ("abc", "bc", "bcd", "bc"),
    ],
)
def test_order_class_names_keeps_earlier_ids(earlier_names, used_names, editor_names, expected):
    names = order_class_names(list(earlier_names), list(used_names), list(editor_names))
    assert names == list(expected)
