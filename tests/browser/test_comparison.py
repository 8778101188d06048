import pytest

from tests.browser.harness import opened
from workbench.comparison import Comparison
from workbench.variants.model import Measured, Times, Variant

NAME = "<img src=x onerror=alert(1)>"


@pytest.mark.parametrize(("scheme", "ink"), [("light", "rgb(0, 0, 0)"), ("dark", "rgb(255, 255, 255)")])
def test_the_plot_is_to_scale_in_the_colour_of_the_page(browser, tmp_path, scheme, ink):
    variants = (Variant("slow", "right", times=Times((4.0,))), Variant(NAME, "right", times=Times((1.0,))))
    path = Comparison(Measured(variants, "slow", "", "given")).report(tmp_path / "comparison.html")
    with opened(browser, path, color_scheme=scheme) as page:
        slow, fast = (bar.bounding_box()["width"] for bar in page.locator("rect").all())
        assert slow == pytest.approx(4 * fast, rel=0.01)
        label = page.locator("svg text", has_text=NAME)
        assert label.evaluate("text => getComputedStyle(text).fill") == ink
        assert page.get_by_role("row").last.inner_text().split("\t")[-1] == "4.0x faster"
