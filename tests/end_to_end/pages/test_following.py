"""A page that follows a long run."""

from playwright.sync_api import expect

BURST = """() => {
  const element = document.getElementById("socket");
  const part = (target, swap, html) => `<hx-partial hx-target="#${target}" hx-swap="${swap}">${html}</hx-partial>`;
  window.draws = 0;
  element.addEventListener("htmx:ws:after:message:incoming", () => (window.draws += 1));
  for (let at = 0; at < 100; at++) {
    const data = part("rows", "beforeend", `<p class="burst">${at}</p>`) + part("totals", "innerMorph", `burst ${at}`);
    element._htmx.ws.connection.socket.dispatchEvent(new MessageEvent("message", { data }));
  }
}"""


def test_a_burst_of_messages_is_drawn_at_once_and_loses_no_row(page, product):
    run = product.start("counter", paused=True).wait("paused")
    page.goto(f"{run.path}/")
    run.do("resume").wait("finished")
    expect(page.locator("#outcome")).to_be_visible()
    page.evaluate(BURST)
    expect(page.locator("#totals")).to_have_text("burst 99")
    assert page.locator("#rows .burst").all_text_contents() == [str(at) for at in range(100)]
    assert page.evaluate("draws") < 10


def test_a_long_conversation_knows_the_steps_that_came_after_it_was_last_read(product, case):
    run = case("talking.long_winded", {"messages": ["one"]}, recursion_limit=1000).wait("finished")
    with product.signed_in() as pages:

        def entered_at(index):
            query = {"at": run.checkpoints()[-1]["number"], "index": index}
            return pages.get(f"{run.path}/messages/edit/", params={**query, "role": "model"}).json()["at"]

        first = entered_at(1)
        assert first == run.checkpoints()[-1]["number"]
        run.do("continue", {"input": {"messages": ["two"]}}).wait("finished")
        assert [entered_at(1), entered_at(3)] == [first, run.checkpoints()[-1]["number"]]
