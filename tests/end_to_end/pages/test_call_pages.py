"""Requests and documents on the screens."""

from playwright.sync_api import expect

from tests.support.pages import box, opened_run, start_fork, value_at
from tests.support.product import until
from tests.support.world import seen

RETRIEVE = """
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(f'<b>{it}</b>', metadata={'year': it}) for it in (2021, 2026)]
out = [it.page_content for it in Shelf().invoke('returns')]
"""


def test_a_document_is_removed_and_another_edited(page, script, product):
    run = script(RETRIEVE).wait("finished")
    page.goto(f"{run.path}/?at=2&tab=calls")
    documents, call = page.locator(".node.document"), run.calls()[0]["id"]
    expect(documents.first).to_contain_text("year: 2021")
    documents.first.hover()
    documents.first.locator("> .tools [data-act=remove]").click()
    value_at(page, f"#{call}/1/page_content").get_by_text("<b>2026</b>").click()
    page.get_by_label("New value for the result/1/page_content").fill("30 days")
    expect(page.locator("#preview")).to_contain_text("30 days")
    start_fork(page)
    assert seen(opened_run(page, product)) == [["30 days"]]


def test_a_request_shows_under_its_tool_and_a_new_one_is_edited_on_its_card(page, script, shop):
    run = script("out = [file_ticket.invoke('a'), send('POST', '/orders/7', {'text': value})]", value="a")
    page.goto(f"{run.wait('finished').path}/?at=2&tab=calls")
    expect(page.locator(".call .inside .call-title")).to_contain_text(f"POST {shop.host}/tickets live 201")
    page.goto(f"{run.path}/?at=1")
    page.get_by_role("button", name="Fork from here").click()
    expect(page.locator("#by-tool .mono")).to_have_text(['file_ticket(text="a")', f"POST {shop.host}/orders/7"])

    fork = run.fork(1, {"op": "replace", "path": "/value", "value": "b"}).wait("waiting")
    page.goto(f"{fork.path}/")
    expect(page.get_by_role("button", name=f"Always allow POST {shop.host}/orders/*")).to_be_visible()
    page.get_by_role("button", name="Edit", exact=True).click()
    box(page.locator(".deciding"), "text").fill("edited")
    page.get_by_role("button", name="with edits").click()
    until(lambda: fork.read()["status"] == "finished")
    assert shop.posts()[-1] == ("/orders/7", b'{"text": "edited"}')
