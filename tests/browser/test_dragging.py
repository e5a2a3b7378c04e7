"""A slider's messages, under a widget manager that holds none back, as Colab's does not."""

import pytest

from rl_lessons.course.kit.explorer import Explorer, slider
from rl_lessons.course.table import HERE

pytestmark = pytest.mark.browser

MANAGER = """async script => {
    const texts = [...Array(50).keys()].map(String), handlers = {};
    const state = {controls: [{kind: "slider", label: "n", texts}], positions: [0], picture: ""};
    window.sent = [];
    window.reply = drawn => handlers["msg:custom"]({drawn});
    const model = {
        get: name => state[name],
        set: (name, value) => { state[name] = value; handlers[`change:${name}`](); },
        on: (event, handler) => handlers[event] = handler,
        save_changes: () => sent.push(state.positions[0]),
    };
    const module = await import(`data:text/javascript,${encodeURIComponent(script)}`);
    document.body.replaceChildren();
    module.default.render({model, el: document.body});
}"""
DRAG = """(input, positions) => positions.forEach(position => {
    input.value = position;
    input.dispatchEvent(new Event("input"));
})"""


@pytest.fixture(scope="module")
def stopped(page):
    page.clock.install(time=0)
    page.clock.pause_at(3600)
    return page


@pytest.fixture
def drag(stopped):
    stopped.evaluate(MANAGER, (HERE / "kit/explorer.js").read_text("utf-8"))
    return lambda *positions: stopped.get_by_role("slider").evaluate(DRAG, list(positions))


def test_a_drag_sends_its_first_setting_and_then_only_its_last(page, drag):
    drag(*range(1, 41))
    assert page.evaluate("sent") == [1]
    assert page.locator(".rl-readout").inner_text() == "40"
    page.evaluate("reply([1])")
    assert page.evaluate("sent") == [1, 40]
    drag(41, 40)
    page.evaluate("reply([40])")
    drag(7)
    assert page.evaluate("sent") == [1, 40, 7]


def test_a_lost_reply_does_not_stop_the_slider(page, drag):
    drag(1)
    page.clock.run_for(3000)
    assert "Waiting for the kernel" in page.get_by_role("status").text_content()
    drag(2, 3, 4)
    page.evaluate("reply([1])")  # late, and not of the setting that is being drawn
    assert page.evaluate("sent") == [1, 2]
    page.evaluate("reply([2])")
    assert page.evaluate("sent") == [1, 2, 4]
    assert page.get_by_role("status").text_content() == ""


def test_the_kernel_replies_even_if_drawing_fails():
    controls, replies = {"n": slider("n", 0, 3, 1, 2)}, []
    explorer = Explorer(lambda ax, n: str(1 / n), {}, controls=controls, alt="None.")
    explorer.view.send = replies.append
    with pytest.raises(ZeroDivisionError):
        explorer.move(n=0)
    assert replies == [{"drawn": [0]}]
